"""Pictures of labelled meshes."""

from .picture import plot_labels

__all__ = ['plot_labels']
