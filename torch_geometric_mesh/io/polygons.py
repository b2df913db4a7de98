"""A mesh as files hold it, and its way to and from :class:`MeshData`."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import torch

from ..data import MeshData
from ..geometry.triangulate import triangulate
from ..utils.arrays import Array, mesh_arrays, to_array
from ..utils.files import one_line

MAX_NAMED_ID = 65_535


class Labels(NamedTuple):
    """One id for each face (or vertex) of a file; ``names[id]`` where known."""

    values: Array
    names: list[str]
    per_vertex: bool = False
    by_name: bool = False  # The ids only number this file's names.


def labels_by_name(code: Array, names: list[str]) -> Labels:
    """Numbers the ``names`` that ``code`` uses in sorted order; -1 stays."""
    used = sorted({names[i] for i in np.unique(code[code >= 0])})
    rank = {name: i for i, name in enumerate(used)}
    values = np.array([rank.get(name, -1) for name in names] + [-1])[code]
    return Labels(values, used, by_name=True)


def name_comments(names: list[str]) -> list[str]:
    """The ``label <id> <name>`` comments in which SUM's files name classes."""
    if len(names) > MAX_NAMED_ID + 1:
        raise ValueError(
            f'class {len(names) - 1} is named; the limit is {MAX_NAMED_ID}'
        )
    named = (p for p in enumerate(names) if p[1] != str(p[0]) or p[0] == len(names) - 1)
    return [f'label {i} {one_line(name)}' for i, name in named]


def commented_names(comments: Iterable[str]) -> list[str]:
    matches = (
        re.fullmatch(r'[\s#]*label\s+(\d{1,9})\s+(\S.*?)\s*', c) for c in comments
    )
    names = {int(match[1]): match[2] for match in matches if match}
    if max(names, default=0) > MAX_NAMED_ID:
        raise ValueError(f'class {max(names)} is named; the limit is {MAX_NAMED_ID}')
    return [names.get(i, str(i)) for i in range(max(names, default=-1) + 1)]


@dataclass
class Polygons:
    pos: Array  # [V, 3] float64
    index: Array  # [N]: the vertices of all faces, one face after the other
    size: Array  # [P]: each face's number of corners
    uv: Array | None = None  # [N, 2]
    texture_id: Array | None = None  # [P]
    texture_paths: list[str] = field(default_factory=list)
    labels: dict[str, Labels] = field(default_factory=dict)  # By their source.
    colors: Array | None = None  # [P, 3] in 0..255 or 0..1, or negative for none
    vertex_colors: Array | None = None  # [V, 3], likewise
    confidence: Array | None = None  # [P]

    def to_mesh(self) -> MeshData:
        if len(self.size) == 0:
            raise ValueError('the file holds no faces')
        if self.size.min() < 3:
            at = self.size.argmin()
            raise ValueError(f'face {at} has {self.size[at]} corners; 3 are needed')
        start = np.cumsum(self.size) - self.size
        if self.index.min() < 0 or self.index.max() >= len(self.pos):
            at = ((self.index < 0) | (self.index >= len(self.pos))).argmax()
            raise ValueError(
                f'face {np.searchsorted(start, at, "right") - 1} has vertex index '
                f'{self.index[at]}, out of range for {len(self.pos)} vertices'
            )
        polygon, corner = triangulate(self.pos, self.index, self.size)
        count = len(polygon)
        # Triangles need no gathering.
        slot = (start[polygon, None] + corner) if count > len(start) else slice(None)
        mesh = MeshData.from_coordinates(self.pos, self.index[slot].reshape(-1, 3).T)

        # Every mesh gets these keys, since PyG batches by those of the first.
        uv, texture_id = np.zeros((count, 3, 2), np.float32), np.full(count, -1)
        if self.uv is not None:
            with np.errstate(over='ignore'):
                uv = self.uv[slot].astype(np.float32).reshape(-1, 3, 2)
            if not np.isfinite(uv).all():
                raise ValueError('a UV is NaN, infinite or no number')
        if self.texture_id is not None:
            texture_id = self.texture_id[polygon]
        mesh.uv, mesh.texture_id = torch.from_numpy(uv), torch.from_numpy(texture_id)
        mesh.texture_paths = self.texture_paths
        mesh.polygon, mesh.corner = torch.from_numpy(polygon), torch.from_numpy(corner)
        if self.confidence is not None:
            mesh.confidence = torch.from_numpy(self.confidence[polygon]).float()
        return mesh

    @classmethod
    def from_mesh(cls, mesh: MeshData) -> 'Polygons':
        pos, face = mesh_arrays(mesh.coordinates(), mesh.face)
        values = {
            key: to_array(mesh[key]).reshape(face.shape[1], -1)
            for key in ('y', 'texture_id', 'confidence')
            if key in mesh and mesh.level(key) == 'face'
        }
        for key, value in values.items():
            if value.shape[1] != 1:
                raise ValueError(f"'{key}' must hold one value for each face")
        out = cls(pos, face.T.ravel(), np.full(face.shape[1], 3))
        first: Any = slice(None)
        if restored := _restore_polygons(mesh, values.get('y')):
            owner, slot = restored
            out.size = np.bincount(owner) + 2
            first = np.cumsum(out.size - 2) - (out.size - 2)
            slot = slot + (np.cumsum(out.size) - out.size)[owner, None]
            out.index = np.empty(out.size.sum(), np.int64)
            out.index[slot] = face.T
        if 'uv' in mesh and (mesh.uv.any() or mesh.get('texture_paths')):
            out.uv = to_array(mesh.uv, np.float32).reshape(-1, 2)
            if restored:
                out.uv, corners = np.empty((len(out.index), 2), np.float32), out.uv
                out.uv[slot.ravel()] = corners
            out.texture_paths = list(mesh.get('texture_paths', []))
        if out.texture_paths and 'texture_id' in values:
            out.texture_id = values['texture_id'][first, 0]
        if 'y' in values:
            names = list(mesh.get('class_names', []))
            out.labels['label'] = Labels(values['y'][first, 0], names)
        if 'confidence' in values:
            mean = values['confidence'][:, 0]
            mean = np.bincount(owner, mean) / (out.size - 2) if restored else mean
            out.confidence = mean.astype(np.float32)
        return out


def _restore_polygons(mesh: MeshData, y: Array | None) -> tuple[Array, Array] | None:
    """Each triangle's face in the new file, and its corners' places in it; ``None``
    if all are triangles.

    A polygon comes back if its triangles are all there, in a row. Those of a
    polygon that a crop has cut are written as triangles.
    """
    if 'polygon' not in mesh or 'corner' not in mesh:
        return None
    polygon, corner = to_array(mesh.polygon, np.int64), to_array(mesh.corner, np.int64)
    starts = np.diff(polygon, prepend=-1) != 0
    if starts.all():
        return None
    run = np.cumsum(starts) - 1
    size = np.bincount(run) + 2
    offset = np.cumsum(size) - size
    # Mirrored corners count backwards from the first.
    inside = (np.abs(corner) < size[run, None]).all(1)
    corner = corner % size[run, None]
    filled = np.zeros(size.sum(), bool)
    filled[(offset[run, None] + corner)[inside]] = True
    whole = np.logical_and.reduceat(filled, offset)
    whole &= np.logical_and.reduceat(inside, np.flatnonzero(starts))
    joined = whole[run] & ~starts
    if y is not None and (split := joined & (y[:, 0] != np.roll(y[:, 0], 1))).any():
        raise ValueError(
            f'the triangles of polygon {polygon[split.argmax()]} have different '
            "labels; give them one, or 'del data.polygon' to write triangles"
        )
    return np.cumsum(~joined) - 1, np.where(whole[run, None], corner, np.arange(3))
