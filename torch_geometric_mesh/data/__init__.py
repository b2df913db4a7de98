"""The object that every other part passes around."""

from .convert import as_mesh
from .mesh_data import MeshData
from .pyramid import PyramidLevel
from .tokens import Tokens

__all__ = ['MeshData', 'PyramidLevel', 'Tokens', 'as_mesh']
