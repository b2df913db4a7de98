from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from scipy.spatial import cKDTree
from torch import Tensor

from ..data import MeshData
from ..geometry import face_centroids
from ..io import read_mesh
from ..utils.files import PathLike
from .base import MeshDataset
from .cache import Source

CLASSES = {
    'Low Vegetation': (178, 203, 47),
    'Impervious Surface': (183, 178, 170),
    'Vehicle': (32, 151, 163),
    'Urban Furniture': (168, 33, 107),
    'Roof': (255, 122, 89),
    'Facade': (255, 215, 136),
    'Shrub': (89, 125, 53),
    'Tree': (0, 128, 65),
    'Soil/Gravel': (170, 85, 0),
    'Vertical Surface': (252, 225, 5),
    'Chimney': (128, 0, 0),
}
_COLOR_TOLERANCE = 4  # In 0..255: the released colours are rounded in several ways.
_MATCH_TOLERANCE = 0.002  # Metres between the centroids of one face in the two files.


class Hessigheim3D(MeshDataset):
    """The textured meshes of the Hessigheim 3D benchmark (Kölle et al., 2021).

    An item is one tile, with 11 classes; unlabelled faces have ``y = -1``. In March
    2018 there are 43 training tiles (9.2M faces) and 8 validation tiles (2.6M).
    ``RandomClusterCrop`` cuts a training sample from a tile, and
    ``training.cluster_tiles`` covers it for evaluation.

    H3D needs registration at :attr:`url`. Unpack it so that the tiles are in
    ``<root>/raw/Epoch_March2018/Mesh/per_tile/{train,val,test}/``; the ``raw``
    level may be left out.

    Args:
        epoch: The survey to load: ``'March2018'``, ``'November2018'`` or
            ``'March2019'``.

    See :class:`MeshDataset` for the other arguments.
    """

    url = 'https://ifpwww.ifp.uni-stuttgart.de/benchmark/hessigheim/default.aspx'
    class_names = tuple(CLASSES)
    palette = tuple(CLASSES.values())

    def __init__(
        self, root: PathLike, *args: Any, epoch: str = 'March2018', **kwargs: Any
    ) -> None:
        self.epoch = epoch
        super().__init__(root, *args, **kwargs)

    def sources(self) -> list[Source]:
        inside = f'Epoch_{self.epoch}/Mesh'
        for base in (self.raw_dir, self.root):
            found = Path(base, inside).glob(f'per[-_]tile/{self.split}/[!.]*/')
            if tiles := sorted(tile for tile in found if tile.is_dir()):
                return [self._source(tile) for tile in tiles]
        raise FileNotFoundError(
            f'Hessigheim 3D needs registration. Get its meshes from {self.url} and '
            'unpack them so that there is a folder for each tile in '
            f'{Path(self.raw_dir, inside, "per_tile", self.split)}'
        )

    def _source(self, tile: Path) -> Source:
        path = tile / f'{tile.name}.obj'
        labelled = tile / f'{tile.name}_labeled.obj'
        # Test tiles may come without labels.
        is_labelled = self.split != 'test' or labelled.exists()
        read = partial(_read_tile, path, labelled if is_labelled else None)
        return Source(path, [labelled], read)


def _read_tile(path: Path, labelled: Path | None) -> MeshData:
    mesh = read_mesh(path)
    mesh.y = torch.full((mesh.num_nodes,), -1)
    if labelled is not None:
        colored = read_mesh(labelled, labels='color')
        classes = [_class_of(color, labelled) for color in colored.class_names]
        mesh.y = torch.tensor([*classes, -1])[
            colored.y[_match(mesh, colored, labelled)]
        ]
    mesh.class_names = list(CLASSES)
    return mesh


def _class_of(color: str, path: Path) -> int:
    """Returns the class of a colour ``#rrggbb``; black is -1."""
    rgb = list(bytes.fromhex(color[1:]))
    distance = np.abs(np.array([(0, 0, 0), *CLASSES.values()]) - rgb).max(1)
    if distance.min() > _COLOR_TOLERANCE:
        raise ValueError(f'{path}: the colour {rgb} belongs to no class of H3D')
    return int(distance.argmin()) - 1


def _match(mesh: MeshData, colored: MeshData, path: Path) -> Tensor:
    """Returns each face's index in the labelled file, which may be in another order."""
    if colored.num_nodes != mesh.num_nodes:
        raise ValueError(
            f'{path}: it labels {colored.num_nodes} faces, but the textured mesh has '
            f'{mesh.num_nodes}'
        )
    own, other = (face_centroids(m.file_pos, m.face) for m in (mesh, colored))
    if (own - other).norm(dim=1).max() <= _MATCH_TOLERANCE:
        return torch.arange(len(own))
    distance, index = cKDTree(other.numpy()).query(own.numpy(), workers=-1)
    if distance.max() > _MATCH_TOLERANCE:
        raise ValueError(
            f'{path}: face {distance.argmax()} of the textured mesh is '
            f'{distance.max():.3f} m from the nearest labelled face'
        )
    return torch.from_numpy(index)
