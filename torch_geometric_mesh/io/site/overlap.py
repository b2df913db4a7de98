"""Finds surface that is there twice: within a tile, or in two tiles."""

import numpy as np

from ...geometry.faces import face_normals
from ...geometry.nearest import Nearest
from ...geometry.pieces import first_equal_faces
from ...geometry.weld import first_equal_points, used_bounds
from ...utils.arrays import Array
from .surface import Surface

_EXACT = 0.01  # What counts as no distance, as a share of the tolerance.
_OVERLAP = 0.2  # Where tiles overlap, this share of the faces near the other lie on it.
_COPIES = 0.9  # If this share of those are copies, the tiles were cut from one mesh.


def repeated_faces(surface: Surface) -> Array:
    """The faces that repeat an earlier one's corners, in any order."""
    first = first_equal_faces(first_equal_points(surface.pos)[surface.face])
    return np.flatnonzero(first != np.arange(len(first)))


def covered_faces(surface: Surface, other: Surface, tolerance: float) -> Array:
    """The faces of ``surface`` that lie on ``other``.

    Such a face has its centroid over a face of the other, not beside one as at a seam.
    It is within ``tolerance`` of that face, and looks the same way.
    """
    pad = np.array([[-tolerance], [tolerance]])
    faces = surface.reaching(used_bounds(other.pos, other.face) + pad)
    own = surface.face[:, faces]
    theirs = other.face[:, other.reaching(used_bounds(surface.pos, own) + pad)]
    if own.size == 0 or theirs.size == 0:
        return faces[:0]
    points, normal = surface.pos[own].mean(0), face_normals(surface.pos, own)
    found, distance = _nearest(other.pos, theirs)(points, normal, tolerance)
    near = found >= 0
    theirs, distance = theirs[:, found[near]], distance[near]
    facing = face_normals(other.pos, theirs)
    height = np.abs(np.vecdot(points[near] - other.pos[theirs[0]], facing))
    is_over = distance < 1.1 * height + _EXACT * tolerance
    along = np.vecdot(normal[near], facing)
    is_exact = distance < _EXACT * tolerance
    is_covered = is_over & ((along > 0.5) | (is_exact & (along < -0.5)))
    is_copy = np.isclose(points[near], other.pos[theirs].mean(0), 0, 1e-6).all(1)
    is_copy &= is_covered
    only_meet = is_covered.sum() < _OVERLAP * len(is_covered)
    if only_meet or is_copy.sum() > _COPIES * is_covered.sum():
        is_covered = is_copy  # The others lie over another layer of the surface.
    return faces[near][is_covered]


def lies_near(points: Array, other: Surface, tolerance: float) -> Array:
    """Whether each of the points ``[N, 3]`` is within ``tolerance`` of a surface."""
    if len(points) == 0:
        return np.zeros(0, bool)
    box = np.array([points.min(0) - tolerance, points.max(0) + tolerance])
    near = _nearest(other.pos, other.face[:, other.reaching(box)])
    return near(points, reach=tolerance)[0] >= 0


def _nearest(pos: Array, face: Array) -> Nearest:
    """A tree over some faces, whose cost does not depend on the other vertices."""
    if face.size > len(pos):
        return Nearest(pos, face)
    return Nearest(pos[face.ravel()], np.arange(face.size).reshape(face.shape))
