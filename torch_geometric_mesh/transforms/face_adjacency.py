from ..data import MeshData
from ..geometry import face_adjacency
from .base import MeshTransform


class FaceAdjacency(MeshTransform):
    """Sets ``edge_index`` ``[2, E]`` to the pairs of faces that share an edge.

    Any number of faces may share an edge; where more than 17 do, each is linked to 16
    of the others. Faces are also linked across seams, where vertices are duplicated.
    Pairs come in both directions, sorted, without self-loops.
    """

    def forward(self, data: MeshData) -> MeshData:
        data.edge_index = face_adjacency(data.welded_face)
        return data
