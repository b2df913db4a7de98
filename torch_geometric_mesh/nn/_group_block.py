"""A :class:`PairBlock` as one autograd operator, for graphs that consist of fully
connected groups of equal size, such as the regions of a batch of shapes.

A shape has only some dozens of regions, so each of autograd's operators would cost
several times its arithmetic.
"""

from functools import lru_cache
from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

_LARGEST_GROUP = 256
_aten = torch.ops.aten


def is_in_groups(edge_index: Tensor, size: int) -> bool:
    """Whether the ``size`` nodes fall into consecutive groups of equal size, and the
    edges are all pairs within each group, sorted by target and then by source."""
    group, rest = divmod(edge_index.size(1), max(size, 1))
    fits = 0 < group <= _LARGEST_GROUP and not rest and not size % group
    return fits and edge_index.equal(_group_edges(size, group))


@lru_cache(4)
def _group_edges(size: int, group: int) -> Tensor:
    number = torch.arange(size * group, device='cpu')
    target = number // group
    return torch.stack([target - target % group + number % group, target])


class GroupBlock(torch.autograd.Function):
    """The shapes below are for N nodes in groups of K, H heads of width W, and D edge
    channels. ``weights`` are the attention's edge bias, and then the parameters of the
    query, key, value and output layers, the MLP and the two norms."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, attr: Tensor, eps: float, *weights: Tensor) -> Any:
        edge_bias, query, query_bias, key, value, value_bias, out, out_bias = weights[
            :8
        ]
        first, first_bias, second, second_bias = weights[8:12]
        (size, channels), heads = x.shape, len(edge_bias)
        group, width = len(attr) // size, channels // heads

        normed, *stats = _aten.native_layer_norm(x, [channels], *weights[12:14], eps)
        project = torch.cat([query, key, value])
        bias = torch.cat([query_bias, torch.zeros_like(query_bias), value_bias])
        qkv = torch.addmm(bias, normed, project.T).view(size, 3, heads, width)
        qkv = qkv.permute(1, 2, 0, 3).reshape(3, -1, group, width)
        q, k, v = qkv.unbind()  # [H * N / K, K, W]
        score = edge_bias.mm(attr.T).view(-1, group, group)
        weight = score.baddbmm_(q, k.mT, alpha=width**-0.5).softmax(2)
        values = weight.bmm(v).view(heads, size, width).transpose(0, 1)
        by_node = weight.view(heads, size, group).transpose(0, 1)  # [N, H, K]
        seen = by_node.bmm(attr.reshape(size, group, -1))  # [N, H, D]
        found = torch.cat([values.flatten(1), seen.flatten(1)], dim=1)
        middle = (x + out_bias).addmm_(found, out.T)

        again, *stats2 = _aten.native_layer_norm(middle, [channels], *weights[14:], eps)
        hidden = torch.addmm(first_bias, again, first.T).relu_()
        ctx.save_for_backward(x, attr, *weights)
        ctx.attention = normed, stats, project, qkv, weight, found
        ctx.mlp = middle, again, stats2, hidden
        return (middle + second_bias).addmm_(hidden, second.T)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        x, attr, *weights = ctx.saved_tensors
        normed, stats, project, qkv, weight, found = ctx.attention
        middle, again, stats2, hidden = ctx.mlp
        out, first, second = weights[6], weights[8], weights[10]
        (size, channels), heads, (group, width) = (
            x.shape,
            len(weights[0]),
            qkv.shape[2:],
        )

        d_hidden = _aten.threshold_backward(grad.mm(second), hidden, 0)
        d_mlp = d_hidden.T.mm(again), d_hidden.sum(0), grad.T.mm(hidden), grad.sum(0)
        d_middle, *d_norm2 = _norm_back(
            d_hidden.mm(first), middle, stats2, weights[14:]
        )
        d_middle += grad

        d_values, d_seen = d_middle.mm(out).tensor_split([channels], dim=1)
        d_values = d_values.view(size, heads, width).transpose(0, 1)
        d_values = d_values.reshape(-1, group, width)
        d_seen = d_seen.view(size, heads, -1).bmm(attr.reshape(size, group, -1).mT)
        q, k, v = qkv.unbind()
        d_weight = d_seen.transpose(0, 1).reshape(weight.shape).baddbmm(d_values, v.mT)
        d_score = torch._softmax_backward_data(d_weight, weight, 2, weight.dtype)
        d_edge_bias = d_score.view(heads, -1).mm(attr)
        d_score *= width**-0.5
        d_qkv = torch.cat([d_score.bmm(k), d_score.mT.bmm(q), weight.mT.bmm(d_values)])
        d_qkv = d_qkv.view(-1, size, width).transpose(0, 1).flatten(1)
        d_query, d_key, d_value = d_qkv.T.mm(normed).chunk(3)
        d_query_bias, _, d_value_bias = d_qkv.sum(0).chunk(3)
        d_x, *d_norm = _norm_back(d_qkv.mm(project), x, stats, weights[12:14])

        d_inputs = d_query, d_query_bias, d_key, d_value, d_value_bias
        d_out = d_middle.T.mm(found), d_middle.sum(0)
        d_weights = d_edge_bias, *d_inputs, *d_out, *d_mlp, *d_norm, *d_norm2
        return d_x.add_(d_middle), None, None, *d_weights


def _norm_back(grad: Tensor, x: Tensor, stats: Any, weights: Any) -> tuple[Tensor, ...]:
    """The gradients of a layer norm's input, weight and bias."""
    wanted = [True] * 3
    return _aten.native_layer_norm_backward(
        grad, x, x.shape[1:], *stats, *weights, wanted
    )
