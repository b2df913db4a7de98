import numpy as np
from torch import Tensor

from ..utils.arrays import Array, like, point_array


def partition_points(pos: Tensor | Array, max_size: int) -> list[Tensor]:
    """Cuts points into the fewest compact groups of at most ``max_size``.

    Cuts run across the longest side of a group's bounding box, and groups that
    follow each other in the list tend to be neighbours.

    Shapes:
        pos ``[N, 3]`` -> index tensors that hold each of ``0..N-1`` once
    """
    if max_size < 1:
        raise ValueError(f"'max_size' must be positive, got {max_size}")
    points = point_array(pos)

    def cut(index: Array) -> list[Array]:
        groups = -(-len(index) // max_size)
        if groups <= 1:
            return [index]
        axis = np.ptp(points[index], axis=0).argmax()
        index = index[np.argsort(points[index, axis], kind='stable')]
        middle = len(index) * (groups // 2) // groups
        return cut(index[:middle]) + cut(index[middle:])

    return [like(index, pos) for index in cut(np.arange(len(points)))]
