"""Plain functions on ``pos`` ``[V, 3]`` and ``face`` ``[3, F]``."""

from .adjacency import face_adjacency
from .faces import face_areas_normals, face_centroids, majority, neighbor_angles
from .geodesic import geodesic_distance
from .heights import local_heights
from .kmeans import kmeans
from .laplacian import laplacian
from .orientation import inward_faces
from .partition import partition_points
from .rasterize import texture_samples, texture_statistics
from .sampling import farthest_points
from .simplify import simplify
from .spectrum import (
    component_eigenvectors,
    heat_kernel_signature,
    laplacian_eigenpairs,
)
from .weld import used_vertices, weld_vertices

__all__ = [
    'component_eigenvectors',
    'face_adjacency',
    'face_areas_normals',
    'face_centroids',
    'farthest_points',
    'geodesic_distance',
    'heat_kernel_signature',
    'inward_faces',
    'kmeans',
    'laplacian',
    'laplacian_eigenpairs',
    'local_heights',
    'majority',
    'neighbor_angles',
    'partition_points',
    'simplify',
    'texture_samples',
    'texture_statistics',
    'used_vertices',
    'weld_vertices',
]
