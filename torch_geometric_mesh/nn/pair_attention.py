import torch
from torch import Tensor
from torch.nn import Dropout, LayerNorm, Linear, ReLU, Sequential
from torch_geometric.nn.aggr import SumAggregation
from torch_geometric.utils import scatter, softmax

from ._basics import has_stock_parts, is_plain
from ._group_block import GroupBlock, is_in_groups
from .sparse_attention import SparseAttention
from .transformer_block import TransformerBlock

# A dense matrix of scores is faster while there are at most so many node pairs an edge.
_DENSE_RATIO = 16


class PairAttention(SparseAttention):
    r""":class:`SparseAttention` with edge features, such as the distance and the angles
    between two nodes. They bias the scores, and are appended to the values.

    .. math::
        \alpha_{ijh} = \mathrm{softmax}_j \Big(
        \frac{\mathbf{q}_{ih} \cdot \mathbf{k}_{jh}}{\sqrt{C / H}}
        + \mathbf{b}_h \cdot \mathbf{e}_{ji} \Big), \qquad
        \mathbf{x}'_i = \mathbf{W}_o \Big\Vert_h \sum_{j \to i} \alpha_{ijh}
        [\mathbf{v}_{jh} \Vert \mathbf{e}_{ji}]

    A head's output thus includes the mean distance to the nodes that it attends to. No
    edge may be given twice.

    Args:
        channels: The size :math:`C` of inputs and outputs.
        heads: The number of heads :math:`H`.
        edge_channels: The size :math:`D` of ``edge_attr``. Its first column should be a
            distance: the first head starts with a strong bias against distant nodes,
            and the last with none.
        backend: ``'auto'`` uses dense matrix products if at least a sixteenth of all
            pairs of nodes are edges; ``'scatter'`` always passes messages.

    Shapes:
        x ``[N, C]``, edge_index ``[2, E]``, edge_attr ``[E, D]`` -> ``[N, C]``
    """

    def __init__(
        self,
        channels: int,
        heads: int = 4,
        edge_channels: int = 8,
        backend: str = 'auto',
    ) -> None:
        super().__init__(channels, heads, backend)
        self.out = torch.nn.Linear(channels + heads * edge_channels, channels)
        self.bias = torch.nn.Parameter(torch.empty(heads, edge_channels))
        self.reset_parameters()

    def reset_parameters(self) -> None:
        if hasattr(self, 'bias'):  # The base class calls this before there is one.
            for layer in (self.query, self.key, self.value, self.out):
                layer.reset_parameters()
            torch.nn.init.normal_(self.bias, std=0.2)
            nearness = torch.linspace(1, 0, self.heads, device=self.bias.device)
            self.bias.data[:, 0] -= 2 * nearness**1.5

    def forward(self, x: Tensor, edge_index: Tensor, edge_attr: Tensor) -> Tensor:  # type: ignore[override]
        dtype = torch.promote_types(x.dtype, torch.float32)
        query, key, value = (
            layer(x).unflatten(1, (self.heads, -1)).to(dtype)
            for layer in (self.query, self.key, self.value)
        )
        query, attr = query * query.size(2) ** -0.5, edge_attr.to(dtype)
        is_dense = self.backend == 'auto' and len(x) ** 2 <= _DENSE_RATIO * len(attr)
        with torch.autocast(x.device.type, enabled=False):
            bias = self.bias.to(dtype) @ attr.T
            attend = _on_matrix if is_dense else _on_edges
            out, weight = attend(query, key, value, edge_index, bias)
            seen = weight.T.contiguous()[:, :, None] * attr[:, None]
            seen = scatter(seen.flatten(1), edge_index[1], 0, len(x))
        return self.out(torch.cat([out.flatten(1), seen], dim=1).to(x.dtype))


_PARTS = [PairAttention, SumAggregation, *[Linear] * 4]
_PARTS += [Sequential, Linear, ReLU, Linear, LayerNorm, LayerNorm, Dropout]


class PairBlock(TransformerBlock):
    """A pre-norm :class:`TransformerBlock` whose attention is :class:`PairAttention`.
    It takes the same arguments and shapes as that layer."""

    def __init__(
        self,
        channels: int,
        heads: int = 4,
        edge_channels: int = 8,
        backend: str = 'auto',
    ) -> None:
        super().__init__(channels, heads, backend, norm_first=True)
        self.attention = PairAttention(channels, heads, edge_channels, backend)

    def reset_parameters(self) -> None:
        for layer in (self.attention, self.mlp[0], self.mlp[2], self.norm1, self.norm2):
            layer.reset_parameters()  # type: ignore[operator]

    def forward(self, x: Tensor, edge_index: Tensor, edge_attr: Tensor) -> Tensor:  # type: ignore[override]
        if self._is_fused(x, edge_index, edge_attr) and (weights := self._weights()):
            return GroupBlock.apply(x, edge_attr, self.norm1.eps, *weights)
        return self.around(x, lambda h: self.attention(h, edge_index, edge_attr))

    def _weights(self) -> list[Tensor]:
        """The weights in the order of :class:`GroupBlock`, or none if a layer was
        replaced by one with other parameters."""
        attention, (first, _, second) = self.attention, self.mlp
        layers = attention.query, attention.key, attention.value, attention.out
        layers += first, second, self.norm1, self.norm2  # type: ignore[assignment]
        weights = [w for a in layers for w in (a.weight, a.bias)]
        if weights.pop(3) is not None or any(w is None for w in weights):  # Key bias.
            return []
        return [attention.bias, *weights]  # type: ignore[list-item]

    def _is_fused(self, x: Tensor, edge_index: Tensor, edge_attr: Tensor) -> bool:
        return (
            is_plain(x)
            and has_stock_parts(self, _PARTS)
            and self.attention.backend == 'auto'
            and self.norm_first
            and self.norm1.eps == self.norm2.eps
            and edge_attr.dtype == x.dtype
            and not (edge_attr.requires_grad or self.dropout.p)
            and len(edge_attr) == edge_index.size(1)
            and is_in_groups(edge_index, len(x))
        )


def _on_edges(
    query: Tensor, key: Tensor, value: Tensor, edge_index: Tensor, bias: Tensor
) -> tuple[Tensor, Tensor]:
    """The weighted values ``[N, H, C / H]`` and the weights ``[H, E]``."""
    source, target = edge_index
    score = (query.index_select(0, target) * key.index_select(0, source)).sum(2)
    weight = softmax(score + bias.T, target, num_nodes=len(query))
    messages = weight[:, :, None] * value.index_select(0, source)
    return torch.zeros_like(value).index_add_(0, target, messages), weight.T


def _on_matrix(
    query: Tensor, key: Tensor, value: Tensor, edge_index: Tensor, bias: Tensor
) -> tuple[Tensor, Tensor]:
    size, heads = query.shape[:2]
    place = (edge_index[1] * size + edge_index[0]).expand(heads, -1)
    mask = bias.new_full((heads, size * size), -1e30).scatter_(1, place, bias)
    score = mask.view(heads, size, size).baddbmm(
        query.transpose(0, 1), key.permute(1, 2, 0)
    )
    weight = score.softmax(2)
    linked = query.new_zeros(size, 1, 1).index_fill_(0, edge_index[1], 1)
    out = (weight @ value.transpose(0, 1)).transpose(0, 1) * linked
    return out, weight.flatten(1).gather(1, place)
