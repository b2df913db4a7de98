from collections.abc import Sequence

import numpy as np
from torch import Tensor

from ..utils.arrays import Array, like, point_array

_ROW = 1 << 31


def local_heights(pos: Tensor | Array, cells: Sequence[float], up: int = 2) -> Tensor:
    """How far each point lies above the lowest one near it, and below the highest.

    The ground plane is cut into squares of each side in ``cells``, and a point is
    near those in its own square and the eight around it. All is in the unit of ``pos``.

    Shapes:
        pos ``[N, 3]`` -> ``[N, 2 * len(cells)]`` float32: for each side in ``cells``,
        the height above the lowest point and then the depth below the highest
    """
    points = point_array(pos)
    height = points[:, up].copy()
    plane = [a - a.min(initial=np.inf) for a in np.delete(points, up, 1).T]
    out = np.empty((len(points), 2 * len(cells)), np.float32)
    for column, cell in enumerate(cells):
        u, v = (np.minimum(a / cell, _ROW - 2).astype(np.int64) for a in plane)
        # Only the squares in use are kept, so a stray far point costs nothing.
        key = u * _ROW + v
        starts = np.diff(key, prepend=-1) != 0
        squares, index = np.unique(key[starts], return_inverse=True)
        index = index[starts.cumsum() - 1]
        around = _around(squares)
        for side, sign in enumerate((1, -1)):
            lowest = np.full(len(squares), np.inf)
            np.minimum.at(lowest, index, sign * height)
            out[:, 2 * column + side] = sign * height - lowest[around].min(0)[index]
    return like(out, pos)


def _around(squares: Array) -> Array:
    """Returns the indices of the 3 x 3 squares around each square, ``[9, S]``. An empty
    square is replaced by the middle one."""
    steps = np.add.outer([-_ROW, 0, _ROW], [-1, 0, 1]).reshape(9, 1)
    found = np.searchsorted(squares, squares + steps).clip(max=len(squares) - 1)
    return np.where(squares[found] == squares + steps, found, np.arange(len(squares)))
