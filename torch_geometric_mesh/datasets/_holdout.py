import numpy as np
import torch
from torch import Tensor

from ..data import MeshData
from ..utils.arrays import Array

_TRIES = 16


def held_out(
    count: int, fraction: float, seed: int, faces: Array | None = None
) -> Array:
    """Marks a seeded share of ``count`` meshes: some, but not all, if it can.

    Given each mesh's number of faces in each class, ``[count, C]``, it keeps the
    fairest of several draws, so that training does not lose a rare class.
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
    """Marks the labelled faces around a seeded place, chosen as fairly."""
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
    return float(np.square(taken / np.maximum(total, 1) - fraction).sum())
