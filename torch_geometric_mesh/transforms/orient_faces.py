import torch

from ..data import MeshData
from ..geometry import inward_faces
from .base import MeshTransform


class OrientFaces(MeshTransform):
    """Reverses the faces that disagree with their neighbours or point inward.

    It suits objects, not terrain, whose outside is up. Faces keep their order.
    """

    def forward(self, data: MeshData) -> MeshData:
        return reverse_faces(data, inward_faces(data.pos, data.welded_face))


def reverse_faces(data: MeshData, mask: torch.Tensor) -> MeshData:
    """Swaps the last two corners of the faces in ``mask``."""
    swapped = [0, 2, 1]
    data.face = torch.where(mask, data.face[swapped], data.face)
    if 'uv' in data:
        data.uv = torch.where(mask[:, None, None], data.uv[:, swapped], data.uv)
    if 'corner' in data:
        data.corner = torch.where(mask[:, None], -data.corner[:, swapped], data.corner)
    return data
