import math
from collections.abc import Sequence

import torch

from ..data import MeshData
from .base import MeshTransform


class RandomRotate3D(MeshTransform):
    """Rotates ``pos`` about x, then y, then z, by uniform random angles.

    Args:
        degrees: The largest angle either way, for all axes or for each:
            ``(0, 0, 180)`` turns a scene about the vertical only.
    """

    def __init__(self, degrees: float | Sequence[float] = 45.0) -> None:
        limits = tuple(degrees) if isinstance(degrees, Sequence) else (degrees,) * 3
        if len(limits) != 3:
            raise ValueError(f"'degrees' must be one number or three, got {degrees}")
        self.degrees = limits

    def forward(self, data: MeshData) -> MeshData:
        matrix = torch.eye(3, dtype=torch.float64)
        for axis, (limit, draw) in enumerate(zip(self.degrees, torch.rand(3).tolist())):
            angle = math.radians(limit) * (2 * draw - 1)
            a, b = (axis + 1) % 3, (axis + 2) % 3
            turn = torch.eye(3, dtype=torch.float64)
            turn[a, a] = turn[b, b] = math.cos(angle)
            turn[a, b], turn[b, a] = math.sin(angle), -math.sin(angle)
            matrix = matrix @ turn
        data.pos = data.pos @ matrix.to(data.pos)
        return data
