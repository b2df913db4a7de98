"""Helpers for transforms that return a *stand-in*: a repaired, simplified or resampled
surface that the model labels in place of the original mesh."""

from typing import TypeVar

from torch import Tensor
from torch_geometric.data import Data

from ..data import MeshData

D = TypeVar('D', bound=Data)


def stand_in(new: D, old: Data, node: Tensor) -> D:
    """Sets ``new.source_node``: the node of ``new`` for each face of the raw mesh.

    Args:
        new: The stand-in, which is returned.
        old: The mesh that it was made from, which may be a stand-in itself.
        node: The node of ``new`` for each node of ``old``.
    """
    new.source_node = node[old.source_node] if 'source_node' in old else node
    return new


def place(data: MeshData, coordinates: Tensor) -> MeshData:
    """Gives the vertices new float64 coordinates, with ``origin`` in their middle."""
    placed = MeshData.from_coordinates(coordinates, data.face.cpu())
    data.pos = placed.pos.to(data.pos.device)
    data.origin, data.file_pos = placed.origin, placed.file_pos
    return data
