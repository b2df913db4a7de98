import numpy as np
import scipy.sparse as sp
from torch import Tensor

from ..utils.arrays import Array
from .surface import Surface


def laplacian(pos: Tensor | Array, face: Tensor | Array) -> tuple[sp.csr_array, Array]:
    r"""The Laplacian :math:`L` and lumped mass :math:`M` of any triangle mesh.

    This is the operator of Sharp and Crane, "A Laplacian for Nonmanifold Triangle
    Meshes": the cotangent Laplacian of an intrinsic Delaunay triangulation. It is
    symmetric and positive semi-definite, and :math:`M^{-1} L \approx -\Delta`.
    Masses are in the squared unit of ``pos``. Vertices at one position are merged into
    the first of them; the others, and unused vertices, have empty rows and no mass.

    Shapes:
        pos ``[V, 3]``, face ``[3, F]`` -> SciPy sparse ``[V, V]``, NumPy ``[V]``
    """
    surface = Surface(pos, face)
    stiffness, mass = surface.operators
    entries, vertex = stiffness.tocoo(), surface.vertex
    where = vertex[entries.row], vertex[entries.col]
    full_mass = np.zeros(len(pos))
    full_mass[vertex] = mass * surface.unit**2
    return sp.csr_array((entries.data, where), shape=(len(pos), len(pos))), full_mass
