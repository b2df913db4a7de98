import torch

from ..data import MeshData
from .base import MeshTransform


class HeatKernelNoise(MeshTransform):
    r"""Perturbs ``hks``, which no augmentation of ``pos`` changes.

    .. math::
        \log h' = (1 + c \, m) \log h + \sigma \, n

    :math:`m` is drawn once for the mesh and :math:`n` for each value, both from a
    standard normal. This keeps a model from memorising a few meshes' signatures.

    Args:
        std: The strength :math:`\sigma` of the noise on each value.
        contrast: The strength :math:`c` of the change to the whole mesh.
    """

    def __init__(self, std: float = 0.05, contrast: float = 0.1) -> None:
        self.std = std
        self.contrast = contrast

    def forward(self, data: MeshData) -> MeshData:
        if 'hks' not in data:
            raise ValueError("the mesh has no 'hks'; apply HeatKernelSignature first")
        log = data.hks.clamp(min=1e-30).log_().mul_(1 + self.contrast * torch.randn(()))
        data.hks = log.add_(torch.randn_like(log), alpha=self.std).exp_()
        return data
