import numpy as np

from ..utils.arrays import Array
from ..utils.kernel import kernel

MAX_POLYGON_CORNERS = 20_000


def triangulate(pos: Array, index: Array, size: Array) -> tuple[Array, Array]:
    """Cuts each polygon of ``n`` corners into ``n - 2`` triangles.

    Convex polygons become fans about their first corner; concave ones have
    their ears clipped, so that no triangle leaves the outline.

    Args:
        pos: Vertex positions ``[V, 3]``.
        index: The vertices of all polygons, one polygon after the other.
        size: Each polygon's number of corners, 3 or more.

    Returns:
        Each triangle's polygon ``[F]``, and which of that polygon's corners it
        joins ``[F, 3]``.
    """
    if size.max(initial=0) > MAX_POLYGON_CORNERS:
        raise ValueError(
            f'a polygon has {size.max()} corners; the limit is {MAX_POLYGON_CORNERS}'
        )
    if len(index) == 3 * len(size):
        return np.arange(len(size)), np.tile(np.arange(3, dtype='i2'), (len(size), 1))
    polygon = np.repeat(np.arange(len(size)), size - 2)
    corner = np.empty((len(polygon), 3), np.int16)
    _clip_all(pos[index], size, corner)
    return polygon, corner


@kernel
def _turn(flat: Array, a: int, b: int, c: int) -> float:
    left = (flat[b, 0] - flat[a, 0]) * (flat[c, 1] - flat[a, 1])
    return left - (flat[b, 1] - flat[a, 1]) * (flat[c, 0] - flat[a, 0])


@kernel
def _flatten(points: Array, flat: Array) -> None:
    """Projects a polygon, anticlockwise, on the axis plane where it is largest."""
    n = len(points)
    best, u, v = 0.0, 0, 1
    for a in range(3):
        b = (a + 1) % 3
        area = 0.0
        for i in range(1, n - 1):
            area += (points[i, a] - points[0, a]) * (points[i + 1, b] - points[0, b])
            area -= (points[i, b] - points[0, b]) * (points[i + 1, a] - points[0, a])
        if abs(area) > best:
            best = abs(area)
            u, v = (a, b) if area > 0 else (b, a)
    for i in range(n):
        flat[i, 0], flat[i, 1] = points[i, u], points[i, v]


@kernel
def _is_ear(flat: Array, after: Array, a: int) -> bool:
    b = after[a]
    c = after[b]
    if _turn(flat, a, b, c) <= 0:
        return False
    p = after[c]
    while p != a:
        u, v, w = _turn(flat, a, b, p), _turn(flat, b, c, p), _turn(flat, c, a, p)
        on_corner = (u == 0) + (v == 0) + (w == 0) >= 2  # As at a hole's bridge.
        if min(u, v, w) >= 0 and not on_corner:
            return False
        p = after[p]
    return True


@kernel
def _clip_all(points: Array, size: Array, corner: Array) -> None:
    flat = np.empty((MAX_POLYGON_CORNERS, 2))
    after = np.empty(MAX_POLYGON_CORNERS, np.int64)
    start = row = 0
    for n in size:
        _flatten(points[start : start + n], flat)
        start += n
        for i in range(n):
            after[i] = (i + 1) % n
        a = 0
        # An outline that crosses itself runs out of ears, and ends as a fan.
        tries = 16 * n + 1024
        for left in range(n, 2, -1):
            for _ in range(min(left, tries) if left > 3 else 0):
                if _is_ear(flat, after, a):
                    break
                a = after[a]
                tries -= 1
            b = after[a]
            corner[row, 0], corner[row, 1], corner[row, 2] = a, b, after[b]
            after[a] = after[b]
            row += 1
