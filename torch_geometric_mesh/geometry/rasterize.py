import math

import numpy as np
from torch import Tensor

from ..utils.arrays import Array, like, to_array
from ..utils.kernel import kernel, spans, thread_map

MAX_UV = 1e6
_EXACT_REPEATS = 4  # A triangle that spans more repeats of the image is subsampled.


def texture_statistics(image: Array, uv: Tensor | Array) -> Tensor:
    """Mean and standard deviation of the pixels inside each UV triangle.

    A pixel is inside if its centre is. A triangle that holds no centre takes
    the pixel under its centroid. ``v = 0`` is the image's bottom, and the image
    repeats outside 0..1; a triangle that spans more than 4 repeats is sampled
    on a coarser grid, which bounds its cost.

    Shapes:
        image ``[H, W, 3]`` uint8, uv ``[F, 3, 2]`` -> ``[F, 6]``: the means of
        R, G and B, then their deviations, in 0..1
    """
    corners = _checked(image, uv)
    out = np.empty((len(corners), 6), np.float32)
    thread_map(
        lambda span: _statistics(image, corners[slice(*span)], out[slice(*span)]),
        spans(len(corners), 1 << 14),
    )
    return like(out, uv)


def texture_samples(image: Array, uv: Tensor | Array, resolution: int = 4) -> Tensor:
    """Samples each UV triangle at the centroids of the small triangles that arise when
    its sides are cut into ``resolution`` parts. Each sample is the nearest pixel.

    Shapes:
        image ``[H, W, 3]`` uint8, uv ``[F, 3, 2]`` -> ``[F, resolution ** 2, 3]`` uint8
    """
    corners, points = _checked(image, uv), sample_lattice(resolution) / (3 * resolution)
    out = np.empty((len(corners), len(points), 3), np.uint8)
    thread_map(
        lambda span: _sample(image, corners[slice(*span)], points, out[slice(*span)]),
        spans(len(corners), 1 << 14),
    )
    return like(out, uv)


def sample_lattice(resolution: int) -> Array:
    """Returns the barycentric coordinates of the points of :func:`texture_samples`, as
    integers: multiplied by ``3 * resolution``."""
    cells = np.indices((resolution,) * 3).reshape(3, -1).T
    upright, inverted = (cells[cells.sum(1) == resolution - n] for n in (1, 2))
    return np.concatenate([3 * upright + 1, 3 * inverted + 2])


def _checked(image: Array, uv: Tensor | Array) -> Array:
    corners = to_array(uv, np.float64)
    if image.dtype != np.uint8 or image.shape[2:] != (3,) or image.size == 0:
        raise ValueError(
            f"'image' must be uint8 [H, W, 3], got {image.dtype} {list(image.shape)}"
        )
    if corners.shape[1:] != (3, 2):
        raise ValueError(f"'uv' must have shape [F, 3, 2], got {list(corners.shape)}")
    if not np.abs(corners).max(initial=0) <= MAX_UV:
        raise ValueError(f"'uv' must be finite and at most {MAX_UV:g} in size")
    return corners


@kernel
def row_span(x: Array, y: Array, row: int) -> tuple[int, int]:
    """The first and last column of ``row`` inside the triangle."""
    left, right = np.inf, -np.inf
    for a, b in ((0, 1), (1, 2), (2, 0)):
        if y[a] > y[b]:  # The same rounding for both faces at an edge.
            a, b = b, a
        if y[a] <= row <= y[b] and y[a] < y[b]:
            cross = x[a] + (row - y[a]) * (x[b] - x[a]) / (y[b] - y[a])
            left, right = min(left, cross), max(right, cross)
    return (math.ceil(left), math.floor(right)) if left <= right else (0, -1)


@kernel
def _statistics(image: Array, uv: Array, out: Array) -> None:
    height, width = image.shape[:2]
    x, y, total = np.empty(3), np.empty(3), np.empty(6, np.int64)
    for f in range(len(uv)):
        for k in range(3):  # Pixel centres lie on the integers.
            x[k] = uv[f, k, 0] * width - 0.5
            y[k] = (1 - uv[f, k, 1]) * height - 0.5
        top, bottom = min(y[0], y[1], y[2]), max(y[0], y[1], y[2])
        across = max(x[0], x[1], x[2]) - min(x[0], x[1], x[2])
        step_x = 1 + int(across / (_EXACT_REPEATS * width))
        step_y = 1 + int((bottom - top) / (_EXACT_REPEATS * height))

        total[:] = 0
        count = 0
        for row in range(math.ceil(top), math.floor(bottom) + 1, step_y):
            first, last = row_span(x, y, row)
            r = row if 0 <= row < height else row % height
            for column in range(first, last + 1, step_x):
                c = column if 0 <= column < width else column % width
                for channel in range(3):
                    value = np.int64(image[r, c, channel])
                    total[channel] += value
                    total[channel + 3] += value * value
                count += 1

        if count == 0:
            r = pixel_at((y[0] + y[1] + y[2]) / 3, height)
            c = pixel_at((x[0] + x[1] + x[2]) / 3, width)
            for channel in range(3):
                out[f, channel], out[f, channel + 3] = image[r, c, channel] / 255, 0
            continue
        for channel in range(3):
            mean = total[channel] / count
            variance = max(total[channel + 3] / count - mean * mean, 0.0)
            out[f, channel], out[f, channel + 3] = mean / 255, math.sqrt(variance) / 255


@kernel
def pixel_at(position: float, size: int) -> int:
    """The pixel at ``position``, whose centres are the integers; the image repeats."""
    if -1e-6 <= position + 0.5 <= size + 1e-6:  # Its borders belong to the image.
        return min(max(math.floor(position + 0.5), 0), size - 1)
    return math.floor(position + 0.5) % size


@kernel
def _sample(image: Array, uv: Array, points: Array, out: Array) -> None:
    height, width = image.shape[:2]
    for f in range(len(uv)):
        for s in range(len(points)):
            u = v = 0.0
            for k in range(3):
                u += points[s, k] * uv[f, k, 0]
                v += points[s, k] * uv[f, k, 1]
            r, c = (
                pixel_at((1 - v) * height - 0.5, height),
                pixel_at(u * width - 0.5, width),
            )
            for channel in range(3):
                out[f, s, channel] = image[r, c, channel]
