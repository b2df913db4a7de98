""":class:`MeshData`, the PyG data object of a mesh, and the structures in it."""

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
