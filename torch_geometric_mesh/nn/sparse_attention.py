import math

import torch
from torch import Tensor
from torch_geometric.utils import softmax

from ._basics import FusedMessagePassing, check_backend, glorot
from ._edge_attention import can_attend, edge_attention
from .pattern import Pattern


class SparseAttention(FusedMessagePassing):
    r"""Multi-head dot-product attention along the edges of any graph.

    .. math::
        \mathbf{x}'_i = \mathbf{W}_o \Big\Vert_{h} \sum_{j \to i}
        \mathrm{softmax}_j \Big(
        \frac{\mathbf{q}_{ih} \cdot \mathbf{k}_{jh}}{\sqrt{C / H}} \Big)
        \mathbf{v}_{jh}

    Edges run from key to query. A query without edges gets the output layer's bias.

    Passing a message along each edge takes memory for edges x channels. Two fused paths
    give the same values and gradients without storing messages: one for a
    :class:`Pattern` in place of ``edge_index``, and one for any ``edge_index`` on a
    CPU. The second falls back to messages for hooks, explainers, subclasses that change
    them, and ``torch.compile``.

    Args:
        channels: The size :math:`C` of inputs and outputs.
        heads: The number of heads :math:`H`, which must divide ``channels``.
        backend: ``'auto'`` is fused where it can be; ``'scatter'`` never is.

    Shapes:
        x ``[N, C]``, or (source ``[M, C]``, target ``[N, C]``);
        edge_index ``[2, E]`` -> ``[N, C]``
    """

    def __init__(self, channels: int, heads: int = 1, backend: str = 'auto') -> None:
        super().__init__(aggr='sum', node_dim=0)
        if heads < 1 or channels % heads:
            raise ValueError(f"'heads' ({heads}) must divide 'channels' ({channels})")
        self.channels = channels
        self.heads = heads
        self.backend = check_backend(backend)
        self.query = torch.nn.Linear(channels, channels)
        # Softmax cancels a bias on the keys.
        self.key = torch.nn.Linear(channels, channels, bias=False)
        self.value = torch.nn.Linear(channels, channels)
        self.out = torch.nn.Linear(channels, channels)
        self.reset_parameters()

    def reset_parameters(self) -> None:
        super().reset_parameters()
        glorot(self)

    def forward(
        self, x: Tensor | tuple[Tensor, Tensor], edge_index: Tensor | Pattern
    ) -> Tensor:
        source, target = (x, x) if isinstance(x, Tensor) else x
        shape = (self.heads, self.channels // self.heads)
        query = self.query(target).unflatten(1, shape)
        key = self.key(source).unflatten(1, shape)
        value = self.value(source).unflatten(1, shape)
        size = (len(source), len(target))
        if isinstance(edge_index, Pattern):
            if edge_index.size != size:
                raise ValueError(
                    f'the pattern is for {edge_index.size} keys and queries, got {size}'
                )
            if self.backend == 'auto':
                return self.out(edge_index.attend(query, key, value).flatten(1))
            edge_index = edge_index.edge_index

        def scatter(query: Tensor, key: Tensor, value: Tensor) -> Tensor:
            return self.propagate(
                edge_index, query=query, key=key, value=value, size=size
            )

        may_fuse = can_attend(query, key, edge_index)
        if may_fuse and self._may_skip_messages(SparseAttention):
            out = edge_attention(query, key, value, edge_index, scatter)
        else:
            out = scatter(query, key, value)
        return self.out(out.flatten(1).to(value.dtype))

    def message(
        self,
        query_i: Tensor,
        key_j: Tensor,
        value_j: Tensor,
        index: Tensor,
        size_i: int,
    ) -> Tensor:
        # Sums over many edges need more digits than half precision has.
        dtype = torch.promote_types(query_i.dtype, torch.float32)
        score = (query_i.to(dtype) * key_j).sum(-1) / math.sqrt(query_i.size(-1))
        return softmax(score, index, num_nodes=size_i).unsqueeze(-1) * value_j

    def __repr__(self) -> str:
        options = f'{self.channels}, heads={self.heads}, backend={self.backend!r}'
        return f'{type(self).__name__}({options})'
