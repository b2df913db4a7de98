"""Coloured points spread evenly over a surface, however it is cut into triangles."""

import math
from typing import NamedTuple

import numpy as np

from ..utils.arrays import Array
from ..utils.kernel import kernel
from .rasterize import pixel_at, row_span

CENTROID_AREA = 1e-4  # In square pixels. It marks the points at faces' centroids.


class SurfacePoints(NamedTuple):
    """``P`` points. Lengths are in pixels, the spacing of the grid.

    Attributes:
        pos: ``[P, 3]`` float32.
        area: The part of the surface that each stands for, ``[P]``.
        face: The face that it lies on, ``[P]`` int32.
        color: ``[P, 4]`` uint8: R, G, B, and 1 if it has a colour.
    """

    pos: Array
    area: Array
    face: Array
    color: Array


def surface_points(
    pos: Array,
    face: Array,
    index: Array,
    window: Array,
    paint: Array | None = None,
    image: Array | None = None,
) -> SurfacePoints:
    """Finds where the lines of a unit grid meet the faces ``index``.

    A face uses the grid lines parallel to the axis that is nearest to its normal, so
    subdividing it gives the same points. Its centroid is added with the negligible
    area :data:`CENTROID_AREA`, so that no face is without a point.

    Args:
        pos: Vertices in pixels, ``[V, 3]`` float64.
        face: ``[3, F]``.
        index: The faces to sample, ``[N]``.
        window: The lowest and highest x and y of the points to keep, ``[2, 2]``.
        paint: For each corner of those faces, its UV ``[N, 3, 2]`` in ``image`` or,
            without an image, its RGB ``[N, 3, 3]`` in 0..255.
        image: ``[H, W, 3]`` uint8.
    """
    paint = np.empty((0, 3, 0)) if paint is None else paint
    image = np.empty((0, 0, 3), np.uint8) if image is None else image
    inputs = pos, face, index, window, np.ascontiguousarray(paint, np.float32), image
    out = _empty(_sample(*inputs, *_empty(0)))
    count = _sample(*inputs, *out)
    return SurfacePoints(*(values[:count] for values in out))


def join_points(parts: list[SurfacePoints]) -> SurfacePoints:
    if len(parts) == 1:
        return parts[0]
    return SurfacePoints(*map(np.concatenate, zip(_empty(0), *parts)))


def _empty(count: int) -> SurfacePoints:
    return SurfacePoints(
        np.empty((count, 3), np.float32),
        np.empty(count, np.float32),
        np.empty(count, np.int32),
        np.zeros((count, 4), np.uint8),
    )


@kernel
def _sample(
    pos: Array,
    face: Array,
    index: Array,
    window: Array,
    paint: Array,
    image: Array,
    places: Array,
    areas: Array,
    owners: Array,
    colors: Array,
) -> int:
    """Fills the last four arrays. Given empty ones, it returns a bound on the count."""
    x, y = np.empty(3), np.empty(3)
    low = window[0, 0], window[0, 1], -1e18
    high = window[1, 0], window[1, 1], 1e18
    height, width = image.shape[:2]
    count = 0
    for n, f in enumerate(index):
        a, b, c = face[0, f], face[1, f], face[2, f]
        w, largest, square = 2, 0.0, 0.0  # The grid's lines run along the axis w.
        for k in range(3):
            u, v = (k + 1) % 3, (k + 2) % 3
            part = (pos[b, u] - pos[a, u]) * (pos[c, v] - pos[a, v])
            part -= (pos[b, v] - pos[a, v]) * (pos[c, u] - pos[a, u])
            square += part * part
            if abs(part) > abs(largest):
                w, largest = k, part
        u, v = (w + 1) % 3, (w + 2) % 3
        for k in range(3):
            # The odd shift keeps grid lines off the edges of a regular mesh.
            x[k], y[k] = pos[face[k, f], u] - 0.5003, pos[face[k, f], v] - 0.5007
        top = math.ceil(max(min(y[0], y[1], y[2]), low[v] - 1))
        bottom = math.floor(min(max(y[0], y[1], y[2]), high[v]))
        bottom = bottom if abs(largest) > 1e-9 else top - 1

        for row in range(top - 1, max(bottom + 1, top)):
            is_centroid = row < top
            first = last = 0
            if not is_centroid:
                first, last = row_span(x, y, row)
                first, last = max(first, int(low[u]) - 1), min(last, int(high[u]))
            if len(areas) == 0:
                count += max(last - first + 1, 0)
                continue
            for column in range(first, last + 1):
                s = t = 1 / 3
                if not is_centroid:
                    du, dv = (column - x[0]) / largest, (row - y[0]) / largest
                    s = du * (y[2] - y[0]) - dv * (x[2] - x[0])
                    t = dv * (x[1] - x[0]) - du * (y[1] - y[0])
                r = 1 - s - t
                for k in range(3):
                    places[count, k] = r * pos[a, k] + s * pos[b, k] + t * pos[c, k]
                if not (
                    low[0] <= places[count, 0] < high[0]
                    and low[1] <= places[count, 1] < high[1]
                ):
                    continue
                owners[count] = f
                areas[count] = (
                    CENTROID_AREA if is_centroid else math.sqrt(square) / abs(largest)
                )
                if height:
                    across = (
                        r * paint[n, 0, 0] + s * paint[n, 1, 0] + t * paint[n, 2, 0]
                    )
                    along = r * paint[n, 0, 1] + s * paint[n, 1, 1] + t * paint[n, 2, 1]
                    i = pixel_at((1 - along) * height - 0.5, height)
                    j = pixel_at(across * width - 0.5, width)
                    for k in range(3):
                        colors[count, k] = image[i, j, k]
                elif len(paint):
                    for k in range(3):
                        mixed = r * paint[n, 0, k] + s * paint[n, 1, k]
                        colors[count, k] = int(mixed + t * paint[n, 2, k] + 0.5)
                colors[count, 3] = len(paint) > 0
                count += 1
    return count
