from torch_geometric.data import Data

from ..data import MeshData
from .base import MeshTransform
from .face_adjacency import FaceAdjacency


class ToFaceGraph(MeshTransform):
    """Gives a plain PyG graph with a node at each face's centroid.

    Use it before operators that read ``pos`` as node positions, such as
    ``KNNGraph``, ``Cartesian`` and ``PointNetConv``. Vertex attributes are left
    behind; ``edge_index`` is :class:`FaceAdjacency`'s unless there is one. PyG
    does not offset a plain graph's ``cluster``, so pass ``batch`` along with it.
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
