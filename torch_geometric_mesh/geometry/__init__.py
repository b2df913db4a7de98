"""Plain functions on ``pos`` ``[V, 3]`` and ``face`` ``[3, F]``."""

from .adjacency import face_adjacency
from .faces import face_areas_normals, face_centroids, majority, neighbor_angles
from .kmeans import kmeans
from .partition import partition_points
from .rasterize import texture_statistics
from .weld import used_vertices, weld_vertices

__all__ = [
    'face_adjacency',
    'face_areas_normals',
    'face_centroids',
    'kmeans',
    'majority',
    'neighbor_angles',
    'partition_points',
    'texture_statistics',
    'used_vertices',
    'weld_vertices',
]
