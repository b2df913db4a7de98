from ..data import MeshData
from .base import MeshTransform


class BorderWeights(MeshTransform):
    """Sets the loss weights ``weight`` ``[F]``: 1 for most faces, and more for those
    next to a face of another class, where most errors are. It takes the faces'
    neighbours from ``data.pyramid``, so apply :class:`ShapePyramid` first.

    Args:
        weight: The weight of the faces at a border.
    """

    def __init__(self, weight: float = 4.0) -> None:
        self.weight = weight

    def forward(self, data: MeshData) -> MeshData:
        other, own = data.pyramid[0].edge_index
        is_border = (data.y[own] != data.y[other]) & (data.y[other] >= 0)
        data.weight = data.pos.new_ones(data.num_nodes)
        data.weight[own[is_border]] = self.weight
        return data
