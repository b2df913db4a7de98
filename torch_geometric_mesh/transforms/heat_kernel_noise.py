import torch

from ..data import MeshData
from .base import MeshTransform


class HeatKernelNoise(MeshTransform):
    r"""Perturbs ``hks``, which no augmentation of ``pos`` changes.

    .. math::
        \log h' = (1 + c \, m) \log h + \sigma \, n

    Both :math:`m`, one for the mesh, and :math:`n`, one for each value, are standard
    normal. It keeps a model from learning a few meshes by their signatures.

    Args:
        std: :math:`\sigma`.
        contrast: :math:`c`.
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
