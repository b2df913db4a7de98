from dataclasses import dataclass, field

import torch
from torch import Tensor


@dataclass(frozen=True, eq=False)
class Channels:
    """The colours and other properties of a mesh file, as ``data.channels``.

    Each channel keeps its name and type from the file, and stays on the CPU. Colours
    are the channel ``'color'``, uint8 ``[N, 3]``. Files differ in their channels, so a
    batch holds a list with one :class:`Channels` for each mesh.

    Attributes:
        face: The channels with a row for each triangle, ``[F, ...]``, by name.
        vertex: The channels with a row for each vertex, ``[V, ...]``, by name.
    """

    face: dict[str, Tensor] = field(default_factory=dict)
    vertex: dict[str, Tensor] = field(default_factory=dict)

    def __contains__(self, name: str) -> bool:
        return name in self.face or name in self.vertex

    def __repr__(self) -> str:
        return f'Channels(face={list(self.face)}, vertex={list(self.vertex)})'

    def select(self, face: Tensor, vertex: Tensor) -> 'Channels':
        """Returns the channels of the faces and vertices with these indices."""
        return Channels(_rows(self.face, face), _rows(self.vertex, vertex))


def _rows(values: dict[str, Tensor], index: Tensor) -> dict[str, Tensor]:
    # Through NumPy, since torch cannot index all unsigned types.
    rows = index.numpy(force=True)
    return {k: torch.from_numpy(v.numpy()[rows]) for k, v in values.items()}
