from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.autograd.function import once_differentiable
from torch_geometric.nn import MessagePassing

from ..utils.arrays import Array, index_array, to_array
from ._basics import check_backend
from ._conv_kernels import DEPTH, LANES, convolve, convolve_back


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
        if self.is_fused(x, edge_index, edge_attr):
            return _fused(x, self.weight, edge_index, edge_attr)
        return self.propagate(edge_index, x=x, edge_attr=edge_attr)

    def is_fused(self, x: Tensor, edge_index: Tensor, edge_attr: Tensor) -> bool:
        """Whether the compiled loop takes these inputs. Wrong shapes are an error."""
        depth, width = self.weight.shape
        wanted = (width,), (2, len(edge_attr)), (depth,)
        if (x.shape[1:], edge_index.shape, edge_attr.shape[1:]) != wanted:
            raise ValueError(
                f'expected shapes [N, {width}], [2, E] and [E, {depth}], got '
                f'{list(x.shape)}, {list(edge_index.shape)} and {list(edge_attr.shape)}'
            )
        fits = x.is_cpu and depth == DEPTH and not edge_attr.requires_grad
        return self.backend == 'auto' and fits

    def propagate(self, *args: Any, **kwargs: Any) -> Any:
        # For a class without its own, PyG writes one for TorchScript. That is slow,
        # and leaves a file in the temporary folder.
        return super().propagate(*args, **kwargs)

    def message(self, x_j: Tensor, edge_attr: Tensor) -> Tensor:
        return (edge_attr @ self.weight) * x_j

    def __repr__(self) -> str:
        depth, width = self.weight.shape
        options = f'{width}, edge_channels={depth}, backend={self.backend!r}'
        return f'{type(self).__name__}({options})'


def link_arrays(
    edge_index: Tensor, edge_attr: Tensor, size: int, dtype: torch.dtype
) -> tuple[Array, ...]:
    """The checked sources and targets, and the features, as the loops take them."""
    source, target = index_array(edge_index, size, 'edge_index', 'nodes')
    return source, target, to_array(edge_attr.to(dtype))


@torch.compiler.disable
def _fused(x: Tensor, weight: Tensor, edge_index: Tensor, edge_attr: Tensor) -> Tensor:
    dtype = torch.promote_types(x.dtype, torch.float32)
    links = link_arrays(edge_index, edge_attr, len(x), dtype)
    inputs = x.to(dtype), weight.to(dtype)
    if spare := -x.size(1) % LANES:
        padded = (F.pad(value, (0, spare)) for value in inputs)
        return _Convolve.apply(*padded, links)[:, :-spare].to(x.dtype)
    return _Convolve.apply(*inputs, links).to(x.dtype)


class _Convolve(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, x: Tensor, weight: Tensor, links: tuple[Array, ...]
    ) -> Tensor:
        ctx.save_for_backward(x, weight)
        ctx.links, out = links, x.new_zeros(x.shape)
        convolve(to_array(x), to_array(weight), *ctx.links, out.numpy())
        return out

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        x, weight = ctx.saved_tensors
        out = x.new_zeros(x.shape), weight.new_zeros(weight.shape)
        convolve_back(*map(to_array, (x, weight, *ctx.links, grad, *out)))
        return *out, None
