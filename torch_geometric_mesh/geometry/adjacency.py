from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from ..utils.arrays import Array, face_array, like
from ..utils.kernel import kernel

if TYPE_CHECKING:
    from torch import Tensor

# The most faces that are linked across one side. It is even, so links run both ways.
MAX_NEIGHBORS = 16


def edge_fans(face: Array) -> tuple[Array, Array]:
    """Groups the sides of all faces by the edge that they lie on.

    Side ``3 * f + k`` runs from corner ``k`` of face ``f`` to the next corner.
    A side from a vertex to itself lies on no edge.

    Returns:
        ``side`` and ``ptr``: edge ``e`` has ``side[ptr[e]:ptr[e + 1]]``.
    """
    return _fans(face, face.max(initial=0) + 1)


def open_sides(face: Array, side: Array, ptr: Array) -> tuple[Array, Array, Array]:
    """Returns the face, the start vertex and the end vertex of each boundary side.
    ``side`` and ``ptr`` come from :func:`edge_fans`."""
    f, k = np.divmod(side[ptr[:-1][np.diff(ptr) == 1]], 3)
    return f, face[k, f], face[(k + 1) % 3, f]


def side_neighbors(face: Array) -> tuple[Array, Array]:
    """Lists the faces across each side, numbered as in :func:`edge_fans`.

    A side with more than 16 neighbours gets the 8 before and the 8 after it in a cyclic
    order of the edge's faces, so that the list stays linear in the mesh's size.

    Returns:
        ``start`` and ``other``: side ``s`` has ``other[start[s]:start[s + 1]]``.
    """
    return _side_neighbors(*edge_fans(face), face.shape[1])


def face_adjacency(face: Tensor | Array) -> Tensor:
    """Links all faces that share an edge.

    Pairs come in both directions, once each, sorted, without self-loops. Where more
    than 17 faces share an edge, each is linked to 16 of them. Pass welded faces to
    link across seams.

    Shapes:
        face ``[3, F]`` -> ``[2, E]``
    """
    return like(adjacent_faces(face_array(face)), face)


def adjacent_faces(face: Array) -> Array:
    """:func:`face_adjacency` on an array that is already checked."""
    start, other = side_neighbors(face)
    out = np.empty((2, len(other)), np.int64)
    count = _sort_neighbors(start, other, out)
    return np.ascontiguousarray(out[:, :count])


@kernel
def _fans(face: Array, size: int) -> tuple[Array, Array]:
    """Sorts the sides by their lower vertex, and numbers the edges from each such
    vertex."""
    start = np.zeros(size + 2, np.int32)
    for f in range(face.shape[1]):
        for k, m in ((0, 1), (1, 2), (2, 0)):
            start[min(face[k, f], face[m, f]) + 2] += face[k, f] != face[m, f]
    for v in range(size + 1):
        start[v + 1] += start[v]
    side, key = np.empty(start[-1], np.int32), np.empty(start[-1], np.int32)
    for f in range(face.shape[1]):
        for k, m in ((0, 1), (1, 2), (2, 0)):
            low, high = min(face[k, f], face[m, f]), max(face[k, f], face[m, f])
            if low != high:
                side[start[low + 1]], key[start[low + 1]] = 3 * f + k, high
                start[low + 1] += 1

    edge, ptr = np.full(size, -1, np.int32), np.zeros(len(side) + 2, np.int64)
    count = 0
    for v in range(size):
        first = count
        for i in range(start[v], start[v + 1]):
            if edge[key[i]] < first:  # It is an edge of an earlier vertex.
                edge[key[i]] = count
                count += 1
            key[i] = edge[key[i]]
            ptr[key[i] + 2] += 1
    for e in range(count + 1):
        ptr[e + 1] += ptr[e]
    out = np.empty(len(side), np.int64)
    for i in range(len(side)):
        out[ptr[key[i] + 1]] = side[i]
        ptr[key[i] + 1] += 1
    return out, ptr[: count + 1]


@kernel
def _side_neighbors(side: Array, ptr: Array, num_faces: int) -> tuple[Array, Array]:
    start = np.zeros(3 * num_faces + 1, np.int64)
    for edge in range(len(ptr) - 1):
        for i in range(ptr[edge], ptr[edge + 1]):
            start[side[i] + 1] = min(ptr[edge + 1] - ptr[edge] - 1, MAX_NEIGHBORS)
    for i in range(3 * num_faces):
        start[i + 1] += start[i]

    other = np.empty(start[-1], np.int64)
    for edge in range(len(ptr) - 1):
        first, size = ptr[edge], ptr[edge + 1] - ptr[edge]
        count = min(size, MAX_NEIGHBORS + 1)
        for i in range(size):
            at = start[side[first + i]]
            begin = 0 if count == size else (i - MAX_NEIGHBORS // 2) % size
            for j in range(begin, begin + count):
                wrapped = j if j < size else j - size
                if wrapped != i:
                    other[at] = side[first + wrapped] // 3
                    at += 1
    return start, other


@kernel
def _sort_neighbors(start: Array, other: Array, out: Array) -> int:
    """Sorts each face's neighbours by insertion, leaving out repeats and the face
    itself. Returns the number of pairs in ``out``."""
    count = 0
    for f in range(len(start) // 3):
        begin = count
        for e in range(start[3 * f], start[3 * f + 3]):
            g, at = other[e], count
            while at > begin and out[1, at - 1] > g:
                at -= 1
            if g != f and (at == begin or out[1, at - 1] != g):
                for i in range(count, at, -1):
                    out[1, i] = out[1, i - 1]
                out[0, count], out[1, at] = f, g
                count += 1
    return count
