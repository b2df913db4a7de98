import torch

from ..data import MeshData
from ..geometry import face_areas_normals
from .base import MeshTransform, append_features


class PoseFeatures(MeshTransform):
    r"""Appends a shape's present pose and size to ``x``, where later rotations and
    scalings leave them as they are.

    ======= ==================================================================
    columns value
    ======= ==================================================================
    pose    the unit normal, and :math:`(\mathbf{c} - \bar{\mathbf{c}}) / r`
    size    :math:`r`, in the mesh's unit
    ======= ==================================================================

    Here :math:`\mathbf{c}` is a face's centroid, :math:`\bar{\mathbf{c}}` is the
    centroids' mean by area, and :math:`r` is the root-mean-square distance from it.

    Args:
        pose: Whether to append the six columns of the pose.
        size: Whether to append the column of the size.
    """

    def __init__(self, pose: bool = True, size: bool = True) -> None:
        if not (pose or size):
            raise ValueError("'pose' or 'size' must be true")
        self.pose, self.size = pose, size

    @property
    def channels(self) -> int:
        """The number of columns that it appends."""
        return 6 * self.pose + self.size

    def forward(self, data: MeshData) -> MeshData:
        area, normal = face_areas_normals(data.pos, data.welded_face)
        share, centroid = area / area.sum().clamp(min=1e-30), data.centroids()
        offset = centroid - share @ centroid
        radius = (share @ offset.square().sum(1)).sqrt().clamp(min=1e-15)
        columns = [normal, offset / radius] if self.pose else []
        if self.size:
            columns.append(torch.ones_like(area[:, None]) * radius)
        data.x = append_features(data, columns)
        return data
