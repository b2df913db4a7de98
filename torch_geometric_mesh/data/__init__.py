"""The object that every other part passes around."""

from .channels import Channels
from .convert import as_mesh
from .mesh_data import MeshData
from .pyramid import Pyramid, PyramidLevel
from .structure import Structure, StructuredData
from .tokens import Tokens

__all__ = [
    'Channels',
    'MeshData',
    'Pyramid',
    'PyramidLevel',
    'Structure',
    'StructuredData',
    'Tokens',
    'as_mesh',
]
