from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from ..utils.arrays import Array, face_array, like, point_array
from ..utils.kernel import kernel

if TYPE_CHECKING:
    from torch import Tensor


def weld_vertices(pos: Tensor | Array) -> Tensor:
    """Finds, for each vertex, the first vertex at exactly its position.

    There is no tolerance, so surfaces that nearly touch stay apart.

    Shapes:
        pos ``[V, 3]`` -> ``[V]``
    """
    return like(first_equal_points(point_array(pos)), pos)


def first_equal_points(points: Array) -> Array:
    """:func:`weld_vertices` on an array that is already checked."""
    return first_equal_rows(points + 0.0)  # Gives -0.0 the bits of 0.0.


def first_equal_rows(rows: Array) -> Array:
    """For each row of three 64-bit numbers, the first row with the same bits."""
    table = np.full(1 << (2 * len(rows)).bit_length(), -1, np.int32)
    return _first_equal(rows.view(np.uint64), table)


def used_vertices(face: Tensor | Array) -> tuple[Tensor, Tensor]:
    """Numbers the vertices that faces use, in order of first use.

    The result therefore depends on neither unused vertices nor vertex order.

    Returns:
        The old ids ``[U]`` and the renumbered ``face`` ``[3, F]``.
    """
    faces = face_array(face)
    new_id = np.full(faces.max(initial=-1) + 1, -1, np.int64)
    used, renumbered = _renumber(faces, new_id)
    return like(used, face), like(renumbered, face)


@kernel
def used_bounds(pos: Array, face: Array) -> Array:
    """The lowest and highest coordinates of the faces' corners, ``[2, 3]``."""
    used, out = np.zeros(len(pos), np.bool_), np.zeros((2, 3))
    for vertex in face.flat:
        used[vertex] = True
    for k in range(3 * (face.size > 0)):
        low = high = pos[face[0, 0], k]
        for v in range(len(pos)):
            if used[v]:
                low, high = min(low, pos[v, k]), max(high, pos[v, k])
        out[0, k], out[1, k] = low, high
    return out


@kernel
def _first_equal(bits: Array, table: Array) -> Array:
    out = np.empty(len(bits), np.int64)
    mask = len(table) - 1
    for i in range(len(bits)):
        code = np.uint64(0)
        for axis in range(3):
            code ^= bits[i, axis]
            code = (code ^ (code >> np.uint64(32))) * np.uint64(0x9E3779B97F4A7C15)
        slot = np.int64(code >> np.uint64(32)) & mask
        while True:
            if table[slot] < 0:
                table[slot] = i
            j = table[slot]
            same = bits[j, 0] == bits[i, 0] and bits[j, 1] == bits[i, 1]
            if same and bits[j, 2] == bits[i, 2]:
                out[i] = j
                break
            slot = (slot + 1) & mask
    return out


@kernel
def _renumber(face: Array, new_id: Array) -> tuple[Array, Array]:
    used = np.empty_like(new_id)
    out = np.empty_like(face)
    count = 0
    for f in range(face.shape[1]):
        for k in range(3):
            vertex = face[k, f]
            if new_id[vertex] < 0:
                new_id[vertex] = count
                used[count] = vertex
                count += 1
            out[k, f] = new_id[vertex]
    return used[:count], out
