from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from ..utils.arrays import Array, to_array
from ._basics import is_eager, mlp
from ._conv_kernels import LANES, convolve, convolve_back
from .surface_conv import SurfaceConv, link_arrays


def is_plain(x: Tensor) -> bool:
    """Whether a block on ``x`` runs eagerly on a CPU, in single or double precision."""
    is_exact = x.dtype in (torch.float32, torch.float64)
    return (
        is_eager(x) and x.is_cpu and is_exact and not torch.is_autocast_enabled('cpu')
    )


class ConvBlock(torch.nn.Module):
    """``x + mlp([x, conv(x)])``. A norm would cost these narrow rows as much as a
    product, for no gain."""

    def __init__(self, channels: int, backend: str) -> None:
        super().__init__()
        self.conv = SurfaceConv(channels, backend=backend)
        self.mlp = mlp(2 * channels, channels, channels)

    def forward(self, x: Tensor, edge_index: Tensor, edge_attr: Tensor) -> Tensor:
        conv = self.conv
        if (
            is_plain(x)
            and conv.is_fused(x, edge_index, edge_attr)
            and x.size(1) % LANES == 0
        ):
            first, _, second = self.mlp
            weights = conv.weight, first.weight, first.bias, second.weight, second.bias
            links = link_arrays(edge_index, edge_attr, len(x), x.dtype)
            return _Block.apply(x, links, *weights)
        return x + self.mlp(torch.cat([x, conv(x, edge_index, edge_attr)], dim=1))


class _Block(torch.autograd.Function):
    """The whole block as one operator, mostly in place. On a small mesh, each of
    autograd's operators costs more than its arithmetic."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, links: tuple[Array, ...], *weights: Tensor) -> Any:
        filters, first, first_bias, second, second_bias = weights
        mixed = x.new_zeros(x.shape)
        convolve(to_array(x), to_array(filters), *links, mixed.numpy())
        own, around = first.T.chunk(2)
        hidden = torch.addmm(first_bias, x, own).addmm_(mixed, around).relu_()
        ctx.save_for_backward(x, mixed, hidden, filters, first, second)
        ctx.links = links
        return (x + second_bias).addmm_(hidden, second.T)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        x, mixed, hidden, filters, first, second = ctx.saved_tensors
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
