import math
from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np
from torch import Tensor

from ..utils.arrays import Array, like
from ._lanczos import lowest_eigenpairs
from .surface import Surface


def _spectra(
    surface: Surface, count: int
) -> Iterator[tuple[slice, float, Array, Array]]:
    """Each component's vertices and area, and its eigenpairs at unit area."""
    if count < 1:
        raise ValueError(f'the number of eigenpairs must be positive, got {count}')
    stiffness, mass = surface.operators
    for start, end in pairwise(surface.ptr.tolist()):
        part = slice(start, end)
        if (area := mass[part].sum()) > 0:
            pairs = lowest_eigenpairs(stiffness[part, part], mass[part] / area, count)
            yield part, area * surface.unit**2, *pairs


def laplacian_eigenpairs(
    pos: Tensor | Array, face: Tensor | Array, num_eigenpairs: int = 128
) -> tuple[Tensor, Tensor]:
    r"""The lowest solutions of :math:`L \phi = \lambda M \phi` for :func:`laplacian`.

    Values ascend, are in one over the squared unit of ``pos``, and are good to about
    1e-4 of their size. Vectors have :math:`\phi^\top M \phi = 1` and an arbitrary
    sign. Each component has an eigenvalue 0; a small mesh gives fewer pairs.

    Shapes:
        pos ``[V, 3]``, face ``[3, F]`` -> ``[K]``, ``[V, K]``, both float64
    """
    surface = Surface(pos, face)
    spectra = list(_spectra(surface, num_eigenpairs))
    found = sorted(
        (value / area, number, column)
        for number, (_, area, values, _) in enumerate(spectra)
        for column, value in enumerate(values)
    )[:num_eigenpairs]
    out = np.zeros((len(surface), len(found)))
    for i, (_, number, column) in enumerate(found):
        part, area, _, vectors = spectra[number]
        out[part, i] = vectors[:, column] / math.sqrt(area)
    values = np.array([value for value, _, _ in found])
    return like(values, pos), like(surface.to_given(out), pos)


def component_eigenvectors(
    pos: Tensor | Array, face: Tensor | Array, count: int
) -> Tensor:
    """Returns the lowest non-constant eigenvectors of the Laplacian of each connected
    component, with the component scaled to unit area.

    A component that has fewer than ``count`` is filled up with zeros.

    Shapes:
        pos ``[V, 3]``, face ``[3, F]`` -> ``[V, count]`` float64
    """
    surface = Surface(pos, face)
    out = np.zeros((len(surface), count))
    for part, _, values, vectors in _spectra(surface, count + 1):
        out[part, : len(values) - 1] = vectors[:, 1:]
    return like(surface.to_given(out), pos)


def heat_kernel_signature(
    pos: Tensor | Array,
    face: Tensor | Array,
    num_eigenpairs: int = 128,
    num_scales: int = 16,
    times: Sequence[float] | None = None,
    normalize: bool = True,
) -> Tensor:
    r"""The heat kernel signature: how much of the heat put at a vertex is still there,
    after each of several times.

    .. math::
        \mathrm{HKS}(x, t) = \sum_i e^{-\lambda_i t} \phi_i(x)^2

    Each connected component is solved on its own. A vertex that belongs to no face with
    an area gets 1 with ``normalize``, and 0 without.

    Args:
        pos: ``[V, 3]``.
        face: ``[3, F]``.
        num_eigenpairs: The number of terms in the sum, for each component.
        num_scales: The number of default times. As fractions of the component's
            area, they rise geometrically from where the last term has decayed to
            1e-4 (by Weyl's law) up to 1/2.
        times: Times of your own, in the squared unit of ``pos``, or as fractions of
            the component's area with ``normalize``.
        normalize: Whether each component is first scaled to unit area. Values then
            do not depend on the unit, and fall towards 1 with time.

    Returns:
        ``[V, T]`` float64.
    """
    if times is None:
        shortest = math.log(1e4) / (4 * math.pi * max(num_eigenpairs, 4))
        steps = np.geomspace(shortest, 0.5, num_scales)
    else:
        steps = np.asarray(times, np.float64)
    if (
        steps.ndim != 1
        or len(steps) == 0
        or not (np.isfinite(steps) & (steps >= 0)).all()
    ):
        raise ValueError(f"'times' must be one or more numbers >= 0, got {times}")
    surface = Surface(pos, face)
    out = np.full((len(surface), len(steps)), float(normalize))
    for part, area, values, vectors in _spectra(surface, num_eigenpairs):
        relative = steps if normalize or times is None else steps / area
        decay = np.exp(-np.outer(values, relative)).astype(vectors.dtype)
        # Through torch, whose threads would otherwise compete with NumPy's.
        out[part] = (like(vectors, out).square_() @ like(decay, out)).double().numpy()
        if not normalize:
            out[part] /= area
    return like(surface.to_given(out, float(normalize)), pos)
