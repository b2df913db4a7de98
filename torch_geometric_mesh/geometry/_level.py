"""A surface as a graph of pieces: its faces, or patches of them."""

import math
from typing import NamedTuple

import numpy as np

from ..utils.arrays import Array
from ..utils.kernel import kernel
from .adjacency import link_starts, neighbor_fans

f32 = np.float32


class Level(NamedTuple):
    """``N`` pieces and ``E`` directed links. Means are by area, and all is float32.

    Attributes:
        area: ``[N]``, never 0.
        faces: How many each piece has, ``[N]``.
        center: ``[N, 3]``.
        normal: The mean unit normal, ``[N, 3]``; shorter where a piece is curved.
        spread: The covariance of its points as xx, yy, zz, xy, yz, zx: ``[N, 6]``.
        ptr: Piece ``i`` has the links ``ptr[i]:ptr[i + 1]``.
        other: The piece that each link leads to, ``[E]``.
        border: The length that the two share, ``[E]``.
        bend: The mean distance between the unit normals on the border's two sides,
            ``[E, 2]``: negative where it is concave, and then without a sign.
    """

    area: Array
    faces: Array
    center: Array
    normal: Array
    spread: Array
    ptr: Array
    other: Array
    border: Array
    bend: Array


def _empty(size: int, ptr: Array, links: int) -> Level:
    def zeros(*shape: int) -> Array:
        return np.zeros(shape, f32)

    pieces = zeros(size), zeros(size), zeros(size, 3), zeros(size, 3), zeros(size, 6)
    return Level(*pieces, ptr, np.empty(links, np.int64), zeros(links), zeros(links, 2))


def face_level(pos: Array, face: Array) -> Level:
    """The faces of a mesh that fits in a unit cube, linked across their sides."""
    side, fan = neighbor_fans(face)
    start = link_starts(side, fan, face.shape[1])
    level = _empty(face.shape[1], start[::3].copy(), start[-1])
    _measure_faces(pos, face, level)
    _link_faces(pos, face, side, fan, level, start)
    return level


def merge(level: Level, parent: Array, size: int) -> Level:
    """Joins the pieces that have the same ``parent``, each of ``0..size-1``."""
    out = _empty(size, np.zeros(size + 1, np.int64), len(level.other))
    _merge_pieces(level, parent, out)
    members = np.sort(parent << 32 | np.arange(len(parent))) & 0xFFFFFFFF
    _merge_links(level, parent, members, out, np.full(size, -1))
    used = out.ptr[-1]
    border = out.border[:used]
    return out._replace(
        other=out.other[:used], border=border, bend=out.bend[:used] / border[:, None]
    )


def link_owners(level: Level) -> Array:
    """The piece that each link starts at, ``[E]``."""
    return np.repeat(np.arange(len(level.area)), np.diff(level.ptr))


@kernel
def offset(a: Array, i: int, b: Array, j: int) -> tuple[float, float, float]:
    """``b[j] - a[i]``."""
    return b[j, 0] - a[i, 0], b[j, 1] - a[i, 1], b[j, 2] - a[i, 2]


@kernel
def row(a: Array, i: int) -> tuple[float, float, float]:
    return a[i, 0], a[i, 1], a[i, 2]


@kernel
def dot(u: tuple, v: tuple) -> float:
    return u[0] * v[0] + u[1] * v[1] + u[2] * v[2]


@kernel
def cross(u: tuple, v: tuple) -> tuple[float, float, float]:
    return (
        u[1] * v[2] - u[2] * v[1],
        u[2] * v[0] - u[0] * v[2],
        u[0] * v[1] - u[1] * v[0],
    )


@kernel
def length(u: tuple) -> float | f32:
    """A vector's length, which is never 0."""
    return math.sqrt(dot(u, u)) + f32(1e-12)


@kernel
def _measure_faces(pos: Array, face: Array, out: Level) -> None:
    area, faces, center, normal, spread = out[:5]
    for f in range(face.shape[1]):
        a, b, c = face[0, f], face[1, f], face[2, f]
        u, v, w = offset(pos, a, pos, b), offset(pos, a, pos, c), offset(pos, b, pos, c)
        n = cross(u, v)
        size = length(n)
        area[f], faces[f] = size / 2, 1
        for k in range(3):
            m = (k + 1) % 3
            center[f, k] = pos[a, k] + (u[k] + v[k]) / 3
            normal[f, k] = n[k] / size
            spread[f, k] = (u[k] * u[k] + v[k] * v[k] + w[k] * w[k]) / 36
            spread[f, 3 + k] = (u[k] * u[m] + v[k] * v[m] + w[k] * w[m]) / 36


@kernel
def _link_faces(
    pos: Array, face: Array, side: Array, fan: Array, out: Level, free: Array
) -> None:
    center, normal, _, _, other, border, bend = out[2:]
    for edge in range(len(fan) - 1):
        for i in range(fan[edge], fan[edge + 1]):
            f, k = divmod(side[i], 3)
            shared = length(offset(pos, face[k, f], pos, face[(k + 1) % 3, f]))
            for j in range(fan[edge], fan[edge + 1]):
                if i != j:
                    g, e = side[j] // 3, free[side[i]]
                    free[side[i]] += 1
                    turn = offset(normal, f, normal, g)
                    size = length(turn)
                    is_convex = dot(turn, offset(center, f, center, g)) > 0
                    other[e], border[e] = g, shared
                    bend[e, 0], bend[e, 1] = size if is_convex else -size, size


@kernel
def _merge_pieces(fine: Level, parent: Array, out: Level) -> None:
    area, faces, center, normal, spread = fine[:5]
    areas, counts, centers, normals, spreads = out[:5]
    for i, p in enumerate(parent):
        areas[p] += area[i]
        counts[p] += faces[i]
    for i, p in enumerate(parent):
        for k in range(3):
            centers[p, k] += area[i] / areas[p] * center[i, k]
            normals[p, k] += area[i] / areas[p] * normal[i, k]
    for i, p in enumerate(parent):
        u, share = offset(centers, p, center, i), area[i] / areas[p]
        for k in range(3):
            spreads[p, k] += share * (spread[i, k] + u[k] * u[k])
            spreads[p, 3 + k] += share * (spread[i, 3 + k] + u[k] * u[(k + 1) % 3])


@kernel
def _merge_links(
    fine: Level, parent: Array, members: Array, out: Level, slot: Array
) -> None:
    ptr, other, border, bend = fine[5:]
    ptrs, others, borders, bends = out[5:]
    used = 0
    for i in members:
        p = parent[i]
        for e in range(ptr[i], ptr[i + 1]):
            q = parent[other[e]]
            if q != p:
                if slot[q] < ptrs[p]:  # It is the slot of an earlier piece's link.
                    slot[q], others[used] = used, q
                    used += 1
                borders[slot[q]] += border[e]
                for k in range(2):
                    bends[slot[q], k] += border[e] * bend[e, k]
        ptrs[p + 1] = used
