import math

import torch
from torch import Tensor

from ..data import MeshData
from .base import MeshTransform

_WAVES = 6


class RandomWarp(MeshTransform):
    r"""Bends a shape smoothly, by random waves about as long as the shape.

    .. math::
        \mathbf{p}' = \mathbf{p} + \sum_{i=1}^{6} \mathbf{a}_i
        \sin(\mathbf{k}_i \cdot \mathbf{p} + \varphi_i)

    Args:
        std: The size of the displacement, relative to the standard deviation of the
            shape's coordinates.
    """

    def __init__(self, std: float = 0.1) -> None:
        self.std = std

    def forward(self, data: MeshData) -> MeshData:
        corners = data.pos.index_select(0, data.face[0, :: 1 + data.num_nodes // 1000])
        size = float((corners - corners.mean(0)).square().mean().sqrt()) or 1.0
        data.pos = warped(data.pos, size, self.std)
        return data


def warped(points: Tensor, size: float, std: float) -> Tensor:
    """Applies :class:`RandomWarp` to points whose coordinates have the standard
    deviation ``size``."""
    waves, amplitudes = torch.randn(2, _WAVES, 3).to(points)
    phases = 2 * math.pi * torch.rand(_WAVES).to(points)
    bend = torch.addmm(phases, points, waves.T / size).sin_()
    return points + bend @ (std * size / _WAVES**0.5 * amplitudes)
