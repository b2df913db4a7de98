import math
from collections.abc import Sequence

from ..data import MeshData
from ..geometry import local_heights
from .base import MeshTransform, append_features, axis_number


class LocalHeights(MeshTransform):
    """Appends to ``x`` each face's height above the lowest face near it, and its depth
    below the highest: two columns for each cell size, in the mesh's unit.

    Apply it to a whole scene, before any crop, so that roofs have ground near them.

    Args:
        cells: The sides of the squares of each horizontal grid, in the mesh's unit. The
            faces near a face are those in its own square and the eight around it.
        up: The vertical axis.
    """

    def __init__(self, cells: Sequence[float] = (1, 4, 16), up: int = 2) -> None:
        if not len(cells) or not all(0 < cell < math.inf for cell in cells):
            raise ValueError(f"'cells' must be positive lengths, got {cells}")
        self.cells = tuple(map(float, cells))
        self.up = axis_number('up', up)

    def forward(self, data: MeshData) -> MeshData:
        heights = local_heights(data.centroids(), self.cells, self.up)
        data.x = append_features(data, [heights])
        return data
