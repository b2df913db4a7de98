import numpy as np
import torch
from torch import Tensor

from ..data import MeshData
from ..utils.arrays import Array

_TRIES = 16  # The random draws among which the best balanced one is chosen.


def held_out(
    count: int, fraction: float, seed: int, faces: Array | None = None
) -> Array:
    """Chooses meshes to hold out for validation, and returns a mask ``[count]``.

    At least one mesh is left for training. If ``fraction`` is positive and there are
    two meshes or more, at least one is held out.

    If ``faces`` gives each mesh's number of faces in each class, ``[count, C]``, the
    draw is chosen, out of several, that holds out most nearly ``fraction`` of every
    class. Training then does not lose a rare class.
    """
    if not 0 <= fraction < 1:
        raise ValueError(f"'val_fraction' must be from 0 to below 1, got {fraction}")
    size = min(max(round(fraction * count), int(fraction > 0)), count - 1)
    rng = np.random.default_rng(seed)
    draws = [rng.permutation(count) < size for _ in range(_TRIES)]
    if faces is None:
        return draws[0]
    return min(
        draws, key=lambda d: _unfairness(faces[d].sum(0), faces.sum(0), fraction)
    )


def held_out_region(mesh: MeshData, fraction: float, seed: int) -> Tensor:
    """Chooses a region of one mesh for validation, and returns a mask ``[F]``.

    The region is the ``fraction`` of the labelled faces that lie nearest to a random
    face. Out of several such regions, the one that holds most nearly ``fraction`` of
    every class is chosen.
    """
    known = (mesh.y >= 0).nonzero().view(-1)
    center, y = mesh.centroids()[known], mesh.y[known]
    size = min(max(round(fraction * len(y)), int(fraction > 0)), len(y) - 1)
    places = np.random.default_rng(seed).integers(len(y), size=_TRIES)
    total = y.bincount().numpy()
    draws = (
        (center - center[i]).norm(dim=1).topk(size, largest=False)[1] for i in places
    )
    best = min(
        draws,
        key=lambda d: _unfairness(
            y[d].bincount(None, len(total)).numpy(), total, fraction
        ),
    )
    return torch.zeros_like(mesh.y, dtype=torch.bool).index_fill_(0, known[best], True)


def _unfairness(taken: Array, total: Array, fraction: float) -> float:
    """Sums the squared differences between ``fraction`` and each class's held-out
    share."""
    return float(np.square(taken / np.maximum(total, 1) - fraction).sum())
