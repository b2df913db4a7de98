import torch

from ..data import MeshData
from .base import MeshTransform


class GaussianJitter(MeshTransform):
    """Adds Gaussian noise to ``pos``. Vertices at a seam move together.

    Args:
        std: The noise's standard deviation, in the mesh's unit.
    """

    takes_batches = True

    def __init__(self, std: float = 0.01) -> None:
        self.std = std

    def forward(self, data: MeshData) -> MeshData:
        noise = torch.randn_like(data.pos).index_select(0, data.weld)
        data.pos = data.pos.add(noise, alpha=self.std)
        return data
