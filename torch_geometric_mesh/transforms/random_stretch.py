import torch

from ..data import MeshData
from .base import MeshTransform


class RandomStretch(MeshTransform):
    """Scales each axis of ``pos`` by a log-normal factor of its own.

    Args:
        std: The standard deviation of the factors' logarithms.
    """

    def __init__(self, std: float = 0.2) -> None:
        self.std = std

    def forward(self, data: MeshData) -> MeshData:
        data.pos = data.pos * (self.std * torch.randn(3)).exp().to(data.pos)
        return data
