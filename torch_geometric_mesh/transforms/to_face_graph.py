from torch_geometric.data import Data

from ..data import MeshData
from .base import MeshTransform
from .face_adjacency import FaceAdjacency


class ToFaceGraph(MeshTransform):
    """Gives a plain PyG graph with a node at each face's centroid.

    Use it before operators that read ``pos`` as node positions, such as
    ``KNNGraph``, ``Cartesian`` and ``PointNetConv``. Vertex attributes are dropped.
    A mesh without ``edge_index`` gets that of :class:`FaceAdjacency`. In a batch of
    plain graphs PyG does not offset ``cluster``, so pass ``batch`` along with it.
    """

    def forward(self, data: MeshData) -> Data:
        if 'edge_index' not in data:
            data = FaceAdjacency().forward(data)
        kept = {
            key: value
            for key, value in data
            if data.level(key) != 'vertex' and key not in ('face', 'num_nodes')
        }
        return Data(pos=data.centroids(), **kept)
