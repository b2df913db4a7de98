from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable
from torch.nn import Linear, ReLU, Sequential
from torch_geometric.nn.aggr import SumAggregation

from ..utils.arrays import to_array
from ._basics import has_stock_parts, is_plain, mlp
from ._conv_kernels import LANES, convolve, convolve_back
from .surface_conv import SurfaceConv, link_arrays

_PARTS = [SurfaceConv, SumAggregation, Sequential, Linear, ReLU, Linear]


class ConvBlock(torch.nn.Module):
    """A residual block, ``x + mlp([x, conv(x)])``. It has no norm: at these small
    widths one costs as much as a matrix product, and brings no gain."""

    def __init__(self, channels: int, backend: str) -> None:
        super().__init__()
        self.conv = SurfaceConv(channels, backend=backend)
        self.mlp = mlp(2 * channels, channels, channels)

    def forward(self, x: Tensor, edge_index: Tensor, edge_attr: Tensor) -> Tensor:
        conv = self.conv
        if (
            is_plain(x)
            and has_stock_parts(self, _PARTS)
            and conv.is_fused(x, edge_index, edge_attr)
            and x.size(1) % LANES == 0
        ):
            first, _, second = self.mlp
            weights = conv.weight, first.weight, first.bias, second.weight, second.bias
            if all(w is not None and w.dtype == x.dtype for w in weights):
                return _Block.apply(x, (edge_index, edge_attr), *weights)
        return x + self.mlp(torch.cat([x, conv(x, edge_index, edge_attr)], dim=1))


class _Block(torch.autograd.Function):
    """A :class:`ConvBlock` as one autograd operator, mostly in place. On a small mesh,
    autograd's overhead for each operator costs more than the arithmetic."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, edges: Any, *weights: Tensor) -> Any:
        filters, first, first_bias, second, second_bias = weights
        links, mixed = link_arrays(x, *edges), x.new_zeros(x.shape)
        convolve(to_array(x), to_array(filters), *links, mixed.numpy())
        own, around = first.T.chunk(2)
        hidden = torch.addmm(first_bias, x, own).addmm_(mixed, around).relu_()
        ctx.save_for_backward(x, mixed, hidden, filters, first, second, *edges)
        ctx.links = links
        return (x + second_bias).addmm_(hidden, second.T)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        x, mixed, hidden, filters, first, second, _, _ = ctx.saved_tensors
        grad = grad.contiguous()
        grad_hidden = torch.ops.aten.threshold_backward(grad.mm(second), hidden, 0)
        own, around = first.chunk(2, dim=1)
        grad_x, grad_mixed = grad.addmm(grad_hidden, own), grad_hidden.mm(around)
        grad_filters = filters.new_zeros(filters.shape)
        inputs = to_array(x), to_array(filters), *ctx.links, grad_mixed.numpy()
        convolve_back(*inputs, grad_x.numpy(), grad_filters.numpy())
        across = grad_hidden.T
        return (
            grad_x,
            None,
            grad_filters,
            torch.cat([across.mm(x), across.mm(mixed)], dim=1),
            grad_hidden.sum(0),
            grad.T.mm(hidden),
            grad.sum(0),
        )
