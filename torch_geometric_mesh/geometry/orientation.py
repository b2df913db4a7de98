"""Which way round faces should be wound.

A *sheet* is a set of faces that are connected across manifold edges.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ..utils.arrays import Array, like, mesh_arrays
from ..utils.kernel import kernel
from ._union import join_sets
from ._vectors import dot, face_cross, length, row
from .adjacency import edge_fans
from .faces import areas_normals

if TYPE_CHECKING:
    from torch import Tensor


class _Sums(NamedTuple):
    """Integrals over each of ``S`` sheets, with its faces wound alike."""

    area: Array  # [S]
    center: Array  # [S, 3]
    facing: Array  # The integral of the normal: [S, 3].
    volume: Array  # Three times the signed volume about the sheet's centre: [S].


def inward_faces(pos: Tensor | Array, face: Tensor | Array) -> Tensor:
    """Marks the faces to reverse, so that neighbours agree and normals point outward.

    Faces are wound consistently across the edges that exactly two of them share. Each
    sheet of faces so connected is then oriented to have a positive signed volume about
    its own centre. A flat sheet keeps the winding of most of its area, and a
    non-orientable one, such as a Möbius strip, stays as it is.

    Shapes:
        pos ``[V, 3]``, welded face ``[3, F]`` -> ``[F]`` bool
    """
    points, faces = mesh_arrays(pos, face)
    f, g, clash = _pairs(faces, *edge_fans(faces))
    sheet, flip = join_sets(faces.shape[1], f, g, clash)
    sums = _sums(points, faces, sheet, flip)
    stored = np.bincount(sheet, areas_normals(points, faces)[0] * (1 - 2 * flip))
    curved = np.abs(sums.volume) > 1e-4 * 2**0.5 * sums.area**1.5
    vote = np.where(curved, sums.volume, stored)
    vote[sheet[f[flip[f] ^ flip[g] != clash]]] = 0
    return like(np.where(flip, vote[sheet] > 0, vote[sheet] < 0), face)


def backward_faces(
    pos: Array, face: Array, fans: tuple[Array, Array], scene: bool
) -> Array:
    """Marks the faces that :func:`repair_surface` reverses, given their edges' fans."""
    sheet, flip = _sheets(pos, face, fans)
    sums = _sums(pos, face, sheet, flip)
    middle = sums.area @ sums.center / (sums.area.sum() + 1e-300)
    size = sums.area**0.5
    # Ties are broken by a direction that no ordinary plane contains.
    away = sums.center - middle + 1e-3 * size[:, None] * (0.3, 0.5, 0.8)
    curved = np.abs(sums.volume) > 1e-2 * size**3
    vote = np.where(curved, sums.volume, np.vecdot(away, sums.facing))
    if scene:
        up = sums.facing[:, 2]
        vote = np.where(np.abs(up) > 0.05 * sums.area, up, vote)
        for main in np.flatnonzero(sums.area > sums.area.sum() / 2):
            if abs(up[main]) < 0.15 * sums.area[main]:
                vote[main] = _shell_vote(pos, face, sheet == main, flip) or vote[main]
    return flip ^ (vote < 0)[sheet]


def _shell_vote(pos: Array, face: Array, shell: Array, flip: Array) -> float:
    """Returns a positive number if the closed scene ``shell`` is wound correctly after
    ``flip``, a negative one if it is reversed, and 0 if that is unclear.

    Between its lowest and highest levels, a room has the tops of its furniture and a
    solid model has its terrain: both face up. Loose things inside it show a room too.
    """
    area, normal = areas_normals(pos, face)
    up = area * normal[:, 2] * (1 - 2 * flip)
    height = pos[face, 2].mean(0)
    low, high = height[shell].min(), height[shell].max()
    height = (height - low) / (high - low + 1e-300)
    between = up[shell & (np.abs(height - 0.5) < 0.45)].sum()
    least = 0.005 * area[shell].sum()
    if abs(between) > least:
        return between
    corner = pos[face[0]]
    begin, end = corner[shell].min(0), corner[shell].max(0)
    inside = ((corner > begin) & (corner < end)).all(1)
    is_room = area[~shell & inside].sum() > max(least, area[~shell & ~inside].sum())
    return up[shell & (height < 0.5)].sum() if is_room else 0.0


def _sheets(pos: Array, face: Array, fans: tuple[Array, Array]) -> tuple[Array, Array]:
    """Returns each face's sheet, and whether it must be reversed to agree with it."""
    f, g, clash = _pairs(face, *fans)
    sheet, flip = join_sets(face.shape[1], f, g, clash)
    if (flip[f] ^ flip[g] == clash).all():
        return sheet, flip
    # A non-orientable sheet needs a seam, which belongs on its sharpest folds.
    order = np.lexsort((g, f, _folds(pos, face, f, g, clash).round(6)))
    return join_sets(face.shape[1], f[order], g[order], clash[order])


def _sums(pos: Array, face: Array, sheet: Array, flip: Array) -> _Sums:
    size = sheet.max(initial=-1) + 1
    out = _Sums(*map(np.zeros, (size, (size, 3), (size, 3), size)))
    _add_faces(pos, face, sheet, flip, out)
    out.center[:] /= out.area[:, None] + 1e-300
    out.volume[:] -= np.vecdot(out.center, out.facing)
    return out


@kernel
def _pairs(face: Array, side: Array, ptr: Array) -> tuple[Array, Array, Array]:
    """Returns the two faces at each manifold edge, and whether their windings clash."""
    ends, clash = np.empty((2, len(ptr)), np.int32), np.empty(len(ptr), np.bool_)
    count = 0
    for edge in range(len(ptr) - 1):
        if ptr[edge + 1] - ptr[edge] == 2:
            (f, i), (g, j) = divmod(side[ptr[edge]], 3), divmod(side[ptr[edge] + 1], 3)
            ends[0, count], ends[1, count] = f, g
            clash[count] = face[i, f] == face[j, g]
            count += 1
    return ends[0, :count], ends[1, :count], clash[:count]


@kernel
def _folds(pos: Array, face: Array, f: Array, g: Array, clash: Array) -> Array:
    """Returns, for each pair of faces, from -1 if flat to 1 if folded onto each
    other."""
    out = np.empty(len(f))
    for i in range(len(f)):
        n, m = face_cross(pos, face, f[i]), face_cross(pos, face, g[i])
        out[i] = (1 if clash[i] else -1) * dot(n, m) / (length(n) * length(m))
    return out


@kernel
def _add_faces(pos: Array, face: Array, sheet: Array, flip: Array, out: _Sums) -> None:
    area, center, facing, volume = out
    for f, s in enumerate(sheet):
        n, half = face_cross(pos, face, f), -0.5 if flip[f] else 0.5
        size = dot(n, n) ** 0.5 / 2
        area[s] += size
        volume[s] += half * dot(n, row(pos, face[0, f]))
        for k in range(3):
            corners = pos[face[0, f], k] + pos[face[1, f], k] + pos[face[2, f], k]
            center[s, k] += size * corners / 3
            facing[s, k] += half * n[k]
