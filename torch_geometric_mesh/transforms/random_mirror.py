import torch

from ..data import MeshData
from .base import MeshTransform, axis_number
from .orient_faces import reverse_faces


class RandomMirror(MeshTransform):
    """Mirrors ``pos`` and reverses each face, so that normals still point outward.

    PyG's ``RandomFlip`` turns them inward.

    Args:
        axis: The coordinate that changes sign.
        p: The probability of mirroring.
    """

    def __init__(self, axis: int = 0, p: float = 0.5) -> None:
        self.axis = axis_number('axis', axis)
        self.p = p

    def forward(self, data: MeshData) -> MeshData:
        if torch.rand(()) >= self.p:
            return data
        sign = data.pos.new_ones(3)
        sign[self.axis] = -1
        data.pos = data.pos * sign
        if 'normal' in data:
            data.normal = data.normal * sign
        return reverse_faces(data)
