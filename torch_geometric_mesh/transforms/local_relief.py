from collections.abc import Sequence

from ..data import MeshData
from ..geometry import local_relief
from .base import MeshTransform, append_features, positive

_CORNER_COLUMNS = 15


class LocalRelief(MeshTransform):
    r"""Appends to ``x`` how each face lies against the surface around it. This shows
    grooves and ridges that are several faces wide, where borders tend to run.

    A step of smoothing gives each face the mean over the faces at its three corners,
    weighted by the square roots of their areas. After some steps, let
    :math:`\mathbf{u}` be the mean offset of the centroids from the face's own,
    :math:`r` the root mean square of those offsets, :math:`\mathbf{m}` the mean normal
    and :math:`\mathbf{n}` the face's normal. The four columns are then

    .. math::
        \frac{\mathbf{u} \cdot \mathbf{m}}{r \|\mathbf{m}\|}, \quad
        \frac{\mathbf{u} \cdot \mathbf{n}}{r}, \quad
        \sqrt{1 - \frac{\mathbf{n} \cdot \mathbf{m}}{\|\mathbf{m}\|}}, \quad
        \sqrt{1 - \|\mathbf{m}\|}

    The first two are positive in a groove. The 15 corner columns of :doc:`/features`
    come last. No column depends on the pose or the unit. Faces must point outward.

    Args:
        steps: The numbers of steps after which the four columns are taken, ascending.
    """

    def __init__(self, steps: Sequence[int] = (1, 3, 8)) -> None:
        self.steps = tuple(positive('steps', count) for count in steps)
        if self.steps != tuple(sorted(self.steps)):
            raise ValueError(f"'steps' must be ascending, got {steps}")

    @property
    def channels(self) -> int:
        """The number of columns that ``x`` gains."""
        return 4 * len(self.steps) + _CORNER_COLUMNS

    def forward(self, data: MeshData) -> MeshData:
        relief = local_relief(data.pos, data.welded_face, self.steps)
        data.x = append_features(data, [relief])
        return data
