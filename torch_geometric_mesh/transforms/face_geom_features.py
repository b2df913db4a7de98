import warnings

import torch

from ..data import MeshData
from ..geometry import face_areas_normals, neighbor_angles
from ..geometry.faces import corner_offsets
from .base import MeshTransform, append_features


class FaceGeomFeatures(MeshTransform):
    """Appends NoMeFormer's 16 geometry values to ``x``.

    ======= ==================================================================
    columns value
    ======= ==================================================================
    0       area, in the mesh's unit squared
    1-3     unit normal; 0 for a face without area
    4-6     angle to the neighbour's normal across each side, in radians
    7-15    the three corners, less the mean centroid of the face's cluster
    ======= ==================================================================

    The paper has no rule for a side with no neighbour, which gives 0 here, or
    with several, which give their mean.

    Args:
        positions: Whether to add the corners, which need ``cluster``.
        cat: Whether to keep the columns that ``x`` already has.
    """

    takes_batches = True

    def __init__(self, positions: bool = True, cat: bool = True) -> None:
        self.positions = positions
        self.cat = cat

    def forward(self, data: MeshData) -> MeshData:
        face = data.welded_face
        area, normal = face_areas_normals(data.pos, face)
        columns = [area[:, None], normal, neighbor_angles(normal, face)]
        if self.positions:
            columns.append(corner_offsets(data.pos, face, *_clusters(data)))
        data.x = append_features(data, columns) if self.cat else torch.cat(columns, 1)
        return data


def _clusters(data: MeshData) -> tuple[torch.Tensor, torch.Tensor]:
    """The clusters' centres, and each face's cluster."""
    if 'cluster' not in data:
        warnings.warn(
            "FaceGeomFeatures found no 'cluster' and takes each mesh as one; apply "
            'KMeansClusters first, or pass positions=False',
            stacklevel=4,
        )
        whole = data.get('batch', torch.zeros_like(data.face[0]))
        data = MeshData(pos=data.pos, face=data.welded_face, cluster=whole)
    return data.cluster_centers(), data.cluster
