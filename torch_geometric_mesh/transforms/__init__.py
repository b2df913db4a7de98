"""PyG transforms for meshes: ``import torch_geometric_mesh.transforms as MT``."""

from .base import MeshTransform
from .face_adjacency import FaceAdjacency
from .face_geom_features import FaceGeomFeatures
from .gaussian_jitter import GaussianJitter
from .kmeans_clusters import KMeansClusters
from .random_cluster_crop import RandomClusterCrop
from .random_mirror import RandomMirror
from .random_rotate_3d import RandomRotate3D
from .texture_stats import TextureStats
from .to_face_graph import ToFaceGraph

__all__ = [
    'FaceAdjacency',
    'FaceGeomFeatures',
    'GaussianJitter',
    'KMeansClusters',
    'MeshTransform',
    'RandomClusterCrop',
    'RandomMirror',
    'RandomRotate3D',
    'TextureStats',
    'ToFaceGraph',
]
