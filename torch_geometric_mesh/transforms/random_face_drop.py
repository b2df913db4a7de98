import torch

from ..data import MeshData
from .base import MeshTransform


class RandomFaceDrop(MeshTransform):
    """Removes a random share of the faces from a training sample.

    Apply it after the features, which then still describe the whole surface. It keeps
    a transformer from memorising clusters, and makes a step cheaper.

    Args:
        p: The share to remove; at least one face stays.
    """

    def __init__(self, p: float = 0.5) -> None:
        if not 0 <= p < 1:
            raise ValueError(f"'p' must be from 0 to below 1, got {p}")
        self.p = p

    def forward(self, data: MeshData) -> MeshData:
        kept = torch.randperm(data.num_nodes)[int(self.p * data.num_nodes) :]
        return data.subgraph(kept.sort().values.to(data.face.device))
