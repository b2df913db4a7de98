import torch
from torch import Tensor
from torch_geometric.utils import scatter, softmax

from ._basics import has_hooks
from ._conv_block import is_plain
from ._group_block import GroupBlock, is_in_groups
from .sparse_attention import SparseAttention
from .transformer_block import TransformerBlock

_DENSE_RATIO = 16  # Up to so many pairs for each edge, a matrix is the faster way.


class PairAttention(SparseAttention):
    r""":class:`SparseAttention` that also sees how the two nodes of an edge lie.

    .. math::
        \alpha_{ijh} = \mathrm{softmax}_j \Big(
        \frac{\mathbf{q}_{ih} \cdot \mathbf{k}_{jh}}{\sqrt{C / H}}
        + \mathbf{b}_h \cdot \mathbf{e}_{ji} \Big), \qquad
        \mathbf{x}'_i = \mathbf{W}_o \Big\Vert_h \sum_{j \to i} \alpha_{ijh}
        [\mathbf{v}_{jh} \Vert \mathbf{e}_{ji}]

    A head can thus report how far away the things are that it looks for. No edge may
    be given twice.

    Args:
        channels: The size :math:`C` of inputs and outputs.
        heads: The number of heads :math:`H`.
        edge_channels: The size :math:`D` of ``edge_attr``, whose first column should be
            a distance: heads start out with ranges from short to unlimited in it.
        backend: ``'auto'`` uses matrix products where many pairs are edges.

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


class PairBlock(TransformerBlock):
    """A pre-norm :class:`TransformerBlock` around :class:`PairAttention`, whose
    arguments and shapes it has."""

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
        if not self._is_fused(x, edge_index, edge_attr):
            return self.around(x, lambda h: self.attention(h, edge_index, edge_attr))
        attention, (first, _, second) = self.attention, self.mlp
        layers = attention.query, attention.key, attention.value, attention.out
        layers += first, second, self.norm1, self.norm2  # type: ignore[assignment]
        weights = [w for a in layers for w in (a.weight, a.bias) if w is not None]
        return GroupBlock.apply(x, edge_attr, self.norm1.eps, attention.bias, *weights)

    def _is_fused(self, x: Tensor, edge_index: Tensor, edge_attr: Tensor) -> bool:
        return (
            is_plain(x)
            and self.attention.backend == 'auto'
            and edge_attr.dtype == x.dtype
            and not (edge_attr.requires_grad or self.dropout.p)
            and len(edge_attr) == edge_index.size(1)
            and not has_hooks(self.attention)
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
