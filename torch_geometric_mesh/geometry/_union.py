"""Disjoint sets for compiled loops."""

import numpy as np

from ..utils.arrays import Array
from ..utils.kernel import kernel


@kernel
def find(parent: Array, flip: Array, i: int) -> tuple[int, bool]:
    """The root of item ``i``, and whether an odd number of flips lie on the way."""
    odd = False
    while parent[i] != i:
        above = parent[i]
        flip[i] ^= flip[above]
        parent[i] = parent[above]
        odd ^= flip[i]
        i = parent[i]
    return i, odd


def join_sets(size: int, a: Array, b: Array, differ: Array) -> tuple[Array, Array]:
    """Joins item ``a[i]`` to ``b[i]``, in order, among ``size`` items.

    Returns:
        Each item's set, numbered from 0, and a boolean for each item. The booleans of
        ``a[i]`` and ``b[i]`` differ exactly if ``differ[i]``, unless that contradicts
        earlier links.
    """
    parent, flip = np.arange(size, dtype=np.int32), np.zeros(size, bool)
    number = np.empty(size, np.int64)
    a, b = (np.ascontiguousarray(ends, np.int32) for ends in (a, b))
    _join(a, b, differ, parent, flip, number)
    return number, flip


@kernel
def _join(
    a: Array, b: Array, differ: Array, parent: Array, flip: Array, number: Array
) -> None:
    for i in range(len(a)):
        p, odd = find(parent, flip, a[i])
        q, other = find(parent, flip, b[i])
        if p != q:
            parent[max(p, q)], flip[max(p, q)] = min(p, q), odd ^ other ^ differ[i]
    count = 0
    for i in range(len(parent)):  # A parent comes before its children.
        if parent[i] == i:
            number[i] = count
            count += 1
        else:
            number[i] = number[parent[i]]
            flip[i] ^= flip[parent[i]]
