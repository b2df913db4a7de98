from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import torch
from scipy.spatial import cKDTree
from torch import Tensor
from torch_geometric.data import Data

from ..data import MeshData
from ..geometry import find_sites, partition_points
from .registry import register


class Tile(NamedTuple):
    """A part of a prepared mesh.

    Attributes:
        data: The part.
        index: Each of its nodes' index in the whole mesh, ``[n]``.
        core: A mask of the nodes that belong to this tile, ``[n]``; the others are
            context. Every node of the whole mesh is in the core of exactly one tile.
    """

    data: Data
    index: Tensor  # type: ignore[assignment]
    core: Tensor


@register
class Tiling:
    """How a prepared mesh is cut into parts. This base class leaves it whole."""

    def tiles(self, data: Data) -> Iterator[Tile]:
        """Yields the parts that prediction passes through the network."""
        index = torch.arange(data.num_nodes)
        yield Tile(data, index, torch.ones_like(index, dtype=torch.bool))

    def blocks(self, data: Data) -> Iterator[Tile]:
        """Yields the parts from which training makes its samples."""
        return self.tiles(data)

    def weight(self, tile: Tile) -> Tensor | None:
        """Returns the weight of a tile's prediction at each of its nodes, ``[n]``, for
        averaging where tiles overlap. ``None`` weights all nodes equally."""
        return None

    def __repr__(self) -> str:
        options = ', '.join(f'{key}={value!r}' for key, value in vars(self).items())
        return f'{type(self).__name__}({options})'


@register
class ClusterTiles(Tiling):
    """Overlapping tiles of neighbouring clusters. A tile's weight falls towards its
    rim, so that the predictions of neighbouring tiles blend.

    Args:
        num_clusters: The most clusters in a tile, context included.
        context: How many of those clusters are context; see :func:`cluster_tiles`.
        block_faces: About how many faces a block for training has. Large meshes are cut
            into blocks because a crop's time grows with the mesh that it is cut from.
    """

    def __init__(
        self, num_clusters: int = 50, context: int = 0, block_faces: int = 32_768
    ) -> None:
        _check_context(num_clusters, context)
        self.num_clusters, self.context = num_clusters, context
        self.block_faces = block_faces

    def tiles(self, data: MeshData) -> Iterator[Tile]:
        # A tile across distant sites would lose the detail of each.
        site = find_sites(data.pos, data.face).clamp(min=0)
        for number in range(int(site.max()) + 1):
            index = (site == number).nonzero().view(-1)
            part = data if len(index) == data.num_nodes else data.subgraph(index)
            for tile in map(
                _as_tile, cluster_tiles(part, self.num_clusters, self.context)
            ):
                yield tile._replace(index=index[tile.index])

    def blocks(self, data: MeshData) -> Iterator[Tile]:
        if data.num_nodes <= self.block_faces:
            return super().tiles(data)
        size = self.block_faces * data.num_clusters // data.num_nodes
        size = max(size, self.num_clusters)
        return map(_as_tile, cluster_tiles(data, size, size // 4))

    def weight(self, tile: Tile) -> Tensor:
        place = tile.data.centroids()
        away = (place - place[tile.core].mean(0)).square().sum(1)
        return (1 + away / away.mean().clamp(min=1e-30)) ** -4


def _as_tile(part: MeshData) -> Tile:
    return Tile(part, part.pop('face_id'), part.pop('face_core'))


def _check_context(num_clusters: int, context: int) -> None:
    if not 0 <= context < num_clusters:
        raise ValueError(f"'context' must be in 0..{num_clusters - 1}, got {context}")


def cluster_tiles(
    data: MeshData, num_clusters: int = 50, context: int = 0
) -> Iterator[MeshData]:
    """Cuts a mesh into tiles of at most ``num_clusters`` neighbouring clusters.

    A tile's ``face_id`` holds its faces' positions in ``data``, and ``face_core``
    marks those that are not context. Every face is in the core of exactly one tile.

    Args:
        data: A mesh with ``cluster``.
        num_clusters: The most clusters in a tile, context included.
        context: How many of them surround the core, so that its border faces
            see their neighbours.
    """
    _check_context(num_clusters, context)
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
    """Returns the clusters nearest to any of ``core``, as many as bring it to
    ``total``."""
    distance, near = tree.query(tree.data[core.numpy()], np.arange(total) + 1)
    ranked = near.ravel()[distance.argsort(axis=None, kind='stable')]
    ranked = ranked[~np.isin(ranked, core.numpy())]
    return list(dict.fromkeys(ranked.tolist()))[: total - len(core)]
