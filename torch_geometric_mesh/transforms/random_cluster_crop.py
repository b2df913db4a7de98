import torch

from ..data import MeshData
from .base import MeshTransform, positive
from .random_crop import random_labelled_face


class RandomClusterCrop(MeshTransform):
    """Keeps a random cluster and those nearest to it: one training sample.

    The first cluster is that of a random labelled face, if there is any, so that
    no step is spent on a sample without labels. A mesh with at most ``num_clusters``
    clusters stays whole.

    Args:
        num_clusters: How many clusters to keep.
    """

    def __init__(self, num_clusters: int = 50) -> None:
        self.num_clusters = positive('num_clusters', num_clusters)

    def forward(self, data: MeshData) -> MeshData:
        if data.num_clusters <= self.num_clusters:
            return data
        center = data.cluster_centers()
        first = center[data.cluster[random_labelled_face(data)]]
        distance = (center - first).norm(dim=1)
        keep = torch.zeros_like(distance, dtype=torch.bool)
        keep[distance.topk(self.num_clusters, largest=False).indices] = True
        return data.subgraph(keep[data.cluster])
