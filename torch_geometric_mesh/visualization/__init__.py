"""Pictures and pages of labelled meshes."""

from typing import TYPE_CHECKING, Any

from .mesh_view import MeshView
from .view import view

if TYPE_CHECKING:
    from .picture import plot_labels

__all__ = ['MeshView', 'plot_labels', 'view']


def __getattr__(name: str) -> Any:
    if name != 'plot_labels':
        raise AttributeError(f'module {__name__!r} has no attribute {name!r}')
    from .picture import plot_labels  # A page needs neither torch nor matplotlib.

    return plot_labels
