import math
from itertools import pairwise

import torch
import torch.nn.functional as F
from torch import Tensor
from torch_geometric.utils import scatter

from ..data import MeshData, Pyramid, PyramidLevel
from ..geometry import face_areas_normals, face_centroids
from ..geometry.register import outline, register
from ..utils.arrays import like, to_array
from .base import MeshTransform, positive
from .random_warp import warped

# A fused SurfaceConv takes eight edge columns, so a direction replaces three of them.
_DIRECTION = [3, 4, 7]


class MatchTemplate(MeshTransform):
    """Sets ``vertex_place`` ``[V, 3]``: where each vertex lies on a template.

    The shape is turned, scaled and smoothly bent to fit the template, so the result
    depends on neither its pose nor its unit. ``pos`` stays as it is. Faces must point
    outward.

    Args:
        template: Points and their normals, ``[N, 6]``. :meth:`of` makes them from a
            mesh.
    """

    def __init__(self, template: Tensor) -> None:
        self.template = torch.as_tensor(template, dtype=torch.float32)
        if self.template.dim() != 2 or self.template.size(1) != 6:
            raise ValueError(
                f"'template' must have shape [N, 6], got {list(self.template.shape)}"
            )

    @classmethod
    def of(cls, data: MeshData) -> 'MatchTemplate':
        """Returns the transform whose template is the shape ``data``, centred and
        scaled to a root-mean-square radius of 1."""
        return cls(torch.from_numpy(outline(data.pos, data.welded_face).points))

    def forward(self, data: MeshData) -> MeshData:
        shape = register(outline(data.pos, data.welded_face), to_array(self.template))
        data.vertex_place = like(shape.pos, data.pos)
        return data


class TemplateFeatures(MeshTransform):
    r"""Appends each node's position :math:`\mathbf{p}` on the template, and Fourier
    features of it, to every level of ``data.pyramid`` above the faces. Apply
    :class:`MatchTemplate` and :class:`ShapePyramid` first.

    .. math::
        \mathbf{p} \,\Vert\, \sin(\mathbf{K} \mathbf{p}) \,\Vert\,
        \cos(\mathbf{K} \mathbf{p})

    The rows of :math:`\mathbf{K}` are fixed wave vectors. They point in all directions,
    and have lengths from 2 to 12.

    Args:
        num_waves: The number of wave vectors.
        std: How strongly the positions are warped, as an augmentation; see
            :class:`RandomWarp`.
        drop: The probability that all new columns are 0, as an augmentation.
    """

    def __init__(
        self, num_waves: int = 16, std: float = 0.0, drop: float = 0.0
    ) -> None:
        self.num_waves = positive('num_waves', num_waves)
        self.std, self.drop = std, drop

    @property
    def channels(self) -> int:
        """The number of columns that each level above the faces gains."""
        return 3 + 2 * self.num_waves

    def forward(self, data: MeshData) -> MeshData:
        place = face_centroids(_vertex_place(data), data.face)
        del data.vertex_place
        is_shown = not self.drop or torch.rand(()) >= self.drop
        levels, waves = data.pyramid, self._waves().to(place)
        if self.std:
            place = warped(place, 3**-0.5, self.std)
            place = place + place @ (self.std / 2 * torch.randn(3, 3)).to(place)
        for i, pooled in enumerate(_on_levels(place, levels)[1:], 1):
            angle = pooled @ waves
            columns = torch.cat([pooled, angle.sin(), angle.cos()], 1) * is_shown
            levels[i] = levels[i]._replace(x=torch.cat([levels[i].x, columns], 1))
        return _with_levels(data, levels)

    def _waves(self) -> Tensor:
        """Returns the wave vectors ``[3, num_waves]``. A low-discrepancy sequence
        spreads their directions over a hemisphere."""
        number = torch.arange(self.num_waves, dtype=torch.float64) + 0.5
        z, turn = number * 0.754878 % 1, 2 * math.pi * (number * 0.569840 % 1)
        ring = (1 - z * z).sqrt()
        direction = torch.stack([ring * turn.cos(), ring * turn.sin(), z])
        return direction * 2 * 6 ** (number / self.num_waves)


class TemplateDirections(MeshTransform):
    """Gives ``data.pyramid`` directions in the template's frame, so that a network can
    tell on which side of a border a face lies. Apply :class:`MatchTemplate` and
    :class:`ShapePyramid` first, and :class:`TemplateFeatures` afterwards.

    Each node gains its mean normal on the template, and each face also its position
    there; :attr:`channels` has the numbers of columns. On edges between neighbours,
    twice the unit vector to the neighbour, divided by the number of neighbours,
    replaces the columns 3, 4 and 7 of ``edge_attr``.
    """

    channels = (6, 3, 3)

    def forward(self, data: MeshData) -> MeshData:
        vertices, levels = _vertex_place(data), data.pyramid
        normal = face_areas_normals(vertices, data.face)[1].to(vertices)
        faces = torch.cat([normal, face_centroids(vertices, data.face)], 1)
        for i, (level, own) in enumerate(zip(levels, _on_levels(faces, levels))):
            x = torch.cat([level.x, own[:, : self.channels[i]]], 1)
            edge_attr = level.edge_attr
            if level.parent is not None:
                place, (other, node) = own[:, 3:].contiguous(), level.edge_index
                way = place.index_select(0, other) - place.index_select(0, node)
                edge_attr = edge_attr.clone()
                edge_attr[:, _DIRECTION] = F.normalize(way) * (2 * edge_attr[:, :1])
            levels[i] = level._replace(x=x, edge_attr=edge_attr)
        return _with_levels(data, levels)


def _vertex_place(data: MeshData) -> Tensor:
    if 'vertex_place' not in data:
        raise ValueError("the mesh has no 'vertex_place'; apply MatchTemplate first")
    return data.vertex_place


def _on_levels(values: Tensor, levels: list[PyramidLevel]) -> list[Tensor]:
    """Returns the faces' ``values`` and their means on each coarser level."""
    out = [values]
    for fine, coarse in pairwise(levels):
        assert fine.parent is not None and fine.share is not None
        shares = out[-1] * fine.share[:, None]
        out.append(scatter(shares, fine.parent, 0, len(coarse.x)))
    return out


def _with_levels(data: MeshData, levels: list[PyramidLevel]) -> MeshData:
    fields = [{k: v for k, v in n._asdict().items() if v is not None} for n in levels]
    Pyramid.store(data, fields)
    return data
