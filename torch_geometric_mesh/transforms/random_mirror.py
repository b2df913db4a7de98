import torch

from ..data import MeshData
from .base import MeshTransform


class RandomMirror(MeshTransform):
    """Mirrors ``pos`` and reverses each face, so that normals still point outward.

    PyG's ``RandomFlip`` turns them inward.

    Args:
        axis: The coordinate that changes sign.
        p: The probability of mirroring.
    """

    def __init__(self, axis: int = 0, p: float = 0.5) -> None:
        if axis not in (0, 1, 2):
            raise ValueError(f"'axis' must be 0, 1 or 2, got {axis}")
        self.axis = axis
        self.p = p

    def forward(self, data: MeshData) -> MeshData:
        if torch.rand(()) >= self.p:
            return data
        sign = data.pos.new_ones(3)
        sign[self.axis] = -1
        reverse = [0, 2, 1]
        data.pos, data.face = data.pos * sign, data.face[reverse]
        if 'normal' in data:
            data.normal = data.normal * sign
        if 'uv' in data:
            data.uv = data.uv[:, reverse]
        if 'corner' in data:
            data.corner = -data.corner[:, reverse]
        return data
