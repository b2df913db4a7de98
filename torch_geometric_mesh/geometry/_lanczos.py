import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor

from ..utils.arrays import Array
from ._factor import Factor

_BLOCK = 16  # The number of vectors that each Lanczos step adds.
_RESIDUAL = 2e-3  # The relative residual to reach. Eigenvalues err by about its square.


def lowest_eigenpairs(
    stiffness: sp.sparray, mass: Array, count: int
) -> tuple[Array, Array]:
    """Solves ``L v = w M v`` on one component, for ``v`` of unit mass norm.

    Returns at most ``count`` ascending values and their vectors ``[n, count]``.
    """
    size, root = len(mass), np.sqrt(mass)
    if size <= 4 * count + 4 * _BLOCK:
        dense = torch.from_numpy(stiffness.toarray() / root / root[:, None])
        values, vectors = (x[..., :count].numpy() for x in torch.linalg.eigh(dense))
    else:
        values, vectors = _block_lanczos(stiffness, root, count)
    vectors /= root[:, None]
    values[0], vectors[:, 0] = 0, mass.sum() ** -0.5
    return values.clip(0), vectors


@torch.autocast('cpu', enabled=False)
def _block_lanczos(
    stiffness: sp.sparray, root: Array, count: int
) -> tuple[Array, Array]:
    """Finds the largest eigenpairs of ``s R (L + s M)^-1 R``, where ``R^2 = M``.

    The constant eigenvector is known, and is projected out from the start. The
    basis is float32, since reading it is what takes the time.
    """
    size, wanted = len(root), count - 1
    # By Weyl's law, this is a hundredth of the last eigenvalue.
    shift = 0.01 * 4 * np.pi * count / (root @ root)
    scale = sp.diags_array(1 / root)
    factor = Factor(scale @ stiffness @ scale / shift + sp.eye_array(size))
    most = min(size - 1 - _BLOCK, 10 * count + 30 * _BLOCK) // _BLOCK * _BLOCK
    basis = torch.from_numpy(np.empty((1 + most + _BLOCK, size), np.float32))
    basis[0] = torch.from_numpy(root / np.linalg.norm(root))
    projected = torch.zeros(most, most, dtype=torch.float64)
    start = np.random.default_rng(0).standard_normal((size, _BLOCK), np.float32)
    _extend(basis, 1, torch.from_numpy(start))

    check = 3 * count
    for done in range(_BLOCK, most + 1, _BLOCK):
        block = basis[1 + done - _BLOCK : 1 + done].T.contiguous()
        factor.solve(block.numpy())
        along, rest = _extend(basis, 1 + done, block)
        projected[done - _BLOCK : done, :done] = along[:, 1:]
        if done < min(check, most):
            continue
        values, mix = torch.linalg.eigh(projected[:done, :done])
        values, mix = values.flip(0)[:wanted], mix.flip(1)[:, :wanted].float()
        error = (rest @ mix[-_BLOCK:]).norm(dim=0) / values
        if (error <= _RESIDUAL).all():
            break
        check = done + _BLOCK * (1 if error.max() < 10 * _RESIDUAL else 3)
    else:
        if most < size - 2 * _BLOCK:
            raise ValueError("the mesh's spectrum did not converge")
    vectors = basis[: 1 + done].T @ torch.block_diag(mix.new_ones(1, 1), mix)
    return np.append(0, shift / values.numpy() - shift), vectors.numpy()


def _extend(basis: Tensor, used: int, block: Tensor) -> tuple[Tensor, Tensor]:
    """Orthonormalises the columns of ``block`` against the first ``used`` rows of
    ``basis``, and appends them. Returns their coefficients on the old rows and on the
    new."""
    along = block.new_zeros(_BLOCK, used)
    # A block lies along the last two blocks of the basis, apart from rounding errors.
    for first in (max(used - 2 * _BLOCK, 0), 0):
        part = basis[first:used] @ block
        block.addmm_(basis[first:used].T, part, alpha=-1)
        along[:, first:] += part.T
    new, rest = torch.linalg.qr(block)
    if rest.diag().abs().min() < 1e-3 * along.abs().max():  # Rounding has grown.
        new = torch.linalg.qr(new - basis[:used].T @ (basis[:used] @ new))[0]
    basis[used : used + _BLOCK] = new.T
    return along, rest
