import numpy as np
from torch import Tensor

from ._arrays import Array, face_array, like
from ._kernel import kernel

MAX_FACES_PER_EDGE = 4096


def edge_fans(face: Array) -> tuple[Array, Array]:
    """Groups the sides of all faces by the edge that they lie on.

    Side ``3 * f + k`` runs from corner ``k`` of face ``f`` to the next corner.
    A side from a vertex to itself lies on no edge.

    Returns:
        ``side`` and ``ptr``: edge ``e`` has ``side[ptr[e]:ptr[e + 1]]``.
    """
    ends = np.roll(face, -1, axis=0)
    low, high = np.minimum(face, ends).T.ravel(), np.maximum(face, ends).T.ravel()
    size = face.max(initial=0) + 1
    side = np.flatnonzero(low != high)
    side = _counting_sort(_counting_sort(side, high, size), low, size)
    return side, _run_starts(side, low, high)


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
    count = max(faces.shape[1], 1)
    side, ptr = neighbor_fans(faces)
    size = np.diff(ptr)
    pair = _pairs(side // 3, ptr, count, np.empty((size * (size - 1)).sum(), np.int64))
    pair.sort()
    pair = pair[np.diff(pair, prepend=-1) != 0]
    return like(np.stack(np.divmod(pair, count)), face)


@kernel
def _counting_sort(items: Array, key: Array, size: int) -> Array:
    start = np.zeros(size + 1, np.int64)
    for item in items:
        start[key[item] + 1] += 1
    for i in range(size):
        start[i + 1] += start[i]
    out = np.empty_like(items)
    for item in items:
        out[start[key[item]]] = item
        start[key[item]] += 1
    return out


@kernel
def _run_starts(side: Array, low: Array, high: Array) -> Array:
    ptr = np.empty(len(side) + 1, np.int64)
    count = 0
    for i in range(len(side)):
        a, b = side[i], side[i - 1]
        if i == 0 or low[a] != low[b] or high[a] != high[b]:
            ptr[count] = i
            count += 1
    ptr[count] = len(side)
    return ptr[: count + 1]


@kernel
def _pairs(owner: Array, ptr: Array, num_faces: int, out: Array) -> Array:
    count = 0
    for edge in range(len(ptr) - 1):
        for i in range(ptr[edge], ptr[edge + 1]):
            for j in range(ptr[edge], ptr[edge + 1]):
                if owner[i] != owner[j]:
                    out[count] = owner[i] * num_faces + owner[j]
                    count += 1
    return out[:count]
