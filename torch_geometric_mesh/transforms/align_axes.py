import torch

from ..data import MeshData
from ..geometry import face_areas_normals
from .base import MeshTransform


class AlignAxes(MeshTransform):
    """Centres a shape and turns its principal axes onto x, y and z, longest first.

    The two axes along which the surface is most skewed point towards its longer tail.
    The third completes a right-handed frame, so nothing is mirrored. The result does
    not depend on the shape's original pose, unless two axes are equally long.

    Args:
        random_signs: Whether the axes point either way at random instead. Similar
            shapes can be skewed in opposite ways, so train with this.
    """

    def __init__(self, random_signs: bool = False) -> None:
        self.random_signs = random_signs

    def forward(self, data: MeshData) -> MeshData:
        # A sample of a fine mesh gives the same axes.
        face = data.face[:, :: 1 + data.num_nodes // 20_000]
        pos = data.pos.double()
        area = face_areas_normals(pos, face)[0]
        if not area.sum() > 0:
            return data
        weight = (area / area.sum() / 3).repeat(3)
        corners = pos.index_select(0, face.flatten())
        center = weight @ corners
        corners = corners - center
        variance, axes = (
            x.flip(-1) for x in torch.linalg.eigh(corners.T * weight @ corners)
        )
        skew = weight @ (corners @ axes) ** 3 / (variance + 1e-6 * variance[0]) ** 1.5
        if self.random_signs:
            skew = torch.randn_like(skew)
        axes = axes * torch.where(skew < 0, -1, 1)
        axes[:, skew.abs().argmin()] *= axes.det().sign()
        data.pos = ((pos - center) @ axes).to(data.pos)
        return data
