import math
from itertools import pairwise

import torch
from torch import Tensor
from torch_geometric.utils import scatter

from ..data import MeshData, Pyramid
from ..geometry import face_centroids
from ..geometry.register import outline, register
from ..utils.arrays import like, to_array
from .base import MeshTransform, positive
from .random_warp import warped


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
        if 'vertex_place' not in data:
            raise ValueError(
                "the mesh has no 'vertex_place'; apply MatchTemplate first"
            )
        place = face_centroids(data.pop('vertex_place'), data.face)
        is_shown = not self.drop or torch.rand(()) >= self.drop
        levels, waves = data.pyramid, self._waves().to(place)
        if self.std:
            place = warped(place, 3**-0.5, self.std)
            place = place + place @ (self.std / 2 * torch.randn(3, 3)).to(place)
        for i, (fine, level) in enumerate(pairwise(data.pyramid), 1):
            place = scatter(place * fine.share[:, None], fine.parent, 0, len(level.x))
            angle = place @ waves
            columns = torch.cat([place, angle.sin(), angle.cos()], 1) * is_shown
            levels[i] = level._replace(x=torch.cat([level.x, columns], 1))
        Pyramid.store(
            data,
            [{k: v for k, v in n._asdict().items() if v is not None} for n in levels],
        )
        return data

    def _waves(self) -> Tensor:
        """Returns the wave vectors ``[3, num_waves]``. A low-discrepancy sequence
        spreads their directions over a hemisphere."""
        number = torch.arange(self.num_waves, dtype=torch.float64) + 0.5
        z, turn = number * 0.754878 % 1, 2 * math.pi * (number * 0.569840 % 1)
        ring = (1 - z * z).sqrt()
        direction = torch.stack([ring * turn.cos(), ring * turn.sin(), z])
        return direction * 2 * 6 ** (number / self.num_waves)
