"""Vectors as tuples of three numbers, for compiled loops."""

import math

import numpy as np

from ..utils.arrays import Array
from ..utils.kernel import kernel

f32 = np.float32


@kernel
def offset(a: Array, i: int, b: Array, j: int) -> tuple[float, float, float]:
    """``b[j] - a[i]``."""
    return b[j, 0] - a[i, 0], b[j, 1] - a[i, 1], b[j, 2] - a[i, 2]


@kernel
def row(a: Array, i: int) -> tuple[float, float, float]:
    return a[i, 0], a[i, 1], a[i, 2]


@kernel
def dot(u: tuple, v: tuple) -> float:
    return u[0] * v[0] + u[1] * v[1] + u[2] * v[2]


@kernel
def cross(u: tuple, v: tuple) -> tuple[float, float, float]:
    return (
        u[1] * v[2] - u[2] * v[1],
        u[2] * v[0] - u[0] * v[2],
        u[0] * v[1] - u[1] * v[0],
    )


@kernel
def length(u: tuple) -> float | f32:
    """A vector's length, which is never 0."""
    return math.sqrt(dot(u, u)) + f32(1e-12)


@kernel
def face_cross(pos: Array, face: Array, f: int) -> tuple[float, float, float]:
    """The normal of face ``f``, as long as twice its area."""
    a = face[0, f]
    return cross(offset(pos, a, pos, face[1, f]), offset(pos, a, pos, face[2, f]))
