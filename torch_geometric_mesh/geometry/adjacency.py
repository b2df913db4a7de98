import numpy as np
from torch import Tensor

from ..utils.arrays import Array, face_array, like
from ..utils.kernel import kernel

MAX_FACES_PER_EDGE = 4096


def edge_fans(face: Array) -> tuple[Array, Array]:
    """Groups the sides of all faces by the edge that they lie on.

    Side ``3 * f + k`` runs from corner ``k`` of face ``f`` to the next corner.
    A side from a vertex to itself lies on no edge.

    Returns:
        ``side`` and ``ptr``: edge ``e`` has ``side[ptr[e]:ptr[e + 1]]``.
    """
    return _fans(face, face.max(initial=0) + 1)


def neighbor_fans(face: Array) -> tuple[Array, Array]:
    """:func:`edge_fans` for callers whose cost is quadratic in a fan's size."""
    side, ptr = edge_fans(face)
    most = np.diff(ptr).max(initial=0)
    if most > MAX_FACES_PER_EDGE:
        raise ValueError(
            f'{most} faces share one edge; the limit is {MAX_FACES_PER_EDGE}'
        )
    return side, ptr


def face_adjacency(face: Tensor | Array) -> Tensor:
    """Links all faces that share an edge, any number to an edge.

    Pairs come in both directions, once each, sorted, without self-loops. Pass
    welded faces to link across seams.

    Shapes:
        face ``[3, F]`` -> ``[2, E]``
    """
    faces = face_array(face)
    side, ptr = neighbor_fans(faces)
    start = link_starts(side, ptr, faces.shape[1])
    out = np.empty((2, start[-1]), np.int64)
    _list_neighbors(side, ptr, start, out[1])
    first = start[::3].copy()
    for f in np.flatnonzero(np.diff(first) > 64):  # Insertion would be quadratic.
        out[1, first[f] : first[f + 1]].sort()
    count = _sort_neighbors(first, out)
    return like(np.ascontiguousarray(out[:, :count]), face)


@kernel
def link_starts(side: Array, ptr: Array, num_faces: int) -> Array:
    """Where each side starts in a list of its links to the other sides on its edge,
    ``[3 F + 1]``."""
    start = np.zeros(3 * num_faces + 1, np.int64)
    for edge in range(len(ptr) - 1):
        for i in range(ptr[edge], ptr[edge + 1]):
            start[side[i] + 1] = ptr[edge + 1] - ptr[edge] - 1
    for i in range(3 * num_faces):
        start[i + 1] += start[i]
    return start


@kernel
def _fans(face: Array, size: int) -> tuple[Array, Array]:
    """Sorts the sides by their lower vertex, and numbers each one's higher ones."""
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
def _list_neighbors(side: Array, ptr: Array, start: Array, out: Array) -> None:
    for edge in range(len(ptr) - 1):
        for i in range(ptr[edge], ptr[edge + 1]):
            at = start[side[i]]
            for j in range(ptr[edge], ptr[edge + 1]):
                if i != j:
                    out[at] = side[j] // 3
                    at += 1


@kernel
def _sort_neighbors(first: Array, out: Array) -> int:
    """An insertion sort for each face, which leaves out repeats and the face."""
    count = 0
    for f in range(len(first) - 1):
        begin = count
        for e in range(first[f], first[f + 1]):
            g, at = out[1, e], count
            while at > begin and out[1, at - 1] > g:
                at -= 1
            if g != f and (at == begin or out[1, at - 1] != g):
                for i in range(count, at, -1):
                    out[1, i] = out[1, i - 1]
                out[0, count], out[1, at] = f, g
                count += 1
    return count
