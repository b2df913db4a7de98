"""Mesh and label files, in and out."""

from .labels import read_labels, write_labels
from .mesh import MESH_SUFFIXES, read_mesh, write_mesh
from .palette import label_colors
from .texture import read_texture

__all__ = [
    'MESH_SUFFIXES',
    'label_colors',
    'read_labels',
    'read_mesh',
    'read_texture',
    'write_labels',
    'write_mesh',
]
