from collections.abc import Mapping, Sequence
from itertools import count, takewhile
from typing import NamedTuple

import torch
from torch import Tensor
from torch_geometric.data import Data

from ..utils.arrays import Array
from .structure import Structure


class PyramidLevel(NamedTuple):
    """One level of ``data.pyramid``: a graph of ``N`` nodes and ``E`` edges.

    Attributes:
        x: The node features, ``[N, C]``.
        edge_index: The edges, each from a neighbour to the node that it informs,
            ``[2, E]``.
        edge_attr: The edge features, ``[E, 8]``.
        parent: For each node, the node of the next coarser level that it is pooled
            into, ``[N]``. It is ``None`` on the coarsest level.
        share: Each node's weight in the mean that pools it into its parent, ``[N]``.
    """

    x: Tensor
    edge_index: Tensor
    edge_attr: Tensor
    parent: Tensor | None
    share: Tensor | None


class Pyramid(Structure):
    """A hierarchy of ever coarser graphs over a mesh. ``data.pyramid`` is the list of
    its :class:`PyramidLevel` objects, from the finest to the coarsest."""

    name = 'pyramid'
    made_by = 'ShapePyramid, ScenePyramid or CellPyramid'

    @staticmethod
    def store(data: Data, levels: Sequence[Mapping[str, Tensor | Array]]) -> None:
        """Replaces the pyramid of ``data``. Each of ``levels`` maps the field names of
        :class:`PyramidLevel` to their values."""
        for key in filter(Pyramid.owns, data.keys()):
            del data[key]
        device, store = data.pos.device, data._store
        for number, level in enumerate(levels):
            for field, value in level.items():
                store[_key(number, field)] = torch.as_tensor(value, device=device)

    @classmethod
    def increment(cls, data: Data, key: str) -> int:
        _, number, field = key.split('_', 2)
        above = {'edge_index': 0, 'parent': 1}.get(field)
        return 0 if above is None else len(data[_key(int(number) + above, 'x')])

    @classmethod
    def view(cls, data: Data) -> list[PyramidLevel]:
        numbers = takewhile(lambda number: _key(number, 'x') in data, count())
        return [
            PyramidLevel(*(data.get(_key(n, field)) for field in PyramidLevel._fields))
            for n in numbers
        ]


def _key(number: int, field: str) -> str:
    return f'pyramid_{number}_{field}'
