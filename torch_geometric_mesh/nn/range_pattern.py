from torch import Tensor

from ..data import Tokens
from .functional import Tile, tiled_attention
from .pattern import Pattern, runs

_ROWS = 128  # The number of queries in a tile.
_WORTH_TILING = 768  # A mesh with up to this many tokens is one tile.


class RangePattern(Pattern):
    """Each token sees the tokens within one of its geodesic ranges.

    Tokens are in spatial order, so consecutive ones share most of their keys. The fused
    path gathers just those keys, and masks the pairs that are out of range.

    Args:
        tokens: ``data.tokens``.
        scale: The index of the range among the ``ratios`` of ``GeodesicRadius``.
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
        tiles, scale = [], self.tokens.check_scale(self.scale)
        for mesh, level in zip(runs(self.tokens.count.tolist()), self.tokens.levels()):
            if level.amax() <= scale:
                tiles.append(Tile(mesh, mesh))
            elif len(level) <= _WORTH_TILING or not level.is_cpu:
                tiles.append(Tile(mesh, mesh, _beyond(level, scale)))
            else:
                for start in range(0, len(level), _ROWS):
                    part = level[start : start + _ROWS]
                    keys = (part.amin(0) <= scale).nonzero().view(-1)
                    rows = slice(mesh.start + start, mesh.start + start + len(part))
                    hidden = _beyond(part.gather(1, keys.expand(len(part), -1)), scale)
                    tiles.append(Tile(rows, mesh.start + keys, hidden))
        return tiles


def _beyond(level: Tensor, scale: int) -> Tensor:
    """``level > scale`` as uint8, in a form that torch vectorises."""
    return level.clamp(scale, scale + 1).sub_(scale)
