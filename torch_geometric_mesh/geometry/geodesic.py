from collections.abc import Callable, Sequence

import numpy as np
import scipy.sparse as sp
from scipy.sparse.csgraph import dijkstra
from torch import Tensor

from ..utils.arrays import Array, index_array, like
from ..utils.kernel import kernel, spans, thread_map
from ._factor import Factor
from .surface import Surface

_COLUMNS = 32  # The number of sources that are solved together.
# Heat falls as exp(-distance / sqrt(t)), and its square must stay within float64.
_MAX_DECAY = 150


def geodesic_distance(
    pos: Tensor | Array, face: Tensor | Array, sources: Tensor | Array | Sequence[int]
) -> Tensor:
    r"""Distances along the surface, by the heat method of Crane et al.

    Heat flows from each source for :math:`t = h^2`, with :math:`h` the component's
    mean edge length; the distance is the function whose gradient best fits the
    unit direction of that flow. On a component so long that the heat would
    underflow, :math:`t` is raised. Distances are in the unit of ``pos``, usually
    within 2% beyond a few edges from the source, and infinite between components
    and at unused vertices. Vertices at one position count as one.

    Shapes:
        pos ``[V, 3]``, face ``[3, F]``, sources ``[S]`` -> ``[S, V]``, float64 if
        ``pos`` is and else float32
    """
    surface = Surface(pos, face)
    given = index_array(sources, len(pos), 'sources').reshape(-1)
    dtype = np.float64 if pos.dtype.itemsize == 8 else np.float32
    out = np.empty((len(given), len(pos)), dtype)
    used = surface.index[given] >= 0
    rows = np.flatnonzero(used)
    out[~used] = np.inf
    out[~used, given[~used]] = 0

    def store(start: int, distance: Array) -> None:
        _transpose(
            distance, surface.index, rows[start : start + distance.shape[1]], out
        )

    if len(rows):
        HeatMethod(surface).run(surface.index[given[rows]], store)
    return like(out, pos)


class HeatMethod:
    """The two factored systems of the heat method on one surface."""

    def __init__(self, surface: Surface) -> None:
        self.surface = surface
        stiffness, mass = surface.operators
        inertia = np.where(mass > 0, mass, 1) / _times(surface)[surface.component]

        # The fit uses the same gradient as the flow, so a linear field is exact.
        self.gradient, self.root_area = _gradients(surface.length)
        weight = np.einsum('fid,fjd->fij', self.gradient, self.gradient)
        corner = surface.face.T
        where = corner.repeat(3, axis=1).ravel(), np.tile(corner, 3).ravel()
        pinned = np.zeros(len(surface))
        pinned[surface.ptr[:-1]] = 1
        energy = sp.csc_array((weight.ravel(), where), shape=stiffness.shape)
        systems = stiffness + sp.diags_array(inertia), energy + sp.diags_array(pinned)
        self.heat, self.poisson = thread_map(Factor, systems)

    def run(self, sources: Array, take: Callable[[int, Array], None]) -> None:
        """Calls ``take(start, distance [U, B])`` for a few sources at a time, from
        several threads, so that all distances need never be in memory."""
        thread_map(
            lambda span: take(span[0], self._distance(sources[slice(*span)])),
            spans(len(sources), _COLUMNS),
        )

    def _distance(self, sources: Array) -> Array:
        surface, columns = self.surface, np.arange(len(sources))
        heat = np.zeros((len(surface), len(sources)))
        heat[sources, columns] = 1
        flow = _divergence(
            self.heat.solve(heat), surface.face, self.gradient, self.root_area
        )
        potential = self.poisson.solve(flow)
        zero, home = potential[sources, columns], surface.component[sources]
        _finish(potential, zero, home, surface.component, surface.unit)
        return potential


def _times(surface: Surface) -> Array:
    """Returns the diffusion time of each component."""
    first, count = surface.ptr[:-1], len(surface.ptr) - 1
    owner = surface.component[surface.face[0]]
    total = np.bincount(owner, surface.length.mean(0), count)
    edge = total / np.maximum(np.bincount(owner, minlength=count), 1)
    # Twice the distance from any one vertex bounds a component's diameter.
    reach = dijkstra(surface.graph(), False, first, min_only=True)
    root = np.maximum(edge, np.maximum.reduceat(reach, first) / _MAX_DECAY)
    return np.where(root > 0, root, 1) ** 2


def _gradients(length: Array) -> tuple[Array, Array]:
    """Returns the gradients of the corners' hat functions in each face's own plane,
    times the square root of its area, ``[F, 3, 2]``; and those square roots,
    ``[F]``."""
    # Lengthening the sides of a flat triangle gives it an area.
    perimeter = length.sum(0)
    slack = perimeter - 2 * length.max(0, initial=0)
    a, b, c = length + np.maximum(1e-6 * perimeter - slack, 0)
    area = np.sqrt((a + b + c) * (a + b - c) * (a - b + c) * (b + c - a)) / 4
    x, y = (a * a + c * c - b * b) / (2 * a), 2 * area / a  # The third corner.
    turned = np.stack([-y, x - a, y, -x, 0 * a, a], 1) / (2 * np.sqrt(area))[:, None]
    return turned.reshape(-1, 3, 2), np.sqrt(area)


@kernel
def _divergence(heat: Array, face: Array, gradient: Array, root_area: Array) -> Array:
    width = heat.shape[1]
    out, along = np.zeros_like(heat), np.empty((2, width))
    for f in range(face.shape[1]):
        i, j, k = np.uint64(face[0, f]), np.uint64(face[1, f]), np.uint64(face[2, f])
        jx, jy, ky = gradient[f, 1, 0], gradient[f, 1, 1], gradient[f, 2, 1]
        root = root_area[f]
        for c in range(width):
            x = jx * (heat[j, c] - heat[i, c])
            y = jy * (heat[j, c] - heat[i, c]) + ky * (heat[k, c] - heat[i, c])
            scale = -root / np.sqrt(x * x + y * y + 1e-300)
            along[0, c], along[1, c] = x * scale, y * scale
        for corner in range(3):
            v = np.uint64(face[corner, f])
            x, y = gradient[f, corner, 0], gradient[f, corner, 1]
            for c in range(width):
                out[v, c] += x * along[0, c] + y * along[1, c]
    return out


@kernel
def _finish(
    values: Array, zero: Array, home: Array, component: Array, unit: float
) -> None:
    for v in range(len(values)):
        for c in range(len(zero)):
            distance = max(values[v, c] - zero[c], 0.0) * unit
            values[v, c] = distance if component[v] == home[c] else np.inf


@kernel
def _transpose(distance: Array, index: Array, rows: Array, out: Array) -> None:
    for start in range(0, len(index), 64):
        for c in range(len(rows)):
            for v in range(start, min(start + 64, len(index))):
                out[rows[c], v] = distance[index[v], c] if index[v] >= 0 else np.inf
