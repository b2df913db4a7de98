import numpy as np
from torch import Tensor

from ..utils.arrays import Array, like, point_array
from ..utils.kernel import kernel


def farthest_points(pos: Tensor | Array, count: int) -> Tensor:
    """Picks points that are evenly spread, each the farthest from those before.

    The first is the farthest from the mean, so the choice does not depend on pose
    or unit. There are fewer than ``count`` if distinct points run out.

    Shapes:
        pos ``[N, 3]`` -> indices ``[count]``
    """
    points = point_array(pos)
    if len(points) == 0:
        return like(np.empty(0, np.int64), pos)
    points = points - points.mean(0)
    points /= np.abs(points).max() or 1
    first = np.square(points).sum(1).argmax()
    x, y, z = np.ascontiguousarray(points.T, np.float32)
    return like(_farthest(x, y, z, first, min(count, len(points))), pos)


@kernel
def _farthest(x: Array, y: Array, z: Array, first: int, count: int) -> Array:
    out = np.empty(count, np.int64)
    gap = np.full(len(x), np.inf, np.float32)
    bits = gap.view(np.int32)  # They sort as the floats do, and their max vectorises.
    chosen = first
    for n in range(count):
        out[n] = chosen
        a, b, c = x[chosen], y[chosen], z[chosen]
        for i in range(len(x)):
            gap[i] = min(gap[i], (x[i] - a) ** 2 + (y[i] - b) ** 2 + (z[i] - c) ** 2)
        largest = np.int32(0)
        for i in range(len(x)):
            largest = max(largest, bits[i])
        if largest == 0:
            return out[: n + 1]
        chosen = 0
        while bits[chosen] != largest:
            chosen += 1
    return out
