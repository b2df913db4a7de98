"""Edges and connected pieces in NumPy alone.

The commands on files use these, since they finish sooner than numba or SciPy load.
"""

import numpy as np

from ..utils.arrays import Array
from .weld import first_equal_rows


def connected(size: int, a: Array, b: Array) -> Array:
    """Numbers the sets that arise when item ``a[i]`` is joined to ``b[i]``, in the
    order of their first items. Each round attaches every root to its lowest neighbour.
    """
    parent = np.arange(size)
    while len(a):
        np.minimum.at(parent, np.maximum(a, b), np.minimum(a, b))
        while ((above := parent.take(parent)) != parent).any():
            parent = above
        a, b = parent.take(a), parent.take(b)
        apart = np.flatnonzero(a != b)
        a, b = a.take(apart), b.take(apart)
    return np.cumsum(parent == np.arange(size)).take(parent) - 1


def vertex_pieces(face: Array, size: int) -> Array:
    """The piece of each of ``size`` vertices; faces that share a vertex are joined."""
    return connected(size, np.tile(face[0], 2), face[1:].ravel())


def face_pieces(face: Array, group: Array, polygon: Array) -> Array:
    """Numbers the connected piece of each triangle. Triangles are joined if they share
    an edge and a ``group``, or belong to one ``polygon``, whose triangles are
    consecutive.

    Shapes:
        welded face ``[3, F]``, group ``[F]``, polygon ``[F]`` -> ``[F]``
    """
    low, high = _side_ends(face)
    first = first_equal_rows(np.stack([low, high, np.tile(group, 3)], 1))
    side = np.flatnonzero((first != np.arange(len(first))) & (low != high))
    owner = np.tile(polygon, 3)
    return connected(polygon[-1] + 1, owner[side], owner[first[side]])[polygon]


def edge_counts(face: Array) -> tuple[Array, Array, Array]:
    """Both ends of each edge, and the number of sides of faces that lie on it."""
    low, high = _side_ends(face)
    key = np.sort((low << 32 | high)[low != high])
    first = np.flatnonzero(np.diff(key, prepend=-1) != 0)
    return key[first] >> 32, key[first] & 0xFFFFFFFF, np.diff(first, append=len(key))


def group_boxes(points: Array, group: Array, size: int) -> tuple[Array, Array]:
    """The lowest and highest coordinates in each group, both ``[size, C]``."""
    low, high = (np.full((points.shape[1], size), x) for x in (np.inf, -np.inf))
    for k, column in enumerate(np.ascontiguousarray(points.T)):
        np.minimum.at(low[k], group, column)
        np.maximum.at(high[k], group, column)
    return low.T, high.T


def _side_ends(face: Array) -> tuple[Array, Array]:
    following = np.roll(face, -1, 0)
    return np.minimum(face, following).ravel(), np.maximum(face, following).ravel()
