import heapq

import numpy as np
from scipy.spatial import cKDTree
from torch import Tensor

from ..utils.arrays import Array, like, point_array
from ..utils.kernel import kernel, spans, thread_map

_NEIGHBORS = 12  # A cell on a surface touches about six others.
_MAX_STEPS = 40
_TOLERANCE = 5e-4  # The steps end when the sum of squares changes by less than this.
_OVERSHOOT = 1.8  # Centres that step past their means settle in fewer steps.


def kmeans(pos: Tensor | Array, num_clusters: int, seed: int = 0) -> Tensor:
    r"""Groups points so that :math:`\sum_i |p_i - c_{k(i)}|^2` is small.

    The group with the largest sum is bisected until there are enough. Lloyd
    steps follow, in which a point compares only the centres next to its own, so
    the cost is :math:`O(N \log K)`. Ids count from 0 without gaps; there are
    fewer than ``num_clusters`` if the points run out.

    Shapes:
        pos ``[N, 3]`` -> ``[N]``
    """
    if num_clusters < 1:
        raise ValueError(f"'num_clusters' must be positive, got {num_clusters}")
    points = point_array(pos)
    if len(points) == 0:
        return like(np.empty(0, np.int64), pos)
    points = points - points[0]
    order = np.arange(len(points))
    draws = np.random.default_rng(seed).random(min(num_clusters, len(points)))
    label = _bisect(points, order, draws)

    center, previous = _means(points, label, np.zeros((label.max() + 1, 3))), np.inf
    for _ in range(_MAX_STEPS):
        inertia = _reassign(points, label, center)
        if abs(previous - inertia) <= _TOLERANCE * inertia:
            break
        previous = inertia
        center += _OVERSHOOT * (_means(points, label, center) - center)
    _reassign(points, label, _means(points, label, center))

    out = np.empty_like(label)
    out[order] = (np.cumsum(np.bincount(label) > 0) - 1)[label]
    return like(out, pos)


def _means(points: Array, label: Array, otherwise: Array) -> Array:
    total = _sums(points, label, len(otherwise))
    count = total[:, 3:]
    return np.where(count > 0, total[:, :3] / np.maximum(count, 1), otherwise)


def _reassign(points: Array, label: Array, center: Array) -> float:
    ranks = np.arange(min(_NEIGHBORS, len(center))) + 1
    gap, near = cKDTree(center).query(center, ranks)
    reach = gap**2 / 4

    def assign(span: tuple[int, int]) -> float:
        part = slice(*span)
        return _assign(points[part], label[part], center, near, reach)

    return sum(thread_map(assign, spans(len(points))))


@kernel
def _squared_distance(a: Array, i: int, b: Array, j: int) -> float:
    x, y, z = a[i, 0] - b[j, 0], a[i, 1] - b[j, 1], a[i, 2] - b[j, 2]
    return x * x + y * y + z * z


@kernel
def _sums(points: Array, label: Array, size: int) -> Array:
    total = np.zeros((size, 4))
    for i in range(len(points)):
        for axis in range(3):
            total[label[i], axis] += points[i, axis]
        total[label[i], 3] += 1
    return total


@kernel
def _assign(
    points: Array, label: Array, center: Array, near: Array, reach: Array
) -> float:
    inertia = 0.0
    for i in range(len(points)):
        own = label[i]
        best = radius = _squared_distance(points, i, center, own)
        for rank in range(1, near.shape[1]):
            if reach[own, rank] >= radius:  # No later centre can be nearer.
                break
            distance = _squared_distance(points, i, center, near[own, rank])
            if distance < best:
                best, label[i] = distance, near[own, rank]
        inertia += best
    return inertia


@kernel
def _scatter(points: Array) -> float:
    x = y = z = squares = 0.0
    for i in range(len(points)):
        x += points[i, 0] - points[0, 0]
        y += points[i, 1] - points[0, 1]
        z += points[i, 2] - points[0, 2]
        squares += _squared_distance(points, i, points, 0)
    return squares - (x * x + y * y + z * z) / len(points)


@kernel
def _is_second(points: Array, i: int, pair: Array) -> bool:
    return _squared_distance(points, i, pair, 1) < _squared_distance(points, i, pair, 0)


@kernel
def _split(points: Array, order: Array, draw: float) -> int:
    """Sorts points into the halves of a 2-means; returns the first one's size."""
    first = farthest = int(draw * len(points))
    largest = 0.0
    for i in range(len(points)):
        distance = _squared_distance(points, i, points, first)
        if distance > largest:
            largest, farthest = distance, i
    pair = np.empty((2, 3))
    for axis in range(3):
        pair[0, axis], pair[1, axis] = points[first, axis], points[farthest, axis]

    for _ in range(6):
        total = np.zeros((2, 4))
        for i in range(0, len(points), 1 + len(points) // 512):
            half = int(_is_second(points, i, pair))
            for axis in range(3):
                total[half, axis] += points[i, axis]
            total[half, 3] += 1
        if total[0, 3] == 0 or total[1, 3] == 0:
            break
        for half in range(2):
            for axis in range(3):
                pair[half, axis] = total[half, axis] / total[half, 3]

    size = 0
    for i in range(len(points)):
        if not _is_second(points, i, pair):
            for axis in range(3):
                points[i, axis], points[size, axis] = (
                    points[size, axis],
                    points[i, axis],
                )
            order[i], order[size] = order[size], order[i]
            size += 1
    return size


@kernel
def _bisect(points: Array, order: Array, draws: Array) -> Array:
    heap = [(-_scatter(points), 0, len(points))]
    for draw in draws[1:]:
        if heap[0][0] >= 0:  # Only coincident points are left.
            break
        _, start, end = heapq.heappop(heap)
        middle = start + _split(points[start:end], order[start:end], draw)
        for a, b in ((start, middle), (middle, end)):
            if a < b:
                heapq.heappush(heap, (-_scatter(points[a:b]), a, b))
    label = np.empty(len(points), np.int64)
    for index, (_, start, end) in enumerate(heap):
        label[start:end] = index
    return label
