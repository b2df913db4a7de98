from functools import lru_cache

import torch
from torch import Tensor
from torch_geometric.utils import scatter, softmax

from .sparse_attention import SparseAttention
from .transformer_block import TransformerBlock

_DENSE_RATIO = 16  # Up to so many pairs for each edge, a matrix is the faster way.
_LARGEST_GROUP = 256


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
        attr, is_auto = edge_attr.to(dtype), self.backend == 'auto'
        with torch.autocast(x.device.type, enabled=False):
            bias = self.bias.to(dtype).mm(attr.T)
            if is_auto and _is_in_groups(edge_index, len(x)):
                out, seen = _on_groups(query, key, value, attr, bias)
            else:
                is_dense = is_auto and len(x) ** 2 <= _DENSE_RATIO * len(attr)
                attend = _on_matrix if is_dense else _on_edges
                query = query * query.size(2) ** -0.5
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
        return self.around(x, lambda h: self.attention(h, edge_index, edge_attr))


def _is_in_groups(edge_index: Tensor, size: int) -> bool:
    """Whether the edges link all pairs within equal runs of nodes, by target and then
    by source, as those of a batch of shapes do. A GPU would have to be waited for."""
    if torch.compiler.is_compiling() or not edge_index.is_cpu or not size:
        return False
    group, rest = divmod(edge_index.size(1), size)
    fits = group > 0 and not rest and not size % group and group <= _LARGEST_GROUP
    return fits and edge_index.equal(_group_edges(size, group))


@lru_cache(4)
def _group_edges(size: int, group: int) -> Tensor:
    number = torch.arange(size * group, device='cpu')
    target = number // group
    return torch.stack([target - target % group + number % group, target])


def _on_groups(
    query: Tensor, key: Tensor, value: Tensor, attr: Tensor, bias: Tensor
) -> tuple[Tensor, Tensor]:
    """The weighted values ``[N, H, C / H]`` and edge features ``[N, H * D]``."""
    size, heads, width = query.shape
    group = len(attr) // size
    query, key, value = (
        each.transpose(0, 1).reshape(-1, group, width) for each in (query, key, value)
    )
    score = bias.view(-1, group, group).baddbmm(query, key.mT, alpha=width**-0.5)
    weight = score.softmax(2)
    out = weight.bmm(value).view(heads, size, width).transpose(0, 1)
    by_node = weight.view(heads, size, group).transpose(0, 1)
    return out, by_node.bmm(attr.reshape(size, group, -1)).flatten(1)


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
