"""What training draws its samples from."""

import shutil
import statistics
import tempfile
import weakref
from collections.abc import Iterable, Iterator
from pathlib import Path

import torch
from torch import Tensor

from ..data import MeshData
from .recipe import compose
from .segmenter import Segmenter, face_size
from .tiling import cluster_tiles

_IN_MEMORY = 10_000_000  # Faces; the rest wait on disk.
_BLOCK = 32_768  # Faces. A crop's time grows with the mesh that it is cut from.
_UNUSED = ('file_pos', 'corner', 'polygon', 'face_id', 'face_core')


class Samples(torch.utils.data.Dataset):
    """Training meshes, large scenes in overlapping blocks, each read only once.
    An item is one of them after the recipe's ``augment`` steps.

    Attributes:
        faces: Each item's number of faces in each class, overlaps aside, ``[N, C]``.
        face_size: The side of a typical face.
    """

    def __init__(self, meshes: Iterable[MeshData], segmenter: Segmenter) -> None:
        self.transform = compose(segmenter.recipe.augment)
        steps = {name for name, _ in segmenter.recipe.augment}
        needs_uv = steps & {'TextureSamples', 'TextureStats'}
        self._unused = _UNUSED if needs_uv else (*_UNUSED, 'uv', 'texture_id')
        self._items: list[MeshData | Path] = []
        self._folder: str | None = None
        counts, sizes, total = [], [], 0
        for mesh in meshes:
            sizes.append(face_size(mesh))
            for block, y in _blocks(mesh, segmenter.recipe.tile_clusters):
                if (y >= 0).any():
                    counts.append(y[y >= 0].bincount(minlength=len(segmenter.classes)))
                    total += block.num_nodes
                    self._keep(block, total <= _IN_MEMORY)
        if not counts:
            raise ValueError('no training face has a label')
        self.faces, self.face_size = torch.stack(counts), statistics.median(sizes)

    def _keep(self, mesh: MeshData, in_memory: bool) -> None:
        mesh = MeshData.from_dict({k: v for k, v in mesh if k not in self._unused})
        if in_memory:
            self._items.append(mesh)
            return
        if self._folder is None:
            self._folder = tempfile.mkdtemp(prefix='tgmesh-')
            weakref.finalize(self, shutil.rmtree, self._folder, ignore_errors=True)
        path = Path(self._folder, f'{len(self)}.pt')
        torch.save(mesh.clone(), path)
        self._items.append(path)

    def __len__(self) -> int:
        return len(self._items)

    def __getitem__(self, index: int) -> MeshData:
        item = self._items[index]
        mesh = torch.load(item, weights_only=True) if isinstance(item, Path) else item
        return self.transform(mesh)


def _blocks(mesh: MeshData, tile_clusters: int) -> Iterator[tuple[MeshData, Tensor]]:
    """Parts of a mesh, and the labels that each one answers for."""
    if not tile_clusters or mesh.num_nodes <= _BLOCK:
        yield mesh, mesh.y
        return
    size = max(_BLOCK * mesh.num_clusters // mesh.num_nodes, tile_clusters)
    for block in cluster_tiles(mesh, size, size // 4):
        yield block, block.y[block.face_core]
