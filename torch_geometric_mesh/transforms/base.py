from typing import Any

from torch_geometric.data import Data
from torch_geometric.transforms import BaseTransform

from ..data import as_mesh
from ..data.convert import single_mesh


class MeshTransform(BaseTransform):
    """A transform whose ``forward`` is given a welded ``MeshData``.

    Its attributes are its options, so ``repr`` shows them all.
    """

    takes_batches = False

    def __call__(self, data: Data) -> Any:
        if not self.takes_batches:
            single_mesh(data, type(self).__name__)
        return self.forward(as_mesh(data))

    def __repr__(self) -> str:
        options = ', '.join(f'{key}={value!r}' for key, value in vars(self).items())
        return f'{type(self).__name__}({options})'


def positive(name: str, value: int) -> int:
    if value < 1 or value != int(value):
        raise ValueError(f"'{name}' must be a positive integer, got {value}")
    return int(value)
