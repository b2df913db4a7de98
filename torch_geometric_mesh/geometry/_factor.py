import numpy as np
import qdldl
import scipy.sparse as sp

from ..utils.arrays import Array
from ..utils.kernel import kernel


class Factor:
    """The LDL factors of a sparse positive definite matrix.

    qdldl computes them, but solves for one column at a time. Sweeping the factor
    once for many columns is several times as fast.
    """

    def __init__(self, matrix: sp.sparray) -> None:
        upper = sp.csc_matrix(sp.triu(matrix))
        lower, self.diagonal, self.order = qdldl.Solver(upper, upper=True).factors()
        if not (self.diagonal > 0).all():  # qdldl does not report this itself.
            raise ValueError(
                'the mesh is too degenerate: its Laplacian cannot be factorised'
            )
        self.lower = lower.indptr, lower.indices, lower.data

    def solve(self, columns: Array) -> Array:
        """Overwrites the right-hand sides ``[n, B]`` with their solutions."""
        _solve(*self.lower, self.diagonal, self.order, columns)
        return columns


@kernel
def _solve(
    ptr: Array, row: Array, value: Array, diagonal: Array, order: Array, columns: Array
) -> None:
    # Unsigned indices spare the check for negative ones, so the loops vectorise.
    width = columns.shape[1]
    x, own = np.empty(columns.shape), np.empty(width)
    for i in range(len(x)):
        for c in range(width):
            x[i, c] = columns[order[i], c]
    for j in range(len(x)):
        is_zero = True
        for c in range(width):
            own[c] = x[j, c]
            is_zero &= own[c] == 0
        if is_zero:  # Point sources leave most of this sweep empty.
            continue
        for p in range(ptr[j], ptr[j + 1]):
            r, weight = np.uint64(row[p]), value[p]
            for c in range(width):
                x[r, c] -= weight * own[c]
    for j in range(len(x) - 1, -1, -1):
        inverse = 1 / diagonal[j]
        for c in range(width):
            own[c] = x[j, c] * inverse
        for p in range(ptr[j], ptr[j + 1]):
            r, weight = np.uint64(row[p]), value[p]
            for c in range(width):
                own[c] -= weight * x[r, c]
        for c in range(width):
            x[j, c] = own[c]
        for c in range(width):
            columns[order[j], c] = own[c]
