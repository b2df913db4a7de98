"""Pictures and pages of labelled meshes."""

from .mesh_view import MeshView
from .picture import plot_labels
from .view import view

__all__ = ['MeshView', 'plot_labels', 'view']
