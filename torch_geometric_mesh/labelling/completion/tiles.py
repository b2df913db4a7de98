from collections.abc import Sequence

import numpy as np
import torch

from ...data import MeshData
from ...geometry.tiles import beside
from ...geometry.weld import used_bounds
from ...pipeline.regions import faces_near
from ...utils.arrays import mesh_arrays
from .cache import content_key


class Tiles:
    """Meshes in memory, of which some may be neighbours; see :class:`Neighbors`.

    Attributes:
        meshes: The meshes.
        boxes: Their lowest and highest coordinates, ``[M, 2, 3]``.
    """

    def __init__(self, meshes: Sequence[MeshData]) -> None:
        self.meshes, self._keys = meshes, [*map(content_key, meshes)]
        self.boxes = np.array(
            [used_bounds(*mesh_arrays(m.coordinates(), m.face)) for m in meshes]
        )

    def _others(self, number: int, margin: float) -> list[int]:
        return beside(self.boxes, number, margin).tolist() if margin else []

    def around(self, number: int, margin: float) -> list[MeshData]:
        """The parts of a mesh's neighbours that lie within the margin of it."""
        box, others = torch.from_numpy(self.boxes[number]), self._others(number, margin)
        parts = (faces_near(self.meshes[i], box, margin) for i in others)
        return [part for part in parts if part.num_nodes]

    def key(self, number: int, margin: float) -> list[str]:
        """Returns the cache key of a mesh together with its neighbours."""
        return [self._keys[i] for i in (number, *self._others(number, margin))]
