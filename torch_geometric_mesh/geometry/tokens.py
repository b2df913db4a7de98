import threading
from collections.abc import Sequence

import numpy as np
import torch
from scipy.spatial import cKDTree
from torch import Tensor

from ..utils.arrays import Array, like
from ..utils.kernel import kernel
from .faces import face_centroids
from .geodesic import HeatMethod
from .partition import partition_points
from .sampling import farthest_points
from .surface import Surface
from .weld import weld_vertices

NEAREST = 3  # The number of tokens from which a vertex's scores are interpolated.


def geodesic_tokens(
    pos: Tensor, face: Tensor, count: int, ratios: Sequence[float], group_size: int
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """Samples ``M <= count`` evenly spread vertices as tokens, and relates the mesh to
    them.

    Returns:
        Four tensors. The first has each token's vertex followed by its nearest
        vertices, ``[M, group_size]``. The second, ``[M, M]`` uint8, has at ``[i, j]``
        the index of the smallest range of token ``i`` that holds token ``j``, or
        ``len(ratios)`` if none does. The last two have each vertex's nearest tokens
        along the surface and their weights, both ``[V, 3]``.
    """
    surface = Surface(pos, face)
    if len(surface) == 0:
        raise ValueError('the mesh has no faces')
    token = farthest_points(surface.pos, count).numpy()
    # Neighbours in space become neighbours in memory, for tiled attention.
    token = token[torch.cat(partition_points(surface.pos[token], 32)).numpy()]

    level = np.zeros((len(token), len(token)), np.uint8)
    nearest = np.zeros((len(surface), NEAREST), np.int64)
    gap = np.full(nearest.shape, np.inf)
    lock = threading.Lock()

    def take(start: int, distance: Array) -> None:
        largest = _largest_finite(distance)
        between = distance[token].T
        for ratio in ratios:
            level[start : start + len(largest)] += between > ratio * largest[:, None]
        with lock:
            _keep_nearest(distance, start, nearest, gap)

    HeatMethod(surface).run(token, take)

    # An island without a token of its own takes the nearest through space.
    lost = np.isinf(gap[:, 0])
    nearest[lost, 0] = cKDTree(surface.pos[token]).query(surface.pos[lost])[1]
    gap[lost, 0] = 0
    weight = (gap / surface.unit + 1e-3) ** -2
    weight = (weight / weight.sum(1, keepdims=True)).astype(np.float32)
    nearest = np.where(weight > 0, nearest, nearest[:, :1])

    ranks = np.minimum(np.arange(group_size), len(surface) - 1) + 1
    group = cKDTree(surface.pos).query(surface.pos[token], ranks)[1]
    out = (
        surface.vertex[group],
        level,
        surface.to_given(nearest),
        surface.to_given(weight),
    )
    return tuple(like(part, pos) for part in out)  # type: ignore[return-value]


def nearest_faces(pos: Tensor, face: Tensor, vertex: Tensor) -> Tensor:
    """Returns, for each of the distinct vertices ``vertex``, the face at it whose
    centroid is nearest."""
    weld = weld_vertices(pos)
    slot = torch.full_like(weld, -1)
    slot[weld[vertex]] = torch.arange(len(vertex), device=slot.device)
    owner = slot[weld[face]]
    corner, candidate = (owner >= 0).nonzero().T
    owner = owner[corner, candidate]
    gap = (face_centroids(pos, face[:, candidate]) - pos[vertex[owner]]).norm(dim=1)
    order = gap.argsort(stable=True)
    order = order[owner[order].argsort(stable=True)]
    count = owner.bincount()
    return candidate[order[count.cumsum(0) - count]]


@kernel
def _largest_finite(distance: Array) -> Array:
    out = np.zeros(distance.shape[1])
    for v in range(len(distance)):
        for c in range(len(out)):
            out[c] = distance[v, c] if out[c] < distance[v, c] < np.inf else out[c]
    return out


@kernel
def _keep_nearest(distance: Array, start: int, nearest: Array, gap: Array) -> None:
    for v in range(len(distance)):
        for c in range(distance.shape[1]):
            # Ties go to the lower token, whichever thread comes first.
            entry, rank = (distance[v, c], start + c), NEAREST
            while rank > 0 and entry < (gap[v, rank - 1], nearest[v, rank - 1]):
                rank -= 1
                if rank + 1 < NEAREST:
                    gap[v, rank + 1], nearest[v, rank + 1] = (
                        gap[v, rank],
                        nearest[v, rank],
                    )
                gap[v, rank], nearest[v, rank] = entry
