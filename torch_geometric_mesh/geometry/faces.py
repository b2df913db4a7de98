"""Quantities of single faces and of their neighbours."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

import numpy as np

from ..utils.arrays import Array, face_array, like, mesh_arrays, to_array
from ..utils.kernel import kernel, spans, thread_map
from ._vectors import face_cross
from .adjacency import side_neighbors

if TYPE_CHECKING:
    from torch import Tensor


def face_centroids(pos: Tensor, face: Tensor) -> Tensor:
    """The mean of each face's corners.

    Shapes:
        pos ``[V, C]``, face ``[3, F]`` -> ``[F, C]``
    """
    a, b, c = (pos.index_select(0, corner) for corner in face)
    return (a + b + c) / 3


def face_areas_normals(pos: Tensor, face: Tensor) -> tuple[Tensor, Tensor]:
    r"""Areas :math:`|n| / 2` and normals :math:`n / |n|`, where
    :math:`n = (b - a) \times (c - a)`.

    Areas are in the squared unit of ``pos``. A face without area has normal 0.

    Shapes:
        pos ``[V, 3]``, face ``[3, F]`` -> ``[F]``, ``[F, 3]``
    """
    area, normal = areas_normals(*mesh_arrays(pos, face))
    return like(area, pos).to(pos.dtype), like(normal, pos).to(pos.dtype)


def neighbor_angles(normal: Tensor, face: Tensor) -> Tensor:
    r"""The angle between a face's normal and its neighbour's across each side.

    Angles are in radians, from 0 (flat) to :math:`\pi`. Column ``k`` is the side
    from corner ``k`` to the next. Several neighbours give the mean angle of up to 16
    and none gives 0. A face without area is nobody's neighbour.

    Shapes:
        normal ``[F, 3]``, face ``[3, F]`` -> ``[F, 3]``
    """
    faces, normals = face_array(face), to_array(normal, np.float32)
    if normals.shape != (faces.shape[1], 3):
        raise ValueError(
            f"'normal' must have shape [{faces.shape[1]}, 3], got {list(normal.shape)}"
        )
    start, other = side_neighbors(faces)
    out = np.zeros(faces.size, np.float32)
    thread_map(
        lambda span: _mean_angles(normals, start, other, *span, out), spans(faces.size)
    )
    return like(out.reshape(-1, 3), normal).to(normal.dtype)


def majority(votes: Tensor) -> Tensor:
    """The value that two of three votes share, or else the first.

    Shapes:
        votes ``[3, F]`` -> ``[F]``
    """
    return votes[1].where(votes[1] == votes[2], votes[0])


def face_crosses(pos: Array, face: Array) -> Array:
    """The faces' normals, as long as twice their areas, ``[3, F]``. It is slower than
    :func:`areas_normals`, and spares a command the wait for numba."""
    out = np.empty(face.shape)
    columns = np.ascontiguousarray(pos.T)
    for start, end in spans(face.shape[1], 1 << 13):
        a, b, c = (columns.take(corner[start:end], 1) for corner in face)
        b -= a
        c -= a
        for k in range(3):
            out[k, start:end] = b[k - 2] * c[k - 1] - b[k - 1] * c[k - 2]
    return out


def face_areas(pos: Array, face: Array) -> Array:
    """The areas ``[F]`` by :func:`face_crosses`."""
    return np.linalg.norm(face_crosses(pos, face), axis=0) / 2


@kernel
def areas_normals(pos: Array, face: Array) -> tuple[Array, Array]:
    """:func:`face_areas_normals` on arrays that are already checked."""
    area = np.empty(face.shape[1])
    normal = np.zeros((face.shape[1], 3))
    for f in range(face.shape[1]):
        x, y, z = face_cross(pos, face, f)
        length = math.sqrt(x * x + y * y + z * z)
        area[f] = length / 2
        if length > 0:
            normal[f, 0], normal[f, 1] = x / length, y / length
            normal[f, 2] = z / length
    return area, normal


@kernel
def _mean_angles(
    normal: Array, start: Array, other: Array, begin: int, end: int, out: Array
) -> None:
    for side in range(begin, end):
        f = side // 3
        total, count = 0.0, 0
        for e in range(start[side], start[side + 1]):
            g = other[e]
            if f == g:
                continue
            apart, along = 0.0, 0.0
            for axis in range(3):
                apart += (normal[f, axis] - normal[g, axis]) ** 2
                along += (normal[f, axis] + normal[g, axis]) ** 2
            if apart + along > 3:  # 4 for two unit vectors, at most 2 otherwise.
                # Unlike acos of the dot product, this is exact near 0 and pi.
                total += 2 * math.atan(math.sqrt(apart / along))
                count += 1
        out[side] = total / max(count, 1)
