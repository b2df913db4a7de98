from ..data import MeshData
from .base import MeshTransform


class BorderWeights(MeshTransform):
    """Sets ``weight`` ``[F]`` for the loss: 1, and more for the faces beside another
    class, where most errors are. Apply :class:`ShapePyramid` first, for its links.

    Args:
        weight: That of those faces.
    """

    def __init__(self, weight: float = 4.0) -> None:
        self.weight = weight

    def forward(self, data: MeshData) -> MeshData:
        other, own = data.pyramid[0].edge_index
        is_border = (data.y[own] != data.y[other]) & (data.y[other] >= 0)
        data.weight = data.pos.new_ones(data.num_nodes)
        data.weight[own[is_border]] = self.weight
        return data
