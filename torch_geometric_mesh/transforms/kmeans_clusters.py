import math

import torch

from ..data import MeshData
from ..geometry import kmeans, majority, used_vertices
from .base import MeshTransform, draw_seed, positive


class KMeansClusters(MeshTransform):
    """Sets ``cluster`` ``[F]`` by k-means on the vertices, as NoMeFormer does.

    A face joins the cluster of most of its vertices, or of a seeded random one
    if all three differ. Clusters that no face joins are removed, so ids have no
    gaps and a small mesh may get fewer than were asked for.

    Args:
        num_clusters: How many clusters to make. (default: 300)
        faces_per_cluster: Their mean size, instead of their number.
        seed: The same seed gives the same clusters, whatever the global one is.
            ``None`` draws one from torch at each call, as an augmentation.
    """

    def __init__(
        self,
        num_clusters: int | None = None,
        faces_per_cluster: int | None = None,
        seed: int | None = 0,
    ) -> None:
        if faces_per_cluster is None:
            num_clusters = 300 if num_clusters is None else num_clusters
            num_clusters = positive('num_clusters', num_clusters)
        elif num_clusters is None:
            faces_per_cluster = positive('faces_per_cluster', faces_per_cluster)
        else:
            raise ValueError("give 'num_clusters' or 'faces_per_cluster', not both")
        self.num_clusters = num_clusters
        self.faces_per_cluster = faces_per_cluster
        self.seed = seed

    def forward(self, data: MeshData) -> MeshData:
        count = self.num_clusters or 1
        if self.faces_per_cluster:
            count = max(math.ceil(data.num_nodes / self.faces_per_cluster), 1)
        seed = draw_seed(self.seed)
        vertex, face = used_vertices(data.welded_face)
        votes = kmeans(data.pos[vertex], count, seed)[face]
        cluster = majority(votes)

        a, b, c = votes
        tied = ((a != b) & (b != c) & (c != a)).nonzero().view(-1)
        generator = torch.Generator().manual_seed(seed)
        corner = torch.randint(3, tied.shape, generator=generator).to(tied.device)
        cluster[tied] = votes[corner, tied]

        data.cluster = ((cluster.bincount() > 0).cumsum(0) - 1)[cluster]
        return data
