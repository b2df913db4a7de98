"""Triangulates a file's polygons, without torch."""

import hashlib
from typing import Any, NamedTuple

import numpy as np

from ..geometry.triangulate import triangulate
from ..utils.arrays import Array
from .polygons import Polygons


class Triangles(NamedTuple):
    """The ``F`` triangles of some polygons, in their order.

    Attributes:
        face: Each triangle's vertices, ``[3, F]``.
        polygon: The face of the file that it came from, ``[F]``.
        corner: Which corners of that face it joins, ``[F, 3]``.
        uv: Texture coordinates in float32, or else 0, ``[F, 3, 2]``.
        texture_id: Its index into ``texture_paths``, or -1, ``[F]``.
    """

    face: Array
    polygon: Array
    corner: Array
    uv: Array
    texture_id: Array


def to_triangles(polygons: Polygons) -> Triangles:
    """Triangulates the polygons that :func:`read_polygons` returns."""
    polygon, corner = triangulate(polygons.pos, polygons.index, polygons.size)
    count = len(polygon)
    slot: Any = slice(None)  # Triangles need no gathering.
    if count > len(polygons.size):
        slot = polygons.start[polygon, None] + corner
    face = np.ascontiguousarray(polygons.index[slot].reshape(-1, 3).T, np.int64)
    uv, texture_id = np.zeros((count, 3, 2), np.float32), np.full(count, -1)
    if polygons.uv is not None:
        with np.errstate(over='ignore'):
            uv = polygons.uv[slot].astype(np.float32).reshape(-1, 3, 2)
        if not np.isfinite(uv).all():
            raise ValueError('a UV is NaN, infinite or not a number')
    if polygons.texture_id is not None:
        texture_id = polygons.texture_id[polygon]
    return Triangles(face, polygon, corner, uv, texture_id)


def triangle_digest(pos: Array, face: Array) -> str:
    """Returns a digest of the triangles' corners, rounded to float32. It does not
    depend on the file's name, format or labels."""
    points = pos.astype('<f4') + np.float32(0)  # No -0.
    return hashlib.sha256(points.take(face, 0).tobytes()).hexdigest()[:16]
