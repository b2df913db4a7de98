from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.autograd.function import once_differentiable
from torch_geometric.nn import MessagePassing

from ..utils.arrays import Array, index_array, to_array
from ..utils.kernel import vector_kernel
from ._basics import check_backend

_FUSED_EDGE_CHANNELS = 8


class SurfaceConv(MessagePassing):
    r"""A depthwise convolution whose filter is linear in each link's features.

    .. math::
        \mathbf{x}'_i = \sum_{j \to i} (\mathbf{e}_{ji}^\top \mathbf{W}) \odot
        \mathbf{x}_j

    Channels can so learn to stop at creases, or to take a slope along the surface. On
    a CPU and with 8 edge channels, one loop does it without a tensor of messages.

    Args:
        channels: The size :math:`C` of inputs and outputs.
        edge_channels: The size :math:`D` of ``edge_attr``.
        backend: ``'auto'`` is fused where it can be; ``'scatter'`` never is.

    Shapes:
        x ``[N, C]``, edge_index ``[2, E]``, edge_attr ``[E, D]`` -> ``[N, C]``
    """

    def __init__(
        self, channels: int, edge_channels: int = 8, backend: str = 'auto'
    ) -> None:
        super().__init__(aggr='sum')
        self.backend = check_backend(backend)
        self.weight = torch.nn.Parameter(torch.empty(edge_channels, channels))
        self.reset_parameters()

    def reset_parameters(self) -> None:
        super().reset_parameters()
        torch.nn.init.normal_(self.weight, std=0.5)
        self.weight.data[0] += 0.5  # A pyramid's first edge channel gives the mean.

    def forward(self, x: Tensor, edge_index: Tensor, edge_attr: Tensor) -> Tensor:
        depth, width = self.weight.shape
        wanted = (width,), (2, len(edge_attr)), (depth,)
        if (x.shape[1:], edge_index.shape, edge_attr.shape[1:]) != wanted:
            raise ValueError(
                f'expected shapes [N, {width}], [2, E] and [E, {depth}], got '
                f'{list(x.shape)}, {list(edge_index.shape)} and {list(edge_attr.shape)}'
            )
        fits = (
            x.is_cpu and depth == _FUSED_EDGE_CHANNELS and not edge_attr.requires_grad
        )
        if self.backend == 'auto' and fits:
            return _fused(x, self.weight, edge_index, edge_attr)
        # propagate_type: (x: Tensor, edge_attr: Tensor)
        return self.propagate(edge_index, x=x, edge_attr=edge_attr)

    def message(self, x_j: Tensor, edge_attr: Tensor) -> Tensor:
        return (edge_attr @ self.weight) * x_j

    def __repr__(self) -> str:
        depth, width = self.weight.shape
        options = f'{width}, edge_channels={depth}, backend={self.backend!r}'
        return f'{type(self).__name__}({options})'


@torch.compiler.disable
def _fused(x: Tensor, weight: Tensor, edge_index: Tensor, edge_attr: Tensor) -> Tensor:
    dtype = torch.promote_types(x.dtype, torch.float32)
    edges = index_array(edge_index, len(x), 'edge_index', 'nodes')
    attr = to_array(edge_attr.to(dtype))
    return _Convolve.apply(x.to(dtype), weight.to(dtype), edges, attr).to(x.dtype)


class _Convolve(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, x: Tensor, weight: Tensor, edges: Array, attr: Array
    ) -> Tensor:
        ctx.save_for_backward(x, weight)
        ctx.links = edges, attr
        return _convolved(x, weight, edges[0], edges[1], attr)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        (x, weight), ((source, target), attr) = ctx.saved_tensors, ctx.links
        rows = _filter_gradient(to_array(grad), to_array(x), source, target, attr)
        grad_weight = torch.from_numpy(np.stack(rows))
        return _convolved(grad, weight, target, source, attr), grad_weight, None, None


def _convolved(
    x: Tensor, weight: Tensor, source: Array, target: Array, attr: Array
) -> Tensor:
    out = x.new_zeros(x.shape)
    _convolve(to_array(x), to_array(weight), source, target, attr, out.numpy())
    return out


@vector_kernel
def _convolve(
    x: Array, w: Array, source: Array, target: Array, attr: Array, out: Array
) -> None:
    for e in range(len(source)):
        j, i = np.uint64(source[e]), np.uint64(target[e])
        a0, a1, a2, a3 = attr[e, 0], attr[e, 1], attr[e, 2], attr[e, 3]
        a4, a5, a6, a7 = attr[e, 4], attr[e, 5], attr[e, 6], attr[e, 7]
        for c in range(x.shape[1]):
            low = a0 * w[0, c] + a1 * w[1, c] + a2 * w[2, c] + a3 * w[3, c]
            high = a4 * w[4, c] + a5 * w[5, c] + a6 * w[6, c] + a7 * w[7, c]
            out[i, c] += (low + high) * x[j, c]


@vector_kernel
def _filter_gradient(
    grad: Array, x: Array, source: Array, target: Array, attr: Array
) -> tuple[Array, ...]:
    # Separate rows cannot overlap, which lets the compiler vectorise the loop.
    w0 = np.zeros(x.shape[1], x.dtype)
    w1, w2, w3, w4 = w0.copy(), w0.copy(), w0.copy(), w0.copy()
    w5, w6, w7 = w0.copy(), w0.copy(), w0.copy()
    for e in range(len(source)):
        j, i = np.uint64(source[e]), np.uint64(target[e])
        a0, a1, a2, a3 = attr[e, 0], attr[e, 1], attr[e, 2], attr[e, 3]
        a4, a5, a6, a7 = attr[e, 4], attr[e, 5], attr[e, 6], attr[e, 7]
        for c in range(x.shape[1]):
            product = grad[i, c] * x[j, c]
            w0[c] += a0 * product
            w1[c] += a1 * product
            w2[c] += a2 * product
            w3[c] += a3 * product
            w4[c] += a4 * product
            w5[c] += a5 * product
            w6[c] += a6 * product
            w7[c] += a7 * product
    return w0, w1, w2, w3, w4, w5, w6, w7
