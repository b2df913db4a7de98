from typing import Any

import torch
from torch import Tensor
from torch_geometric.data import Data
from torch_geometric.transforms import BaseTransform

from ..data import as_mesh
from ..data.convert import single_mesh


class _Transform(BaseTransform):
    def __repr__(self) -> str:
        options = ', '.join(f'{key}={value!r}' for key, value in vars(self).items())
        return f'{type(self).__name__}({options})'


class CellTransform(_Transform):
    """A transform whose ``forward`` is given the result of ``SurfaceCells``."""

    def __call__(self, data: Data) -> Any:
        single_mesh(data, type(self).__name__)
        if 'cell_key' not in data:
            raise ValueError(f'{type(self).__name__} needs the result of SurfaceCells')
        return super().__call__(data)


class MeshTransform(_Transform):
    """A transform whose ``forward`` is given a welded ``MeshData``.

    Its attributes are its options, so ``repr`` shows them all.
    """

    takes_batches = False

    def __call__(self, data: Data) -> Any:
        if not self.takes_batches:
            single_mesh(data, type(self).__name__)
        return self.forward(as_mesh(data))


def positive(name: str, value: int) -> int:
    if value < 1 or value != int(value):
        raise ValueError(f"'{name}' must be a positive integer, got {value}")
    return int(value)


def axis_number(name: str, value: int) -> int:
    if value not in (0, 1, 2):
        raise ValueError(f"'{name}' must be 0, 1 or 2, got {value}")
    return int(value)


def draw_seed(seed: int | None) -> int:
    """``seed``, or for ``None`` a new one from torch's generator."""
    return int(torch.randint(1 << 31, ())) if seed is None else seed


def append_features(data: Data, columns: list[Tensor]) -> Tensor:
    """Returns the columns of ``data.x``, if there are any, followed by ``columns``."""
    if data.x is not None:
        columns = [data.x[:, None] if data.x.dim() == 1 else data.x, *columns]
    return torch.cat(columns, dim=1) if len(columns) > 1 else columns[0]
