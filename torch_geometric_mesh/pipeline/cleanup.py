from dataclasses import dataclass

from torch import Tensor

from ..data import MeshData
from ..geometry import clean_probabilities, face_areas_normals
from ..transforms import ColorSamples
from .registry import register


@register
@dataclass
class CleanParts:
    """A clean-up step that moves borders onto creases and colour edges, and removes
    speckle; see :func:`geometry.clean_probabilities`.

    Attributes:
        reach: How far a border may move, in widths of the network's nodes.
        min_area: A confident piece of less area than this joins its surroundings, as
            does an unsure piece of up to four times this area. It is in the training
            data's unit.
        min_share: The same limit as a share of the mesh's area. The larger limit
            applies.
        colors: Whether to look at the texture or the vertex colours.
        concave: Whether only concave creases of a shape attract borders.
    """

    reach: float = 1.0
    min_area: float = 0.0
    min_share: float = 0.0
    colors: bool = False
    concave: bool = False

    def __call__(self, mesh: MeshData, probabilities: Tensor) -> Tensor:
        min_area, color = self.min_area, None
        if self.min_share:
            total = float(face_areas_normals(mesh.pos, mesh.face)[0].sum())
            min_area = max(min_area, self.min_share * total)
        if self.colors:
            color = ColorSamples(resolution=2)(mesh).texels.float().mean(1)
        return clean_probabilities(
            mesh.pos,
            mesh.welded_face,
            probabilities,
            min_area,
            self.reach,
            color,
            self.concave,
        )
