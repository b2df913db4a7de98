import torch
from torch import Tensor

from ..data import Tokens
from .functional import Tile, tiled_attention
from .pattern import Pattern, runs

_ROWS = 128
_WORTH_TILING = 768


class RangePattern(Pattern):
    """Each token sees the tokens within one of its geodesic ranges.

    Tokens are in spatial order, so a run of them shares most of its keys. The fused
    path gathers just those, and masks the pairs that are out of range.

    Args:
        tokens: ``data.tokens``.
        scale: The number of the range.
    """

    def __init__(self, tokens: Tokens, scale: int) -> None:
        self.tokens, self.scale = tokens, scale
        self.size = len(tokens.group), len(tokens.group)

    @property
    def edge_index(self) -> Tensor:
        return self.tokens.edge_index(self.scale)

    def attend(self, query: Tensor, key: Tensor, value: Tensor) -> Tensor:
        if self.scale not in self.tokens.cache:
            self.tokens.cache[self.scale] = self._tiles()
        return tiled_attention(query, key, value, self.tokens.cache[self.scale])

    def _tiles(self) -> list[Tile]:
        tiles = []
        meshes = runs(self.tokens.count.tolist())
        for mesh, mask in zip(meshes, self.tokens.masks(self.scale)):
            mask = mask.view(torch.uint8)  # Reductions over bytes are faster.
            if mask.min():
                tiles.append(Tile(mesh, mesh))
            elif len(mask) <= _WORTH_TILING or not mask.is_cpu:
                tiles.append(Tile(mesh, mesh, _bias(mask)))
            else:
                for start in range(0, len(mask), _ROWS):
                    part = mask[start : start + _ROWS]
                    keys = part.amax(0).nonzero().view(-1)
                    rows = slice(mesh.start + start, mesh.start + start + len(part))
                    bias = _bias(part.gather(1, keys.expand(len(part), -1)))
                    tiles.append(Tile(rows, mesh.start + keys, bias))
        return tiles


def _bias(mask: Tensor) -> Tensor:
    """0 where ``mask`` is 1, and ``-inf`` where it is 0."""
    return mask.float().reciprocal_().neg_().add_(1)
