from collections.abc import Iterator

import numpy as np
import torch
from scipy.spatial import cKDTree
from torch import Tensor

from ..data import MeshData
from ..geometry import partition_points


def cluster_tiles(
    data: MeshData, num_clusters: int = 50, context: int = 0
) -> Iterator[MeshData]:
    """Cuts a mesh into tiles of at most ``num_clusters`` neighbouring clusters.

    A tile's ``face_id`` holds its faces' positions in ``data``, and ``face_core``
    marks those that it answers for. Every face is in the core of exactly one tile.

    Args:
        data: A mesh with ``cluster``.
        num_clusters: The most clusters in a tile, context included.
        context: How many of them surround the core, so that its border faces
            see their neighbours.
    """
    if not 0 <= context < num_clusters:
        raise ValueError(f"'context' must be in 0..{num_clusters - 1}, got {context}")
    center = data.cluster_centers().cpu()
    members = data.cluster.argsort(stable=True).split(data.cluster.bincount().tolist())
    whole = len(center) <= num_clusters
    tree = cKDTree(center.numpy())
    for core in partition_points(center, num_clusters - (0 if whole else context)):
        clusters = core.tolist()
        if context and not whole:
            clusters += _surrounding(tree, core, num_clusters)
        index = torch.cat([members[cluster] for cluster in clusters]).sort().values
        tile = data.subgraph(index)
        tile.face_id = index
        tile.face_core = torch.isin(data.cluster[index], core.to(index.device))
        yield tile


def _surrounding(tree: cKDTree, core: Tensor, total: int) -> list[int]:
    """The clusters nearest to any of ``core``, to make ``total`` with it."""
    distance, near = tree.query(tree.data[core.numpy()], np.arange(total) + 1)
    ranked = near.ravel()[distance.argsort(axis=None, kind='stable')]
    ranked = ranked[~np.isin(ranked, core.numpy())]
    return list(dict.fromkeys(ranked.tolist()))[: total - len(core)]
