from ..data import MeshData
from ..geometry import component_eigenvectors, face_centroids
from .base import MeshTransform, positive


class LaplacianEigenvectors(MeshTransform):
    """Sets ``eigenvectors`` ``[F, K]``, for MeshFormer's LSE ablation.

    They are the lowest non-constant eigenvectors of each connected component, scaled
    to unit area, and are averaged over each face's vertices. Their signs are arbitrary.
    A component with too few vertices gets zeros in the remaining columns.

    Args:
        num_eigenvectors: How many to keep.
    """

    def __init__(self, num_eigenvectors: int = 16) -> None:
        self.num_eigenvectors = positive('num_eigenvectors', num_eigenvectors)

    def forward(self, data: MeshData) -> MeshData:
        face = data.welded_face
        vectors = component_eigenvectors(data.pos, face, self.num_eigenvectors)
        data.eigenvectors = face_centroids(vectors, face).float()
        return data
