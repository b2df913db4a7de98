"""Datasets of labelled meshes."""

from .base import MeshDataset
from .hessigheim3d import Hessigheim3D
from .synthetic_town import SyntheticTown

__all__ = ['Hessigheim3D', 'MeshDataset', 'SyntheticTown']
