"""Mesh simplification, with a map from each old face to a new one."""

from typing import NamedTuple

import numpy as np
from torch import Tensor

from ..utils.arrays import Array, like, mesh_arrays
from ..utils.kernel import kernel, spans, thread_map
from ._collapse import Work, add_quadrics, collapse_pass, estimate_costs, vertex_fans
from ._vectors import cross, dot, offset
from .adjacency import edge_fans
from .weld import used_bounds

_SHARE_A_PASS = 0.4  # One pass removes at most about this share of the faces.
_MAX_PASSES = 200


class Simplified(NamedTuple):
    """The ``N`` faces that :func:`simplify` leaves of ``F``.

    Attributes:
        face: Their corners, as indices into the old ``pos``, ``[3, N]``.
        source: For each old face, the nearest new one along the surface, ``[F]``.
        ancestor: For each new face, the old one that was stretched into it, ``[N]``.
    """

    face: Tensor
    source: Tensor
    ancestor: Tensor


def simplify(
    pos: Tensor | Array,
    face: Tensor | Array,
    num_faces: int = 1,
    tolerance: float = np.inf,
    evenness: float = 0.0,
) -> Simplified:
    """Simplifies a mesh by half-edge collapses, in order of their quadric error.

    It stops at ``num_faces``, or earlier if every further collapse would exceed the
    tolerance, fold a face over or change the topology. The vertices that remain do not
    move, so a subdivided mesh returns to its original. Borders and non-manifold edges
    keep their shape. Faces that repeat a vertex are dropped.

    Args:
        pos: ``[V, 3]``.
        face: Welded faces, ``[3, F]``, wound either way.
        num_faces: How many faces to keep.
        tolerance: How far a vertex may move off the planes of its faces, in the unit of
            ``pos``. It limits the distance from each current face's plane, and the
            root-mean-square distance from the original faces' planes.
        evenness: The cost of a move along the surface, relative to a move off it. At 0
            a flat region ends as a few large faces; at 1 all faces are about equally
            large.
    """
    points, faces = mesh_arrays(pos, face)
    is_proper = (faces != np.roll(faces, 1, 0)).all(0)
    alive = np.flatnonzero(is_proper)
    if not len(alive):
        same = like(np.arange(faces.shape[1]), face)
        return Simplified(like(faces, face), same, same)
    points, size = points - used_bounds(points, faces).mean(0), len(points)
    work = Work(
        points,
        faces.T.astype(np.int32, order='C'),
        _beside(faces, is_proper, size),
        np.zeros((size, 11)),
        np.zeros(size, bool),
        np.full(size, -1.0),
    )
    side, ptr = edge_fans(faces * is_proper)
    add_quadrics(
        work, alive, side[np.repeat(np.diff(ptr) != 2, np.diff(ptr))], evenness
    )

    for _ in range(_MAX_PASSES):
        if (excess := len(alive) - num_faces) <= 0:
            break
        fans = vertex_fans(work.corners, alive, size)
        estimate_costs(work, *fans)
        free = np.flatnonzero(work.cost < np.inf)
        free = free[work.cost[free] <= tolerance**2 * work.quadric[free, 10]]
        if not len(free):
            break
        count = int(min(max(_SHARE_A_PASS * len(alive) / 2, 1), excess / 2 + 8))
        order = free[work.cost[free].argsort()[:count]]
        collapse_pass(work, *fans, order, excess, float(tolerance))
        alive = alive[work.heir[alive] < 0]

    source = np.where(work.heir < 0, np.arange(len(work.heir)), work.heir)
    _follow_heirs(source)
    fans = vertex_fans(work.corners, alive, size)
    thread_map(
        lambda span: _walk_to_nearest(
            points, faces, work.corners, *fans, source, *span
        ),
        spans(len(source)),
    )
    number = np.cumsum(work.heir < 0) - 1
    kept = work.corners[alive].T.astype(np.int64, order='C')
    return Simplified(*(like(a, face) for a in (kept, number[source], alive)))


def _beside(faces: Array, is_proper: Array, size: int) -> Array:
    """Returns the first ``heir`` of each face: -1 for a proper face, and for one that
    repeats a vertex a proper face, if possible at its first corner."""
    at_vertex = np.full(size, is_proper.argmax())
    if not is_proper.all():
        at_vertex[faces[:, is_proper]] = np.flatnonzero(is_proper)
    return np.where(is_proper, -1, at_vertex[faces[0]])


@kernel
def _follow_heirs(heir: Array) -> None:
    """Follows each face's chain of heirs to its end, a remaining face, in place."""
    for f in range(len(heir)):
        last = f
        while heir[last] != last:
            heir[last] = heir[heir[last]]
            last = heir[last]
        heir[f] = last


@kernel
def _walk_to_nearest(
    pos: Array,
    face: Array,
    corners: Array,
    ptr: Array,
    fan: Array,
    source: Array,
    start: int,
    end: int,
) -> None:
    """Moves each face's ``source`` on to faces that touch it while they are nearer to
    the face's centroid. So it cannot jump to the other side of a thin part."""
    point = np.empty((1, 3))
    for f in range(start, end):
        for k in range(3):
            point[0, k] = (
                pos[face[0, f], k] + pos[face[1, f], k] + pos[face[2, f], k]
            ) / 3
        here, best = -1, source[f]
        least, is_under = _gap(pos, corners, best, point)
        while best != here and not is_under:
            here = best
            for k in range(3):
                for i in range(ptr[corners[here, k]], ptr[corners[here, k] + 1]):
                    gap, under = _gap(pos, corners, fan[i], point)
                    if gap < least:
                        least, best, is_under = gap, fan[i], under
                if is_under:
                    break
        source[f] = best


@kernel
def _gap(pos: Array, corners: Array, f: int, point: Array) -> tuple[float, bool]:
    """The squared distance of a point ``[1, 3]`` from a face, and whether it lies so
    closely over the face that no other need be tried."""
    a, b, c = corners[f, 0], corners[f, 1], corners[f, 2]
    normal = cross(offset(pos, a, pos, b), offset(pos, a, pos, c))
    size, least = dot(normal, normal), np.inf
    for start, end in ((a, b), (b, c), (c, a)):
        side, way = offset(pos, start, pos, end), offset(pos, start, point, 0)
        if dot(cross(side, way), normal) <= 0:
            along, span = dot(side, way), dot(side, side) + 1e-200
            t = min(max(along / span, 0.0), 1.0)
            least = min(least, dot(way, way) - 2 * t * along + t * t * span)
    if least < np.inf:
        return least, False
    height = dot(normal, offset(pos, a, point, 0)) ** 2 / size
    return height, height**2 < 1e-6 * size
