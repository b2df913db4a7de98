import torch

from ..data import MeshData
from ..geometry import inward_faces
from .base import MeshTransform


class OrientFaces(MeshTransform):
    """Reverses the faces that disagree with their neighbours or point inward.

    It suits objects. For terrain, whose normals should point up, use
    ``RepairSurface('scene')``. Faces keep their order.
    """

    def forward(self, data: MeshData) -> MeshData:
        return reverse_faces(data, inward_faces(data.pos, data.welded_face))


def reverse_faces(data: MeshData, mask: torch.Tensor | None = None) -> MeshData:
    """Swaps the last two corners of the faces in ``mask``, or of all."""
    swapped = data.face.new_tensor([0, 2, 1])
    for key, dim in (('face', 0), ('uv', 1), ('corner', 1)):
        if key in data:
            new = data[key].index_select(dim, swapped)
            new = -new if key == 'corner' else new
            if mask is not None:
                shape = [-1 if d == 1 - dim else 1 for d in range(new.dim())]
                new = new.where(mask.view(shape), data[key])
            data[key] = new
    return data
