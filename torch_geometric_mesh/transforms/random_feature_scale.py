import torch

from ..data import MeshData
from .base import MeshTransform


class RandomFeatureScale(MeshTransform):
    """Multiplies all of ``x`` by one log-normal factor.

    Use it for cached lengths, such as those of :class:`LocalHeights`, which a later
    scaling of ``pos`` does not change.

    Args:
        std: The standard deviation of the factor's logarithm.
    """

    def __init__(self, std: float = 0.3) -> None:
        self.std = std

    def forward(self, data: MeshData) -> MeshData:
        if data.x is None:
            raise ValueError("the mesh has no 'x' to scale")
        data.x = data.x * float((self.std * torch.randn(())).exp())
        return data
