from dataclasses import dataclass, field

import torch
from torch import Tensor


@dataclass(frozen=True, eq=False)
class Channels:
    """The named values that a mesh file holds beside its geometry: ``data.channels``.

    Each keeps the file's name and type, and stays on the CPU. Colours are ``'color'``,
    uint8 ``[N, 3]``. Files differ in their channels, so a batch holds a list with one
    of these for each mesh.

    Attributes:
        face: Values ``[F, ...]``, one for each triangle.
        vertex: Values ``[V, ...]``.
    """

    face: dict[str, Tensor] = field(default_factory=dict)
    vertex: dict[str, Tensor] = field(default_factory=dict)

    def __contains__(self, name: str) -> bool:
        return name in self.face or name in self.vertex

    def __repr__(self) -> str:
        return f'Channels(face={list(self.face)}, vertex={list(self.vertex)})'

    def select(self, face: Tensor, vertex: Tensor) -> 'Channels':
        """The values at these indices of faces and vertices."""
        return Channels(_rows(self.face, face), _rows(self.vertex, vertex))


def _rows(values: dict[str, Tensor], index: Tensor) -> dict[str, Tensor]:
    # Through NumPy, since torch cannot index all unsigned types.
    rows = index.numpy(force=True)
    return {k: torch.from_numpy(v.numpy()[rows]) for k, v in values.items()}
