"""The simplified meshes of MeshCNN, whose labels belong to edges."""

from functools import partial
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from ..data import MeshData
from ..geometry import majority
from ..io import read_labels, read_mesh
from ..utils.arrays import Array
from .cache import Source


def meshcnn_sources(folder: Path, split: str) -> list[Source]:
    sources = []
    for path in sorted((folder / split).glob('[!.]*.obj')):
        labels = folder / 'seg' / f'{path.stem}.eseg'
        sources.append(Source(path, [labels], partial(_read, path, labels)))
    return sources


def _read(path: Path, label_path: Path) -> MeshData:
    mesh, labels = read_mesh(path), read_labels(label_path)
    edge = edge_numbers(mesh.face)
    if len(labels) != edge.max() + 1:
        raise ValueError(
            f'{label_path}: it has {len(labels)} labels, but the mesh has '
            f'{int(edge.max()) + 1} edges'
        )
    mesh.y = majority(torch.cat([labels, labels.new_zeros(1)])[edge])
    return mesh


def edge_numbers(face: Tensor) -> Tensor:
    """Returns MeshCNN's edge number for each side of each face, ``[3, F]``, or -1.

    The files do not store these numbers. MeshCNN numbers the edges in the order in
    which they first appear, and skips any face that repeats a directed edge of an
    earlier face.
    """
    start = face.T.numpy()
    end, size = np.roll(start, -1, axis=1), start.max() + 1
    key = np.minimum(start, end) * size + np.maximum(start, end)
    edges, first = np.unique(key[_kept(start * size + end)], return_index=True)
    number = first.argsort().argsort()
    at = np.searchsorted(edges, key).clip(max=len(edges) - 1)
    return torch.from_numpy(np.where(edges[at] == key, number[at], -1).T)


def _kept(directed: Array) -> Array:
    seen: set[int] = set()
    kept = np.zeros(len(directed), bool)
    for f, sides in enumerate(directed.tolist()):
        if seen.isdisjoint(sides):
            seen.update(sides)
            kept[f] = True
    return kept
