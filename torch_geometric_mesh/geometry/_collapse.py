"""Half-edge collapses in order of Garland and Heckbert's quadric error."""

import math
from typing import NamedTuple

import numpy as np

from ..utils.arrays import Array
from ..utils.kernel import kernel
from ._vectors import cross, dot, offset, row

_MAX_VALENCE = 64  # A larger fan is left alone, or its cost would be quadratic.
_MIN_COSINE = 0.3  # The cosine of the largest turn of a face's normal in one collapse.
_SLIVER = 0.05  # A face is a sliver if its height is below about this times its length.


class Work(NamedTuple):
    """A mesh that is being simplified.

    Attributes:
        pos: The vertices, centred on the origin, ``[V, 3]``.
        corners: Each face's current vertices, ``[F, 3]``.
        heir: For a removed face, a face that was next to it; -1 for the others.
        quadric: For each vertex, the coefficients of xx, yy, zz, xy, yz, zx, x, y, z
            and 1 in its error, and then the area of its faces: ``[V, 11]``.
        on_rim: Whether a vertex lies on a boundary or non-manifold edge.
        cost: A lower bound on the error of removing each vertex; -1 if unknown.
    """

    pos: Array
    corners: Array
    heir: Array
    quadric: Array
    on_rim: Array
    cost: Array


@kernel
def vertex_fans(corners: Array, faces: Array, size: int) -> tuple[Array, Array]:
    """Lists which of ``faces`` meet at each of ``size`` vertices. Returns ``ptr`` and
    ``fan``: vertex ``v`` has the faces ``fan[ptr[v]:ptr[v + 1]]``."""
    ptr, fan = np.zeros(size + 2, np.int32), np.empty(3 * len(faces), np.int32)
    for f in faces:
        for k in range(3):
            ptr[corners[f, k] + 2] += 1
    for v in range(size + 1):
        ptr[v + 1] += ptr[v]
    for f in faces:
        for k in range(3):
            fan[ptr[corners[f, k] + 1]] = f
            ptr[corners[f, k] + 1] += 1
    return ptr[:-1], fan


@kernel
def add_quadrics(work: Work, faces: Array, rim: Array, evenness: float) -> None:
    """Adds the planes of ``faces`` to their vertices' quadrics. Each side in ``rim``
    adds a plane perpendicular to its face, which keeps the boundary in place."""
    pos, corners, _, quadric, on_rim, _ = work
    for f in faces:
        normal = _normal(pos, corners[f, 0], corners[f, 1], corners[f, 2])
        area = math.sqrt(dot(normal, normal)) / 2
        for k in range(3):
            _add_plane(quadric, pos, corners[f, k], normal, area)
            quadric[corners[f, k], 10] += area
    for side in rim:
        f, k = divmod(side, 3)
        a, b = corners[f, k], corners[f, (k + 1) % 3]
        along = offset(pos, a, pos, b)
        across = cross(along, _normal(pos, a, b, corners[f, (k + 2) % 3]))
        for v in (a, b):
            _add_plane(quadric, pos, v, across, dot(along, along))
            on_rim[v] = True
    for v in range(len(pos)):
        for axis in ((1.0, 0.0, 0.0), (0.0, 1.0, 0.0), (0.0, 0.0, 1.0)):
            _add_plane(quadric, pos, v, axis, evenness * quadric[v, 10])


@kernel
def estimate_costs(work: Work, ptr: Array, fan: Array) -> None:
    pos, corners, _, quadric, on_rim, cost = work
    for u in range(len(pos)):
        if cost[u] < 0:
            best = np.inf
            for i in range(ptr[u], ptr[u + 1]):
                for k in range(3):
                    v = corners[fan[i], k]
                    if v != u and on_rim[v] >= on_rim[u]:
                        best = min(best, _error(quadric, pos, u, v))
            cost[u] = best


@kernel
def collapse_pass(
    work: Work, ptr: Array, fan: Array, order: Array, excess: int, tolerance: float
) -> None:
    """Moves the vertices in ``order`` onto neighbours until ``excess`` faces are gone.

    No collapse may cost more than the estimate for the last vertex in ``order``. The
    target of a collapse waits for the next pass, since its fan is out of date.
    """
    pos, corners, heir, quadric, on_rim, cost = work
    limit = cost[order[-1]]
    waits, crowded = np.empty(len(pos), np.bool_), np.empty(len(pos), np.bool_)
    mark = np.empty(len(pos), np.int8)
    for u in range(len(pos)):
        waits[u] = crowded[u] = ptr[u + 1] - ptr[u] > _MAX_VALENCE
        mark[u] = 0
    ring, errors = np.empty(2 * _MAX_VALENCE, np.int64), np.empty(2 * _MAX_VALENCE)
    for u in order:
        if crowded[u]:
            cost[u] = np.inf
        if waits[u] or excess <= 0:
            continue
        size = 0
        for i in range(ptr[u], ptr[u + 1]):
            for k in range(3 * (heir[fan[i]] < 0)):
                v = corners[fan[i], k]
                if v != u and not mark[v]:
                    barred = crowded[v] or on_rim[u] > on_rim[v]
                    errors[size] = np.inf if barred else _error(quadric, pos, u, v)
                    mark[v], ring[size] = 1, v
                    size += 1
        cost[u] = np.inf
        for _ in range(size):
            best = 0
            for i in range(size):
                best = i if errors[i] < errors[best] else best
            v, error = ring[best], errors[best]
            if error == np.inf or error > tolerance**2 * quadric[u, 10]:
                break
            if error > limit or waits[v]:
                cost[u] = error
                break
            if _keeps_form(pos, corners, heir, ptr, fan, u, v, tolerance):
                survivor = _survivor(corners, heir, ptr, fan, mark, u, v, on_rim)
                if survivor >= 0:
                    excess -= _collapse(corners, heir, ptr, fan, u, v, survivor)
                    for k in range(11):
                        quadric[v, k] += quadric[u, k]
                    for i in range(size):
                        cost[ring[i]] = -1
                    waits[v] = True
                    break
            errors[best] = np.inf
        for i in range(size):
            mark[ring[i]] = 0


@kernel
def _normal(pos: Array, a: int, b: int, c: int) -> tuple[float, float, float]:
    return cross(offset(pos, a, pos, b), offset(pos, a, pos, c))


@kernel
def _add_plane(quadric: Array, pos: Array, v: int, n: tuple, weight: float) -> None:
    weight /= dot(n, n) + 1e-200
    d = -dot(n, row(pos, v))
    for k in range(3):
        quadric[v, k] += weight * n[k] * n[k]
        quadric[v, 3 + k] += 2 * weight * n[k] * n[(k + 1) % 3]
        quadric[v, 6 + k] += 2 * weight * n[k] * d
    quadric[v, 9] += weight * d * d


@kernel
def _error(q: Array, pos: Array, u: int, v: int) -> float:
    x, y, z = row(pos, v)
    return abs(
        x * (q[u, 0] * x + q[u, 3] * y + q[u, 6])
        + y * (q[u, 1] * y + q[u, 4] * z + q[u, 7])
        + z * (q[u, 2] * z + q[u, 5] * x + q[u, 8])
        + q[u, 9]
    )


@kernel
def _others(corners: Array, f: int, v: int) -> tuple[int, int]:
    """The two corners of a face that follow ``v``."""
    a, b, c = row(corners, f)
    return (b, c) if a == v else (c, a) if b == v else (a, b)


@kernel
def _keeps_form(
    pos: Array,
    corners: Array,
    heir: Array,
    ptr: Array,
    fan: Array,
    u: int,
    v: int,
    tolerance: float,
) -> bool:
    """Whether moving ``u`` onto ``v`` lets no face fold over, become a sliver or leave
    its plane by more than ``tolerance``."""
    for i in range(ptr[u], ptr[u + 1]):
        a, b = _others(corners, fan[i], u)
        if heir[fan[i]] >= 0 or v in (a, b):
            continue
        base = offset(pos, a, pos, b)
        before, after = offset(pos, a, pos, u), offset(pos, a, pos, v)
        old, new = cross(base, before), cross(base, after)
        old2, new2, turn = dot(old, old), dot(new, new), dot(old, new)
        # The squared ratio of the face's height to its length, before and after.
        was = old2 / (dot(base, base) + dot(before, before) + 1e-100) ** 2
        will = new2 / (dot(base, base) + dot(after, after) + 1e-100) ** 2
        if was > 1e-12 and (
            turn * abs(turn) < _MIN_COSINE**2 * old2 * new2
            or will < min(_SLIVER**2, was / 25)
            or dot(old, after) ** 2 > tolerance**2 * old2
        ):
            return False
    return True


@kernel
def _survivor(
    corners: Array,
    heir: Array,
    ptr: Array,
    fan: Array,
    mark: Array,
    u: int,
    v: int,
    on_rim: Array,
) -> int:
    """Returns a face that remains after the collapse of ``u`` onto ``v``, or -1 if the
    topology would change. The link condition must hold: the only common neighbours of
    the two are the vertices opposite their edge. ``mark`` is 1 at ``u``'s
    neighbours."""
    shared, common, others, survivor = 0, 0, 0, -1
    for end in (v, u):
        for i in range(ptr[end], ptr[end + 1]):
            if heir[fan[i]] < 0:
                a, b = _others(corners, fan[i], end)
                if a in (u, v) or b in (u, v):
                    shared += end == v
                else:
                    others, survivor = others + 1, fan[i]
                for w in (a, b):
                    if end == v and mark[w] == 1:
                        common, mark[w] = common + 1, 2
    for i in range(ptr[v], ptr[v + 1]):
        for w in _others(corners, fan[i], v):
            mark[w] = min(mark[w], 1)
    # On a closed surface, only a tetrahedron has just two other faces there.
    pinches = shared == 2 and (on_rim[u] or (others == 2 and not on_rim[v]))
    return survivor if common == shared and not pinches else -1


@kernel
def _collapse(
    corners: Array, heir: Array, ptr: Array, fan: Array, u: int, v: int, survivor: int
) -> int:
    gone = 0
    for i in range(ptr[u], ptr[u + 1]):
        f = fan[i]
        if heir[f] < 0 and v in _others(corners, f, u):
            heir[f] = survivor
            gone += 1
        elif heir[f] < 0:
            for k in range(3):
                corners[f, k] = v if corners[f, k] == u else corners[f, k]
    return gone
