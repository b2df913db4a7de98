from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

import numpy as np
import torch

from ..data import MeshData
from ..geometry.weld import used_bounds
from ..io.convert import to_mesh
from ..io.formats import read_polygons
from ..io.labelled import without_labels
from ..io.texture import texture_exists
from ..pipeline.preparation import raw_inputs
from ..pipeline.regions import faces_near
from ..utils.arrays import Array
from ..utils.kernel import thread_stream

_GAP = 0.1  # Of the margin, that may lie between two neighbours.
_OVERLAP = 0.25  # Of the smaller mesh, across their border.
_BYTES_AT_ONCE = 200 << 20


def files_at_once(paths: Sequence[Path]) -> int:
    """How many of these mesh files may be in memory together."""
    largest = max((path.stat().st_size for path in paths if path.exists()), default=0)
    return max(_BYTES_AT_ONCE // max(largest, 1), 1)


def beside(boxes: Array, number: int, margin: float) -> Array:
    """The numbers of the meshes that are neighbours of one; see :class:`Neighbors`.
    ``boxes`` ``[M, 2, 3]`` are all meshes' lowest and highest coordinates."""
    box, (low, high) = boxes[number], boxes.swapaxes(0, 1)
    overlap = np.minimum(high, box[1]) - np.maximum(low, box[0])
    smaller = np.minimum(high - low, box[1] - box[0])
    touches = (overlap >= -_GAP * margin).all(1)
    return np.flatnonzero(touches & (overlap < _OVERLAP * smaller).any(1))


class Neighbors:
    """Finds which mesh files are neighbouring tiles of one survey.

    Neighbours touch, or overlap a little. Meshes that cover the same place, such as two
    epochs, or tiles that each have their own origin, are not neighbours.

    Args:
        paths: The files. One that cannot be read is nobody's neighbour.
        margin: How far context reaches, in the files' unit; 0 for none.
    """

    def __init__(self, paths: Sequence[Path], margin: float) -> None:
        self._margin, most = margin, files_at_once(paths)
        self._read = lru_cache(min(most, 16))(_read)
        self._paths = list(paths) if margin and len(paths) > 1 else []
        self._boxes = np.array([*thread_stream(_box, self._paths, most)])

    def around(self, path: Path) -> list[MeshData]:
        """The parts of a mesh's neighbours that lie within the margin of it."""
        if not self._paths:
            return []
        number = self._paths.index(path)
        box = self._boxes[number]
        others = (self._paths[i] for i in beside(self._boxes, number, self._margin))
        parts = (
            faces_near(self._read(other), torch.from_numpy(box), self._margin)
            for other in others
        )
        return [part for part in parts if part.num_nodes]


def _read(path: Path) -> MeshData:
    polygons = read_polygons(path)
    return raw_inputs(without_labels(to_mesh(polygons), path, polygons, []))


def _box(path: Path) -> Array:
    """The lowest and highest coordinates ``[2, 3]``; NaN for an unusable file."""
    try:
        polygons = read_polygons(path)
    except (ValueError, OSError):  # Its own turn reports it.
        return np.full((2, 3), np.nan)
    if not all(map(texture_exists, polygons.texture_paths)):
        return np.full((2, 3), np.nan)
    return used_bounds(polygons.pos, polygons.index[None])
