"""Which keys each query sees, in forms that need no list of all pairs."""

from abc import ABC, abstractmethod
from functools import cached_property
from itertools import accumulate, pairwise

import torch
from torch import Tensor

from .functional import Tile, supports_varlen, tiled_attention, varlen_attention


class Pattern(ABC):
    """A structured attention pattern, which layers accept in place of ``edge_index``.

    Attributes:
        size: The numbers of keys and of queries.
    """

    size: tuple[int, int]

    @property
    @abstractmethod
    def edge_index(self) -> Tensor:
        """The equivalent list of edges from key to query, ``[2, E]``."""

    @abstractmethod
    def attend(self, query: Tensor, key: Tensor, value: Tensor) -> Tensor:
        """Computes the attention along those edges, from queries ``[N, H, D]`` and from
        keys and values ``[M, H, D]``. The result is ``[N, H, D]``."""


class SegmentPattern(Pattern):
    """The queries of each segment see all keys of that segment.

    Args:
        queries: How many consecutive queries each segment has, ``[S]``.
        keys: How many consecutive keys each segment has, ``[S]``. A segment with
            queries needs at least one. (default: ``queries``)
    """

    def __init__(self, queries: Tensor, keys: Tensor | None = None) -> None:
        self.queries = queries
        self.keys = queries if keys is None else keys
        if self.keys.shape != queries.shape or (self.keys[queries > 0] < 1).any():
            raise ValueError('each segment with queries needs at least one key')
        self.size = int(self.keys.sum()), int(queries.sum())

    @cached_property
    def edge_index(self) -> Tensor:
        degree = self.keys.repeat_interleave(self.queries)
        first_key = (self.keys.cumsum(0) - self.keys).repeat_interleave(self.queries)
        query = torch.repeat_interleave(degree)
        shift = first_key - (degree.cumsum(0) - degree)
        key = torch.arange(len(query), device=query.device) + shift[query]
        return torch.stack([key, query])

    def attend(self, query: Tensor, key: Tensor, value: Tensor) -> Tensor:
        if len(query) == 0:
            return query
        if supports_varlen(query):
            sizes = self.queries, self.keys
            return varlen_attention(query, key, value, *sizes, *self._longest)
        return tiled_attention(query, key, value, self._tiles)

    @cached_property
    def _longest(self) -> tuple[int, int]:
        return int(self.queries.max()), int(self.keys.max())

    @cached_property
    def _tiles(self) -> list[Tile]:
        pairs = zip(runs(self.queries.tolist()), runs(self.keys.tolist()))
        return [Tile(rows, keys) for rows, keys in pairs if rows.stop > rows.start]


def runs(sizes: list[int]) -> list[slice]:
    """The slices of consecutive runs of these sizes."""
    return [slice(*pair) for pair in pairwise(accumulate(sizes, initial=0))]
