"""The object that every other part passes around."""

from .convert import as_mesh
from .mesh_data import MeshData

__all__ = ['MeshData', 'as_mesh']
