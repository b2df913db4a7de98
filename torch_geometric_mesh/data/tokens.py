from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor
from torch_geometric.data import Data

from .structure import Structure

# Each field of Tokens, and the attribute of the mesh that holds it.
_KEYS = {
    'group': 'token_group',
    'count': 'token_count',
    'level': 'token_level',
    'ratios': 'token_ratios',
    'home': 'token_home',
    'nearest': 'vertex_token',
    'weight': 'vertex_token_weight',
}


@dataclass
class Tokens(Structure):
    """MeshFormer's tokens, which ``GeodesicRadius`` stores, as ``data.tokens``.

    A token is a sampled vertex. There are ``M`` of them in the ``B`` meshes of a batch.
    Each has ``R`` ranges, which are geodesic balls of growing radius around it.

    Attributes:
        group: For each token, its own vertex and then the nearest others, ``[M, G]``.
        count: The number of tokens in each mesh, ``[B]``.
        level: A flattened ``[count, count]`` uint8 matrix for each mesh, concatenated.
            Entry ``(i, j)`` is the smallest range of token ``i`` that contains token
            ``j``.
        ratios: The radii of each mesh's ranges, as fractions of a token's largest
            geodesic distance, ``[B, R]``.
        home: For each token, the nearest of the faces at its vertex, ``[M]``.
        nearest: Each vertex's three nearest tokens along the surface, ``[V, 3]``.
        weight: The weights that interpolate those three tokens at the vertex,
            ``[V, 3]``.
        face: The mesh's faces, ``[3, F]``.
    """

    name = 'tokens'
    made_by = 'GeodesicRadius'

    group: Tensor
    count: Tensor
    level: Tensor
    ratios: Tensor
    home: Tensor
    nearest: Tensor
    weight: Tensor
    face: Tensor
    # The attention pattern of each range, which layers with that range share.
    cache: dict[int, Any] = field(default_factory=dict, repr=False)

    @classmethod
    def owns(cls, key: str) -> bool:
        return key in _KEYS.values()

    @classmethod
    def increment(cls, data: Data, key: str) -> int:
        return {
            'token_group': data.num_vertices,
            'token_home': data.num_nodes,
            'vertex_token': len(data.token_group),
        }.get(key, 0)

    @classmethod
    def view(cls, data: Data) -> 'Tokens':
        return cls(**{field: data[key] for field, key in _KEYS.items()}, face=data.face)

    @property
    def batch(self) -> Tensor:
        """The index of each token's mesh in the batch, ``[M]``."""
        return torch.repeat_interleave(self.count)

    def levels(self) -> list[Tensor]:
        """Returns :attr:`level` as a matrix for each mesh."""
        counts = self.count.tolist()
        parts = self.level.split([n * n for n in counts])
        return [part.view(n, n) for part, n in zip(parts, counts)]

    def check_scale(self, scale: int) -> int:
        """Checks the index of a range, and resolves a negative one as Python does."""
        ranges = self.ratios.size(1)
        if not -ranges <= scale < ranges:
            raise ValueError(f'there is no range {scale}: the mesh has {ranges}')
        return scale % ranges

    def masks(self, scale: int) -> list[Tensor]:
        """Returns a matrix for each mesh, whose entry ``(i, j)`` says whether token
        ``j`` is within range ``scale`` of token ``i``."""
        return [level <= self.check_scale(scale) for level in self.levels()]

    def edge_index(self, scale: int) -> Tensor:
        """Returns edges ``[2, E]`` to each token from those in its range ``scale``."""
        first = self.count.cumsum(0) - self.count
        pairs = [mask.nonzero() + n for mask, n in zip(self.masks(scale), first)]
        return torch.cat(pairs).T.flip(0)

    def to_faces(self, x: Tensor) -> Tensor:
        """Interpolates token features ``[M, C]`` at the vertices, and averages them
        over each face's corners, which gives ``[F, C]``."""
        # With channels first, the backward pass is a fast scatter along rows.
        x = (_take(x.T.contiguous(), self.nearest.T) * self.weight.T).sum(1)
        return _take(x, self.face).mean(1).T


def _take(x: Tensor, index: Tensor) -> Tensor:
    return x.gather(1, index.flatten().expand(len(x), -1)).unflatten(1, index.shape)
