"""Which keys each query sees, in forms that need no list of all pairs."""

from abc import ABC, abstractmethod
from functools import cached_property

import torch
from torch import Tensor

from .functional import dense_attention, supports_varlen, varlen_attention


class Pattern(ABC):
    """An attention pattern with structure, which stands for an ``edge_index``."""

    @property
    @abstractmethod
    def edge_index(self) -> Tensor:
        """All pairs, ``[2, E]``, from key to query: the pattern's definition."""

    @abstractmethod
    def attend(self, query: Tensor, key: Tensor, value: Tensor) -> Tensor:
        """Attention over those pairs: ``[N, H, D]``, 2 x ``[M, H, D]`` ->
        ``[N, H, D]``."""


class SegmentPattern(Pattern):
    """The queries of each segment see all keys of that segment.

    Args:
        queries: How many consecutive queries each segment has, ``[S]``.
        keys: Likewise for the keys; each segment needs one. (default: ``queries``)
    """

    def __init__(self, queries: Tensor, keys: Tensor | None = None) -> None:
        self.queries = queries
        self.keys = queries if keys is None else keys
        self._query_sizes = self.queries.tolist()
        self._key_sizes = self.keys.tolist()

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
            longest = max(self._query_sizes), max(self._key_sizes)
            return varlen_attention(
                query, key, value, self.queries, self.keys, *longest
            )
        segments = zip(
            query.split(self._query_sizes),
            key.split(self._key_sizes),
            value.split(self._key_sizes),
        )
        return torch.cat([dense_attention(*segment) for segment in segments])
