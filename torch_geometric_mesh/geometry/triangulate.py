import numpy as np

from ..utils.arrays import Array, ragged_range
from ..utils.kernel import kernel
from .faces import face_crosses

MAX_POLYGON_CORNERS = 20_000

# Python tests up to this many pairs of corners in less time than numba takes to load.
_UNCOMPILED = 50_000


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
    start, first = np.cumsum(size) - size, np.cumsum(size - 2) - (size - 2)
    second = ragged_range(np.ones_like(size), size - 2)
    corner = np.stack([np.zeros_like(second), second, second + 1], 1, dtype=np.int16)

    # Each polygon is seen along the axis on whose plane it is largest.
    cross = face_crosses(pos, index[start[polygon] + corner.T])
    normal = np.add.reduceat(cross, first, axis=1)
    axis = 2 - np.abs(normal[::-1]).argmax(0)
    sign = np.where(normal[axis, np.arange(len(size))] < 0, -1, 1)
    turn = cross[axis[polygon], np.arange(len(polygon))] * sign[polygon]
    folds = np.logical_or.reduceat(turn <= 0, first) & (size > 3)
    if folds.any():
        size = size[folds]
        vertex = index[ragged_range(start[folds], size)]
        plane = (axis[folds, None] + sign[folds, None] * [1, 2]) % 3
        flat = pos[vertex[:, None], plane.repeat(size, 0)]
        clip = _compiled_clip_ears if size @ size > _UNCOMPILED else _clip_ears
        corner[folds[polygon]] = clip(flat, size)
    return polygon, corner


def _clip_ears(points: Array, size: Array) -> Array:
    """The corners of the triangles of anticlockwise polygons in the plane."""

    def turn(flat: Array, a: int, b: int, c: int) -> float:
        left = (flat[b, 0] - flat[a, 0]) * (flat[c, 1] - flat[a, 1])
        return left - (flat[b, 1] - flat[a, 1]) * (flat[c, 0] - flat[a, 0])

    corner = np.empty((len(points) - 2 * len(size), 3), np.int16)
    after = np.empty(MAX_POLYGON_CORNERS, np.int64)
    start = row = 0
    for n in size:
        flat = points[start : start + n]
        start += n
        for i in range(n):
            after[i] = (i + 1) % n
        a = 0
        # An outline that crosses itself runs out of ears, and ends as a fan.
        tries = 16 * n + 1024
        for left in range(n, 2, -1):
            for _ in range(min(left, tries) if left > 3 else 0):
                b = after[a]
                c = after[b]
                is_ear, p = turn(flat, a, b, c) > 0, after[c]
                while is_ear and p != a:
                    u, v = turn(flat, a, b, p), turn(flat, b, c, p)
                    w = turn(flat, c, a, p)
                    # A point may lie on a corner, as at the bridge to a hole.
                    on_corner = int(u == 0) + int(v == 0) + int(w == 0) >= 2
                    is_ear, p = min(u, v, w) < 0 or on_corner, after[p]
                if is_ear:
                    break
                a = b
                tries -= 1
            b = after[a]
            corner[row, 0], corner[row, 1], corner[row, 2] = a, b, after[b]
            after[a] = after[b]
            row += 1
    return corner


_compiled_clip_ears = kernel(_clip_ears)
