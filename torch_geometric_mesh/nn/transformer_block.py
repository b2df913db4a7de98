from collections.abc import Callable

import torch
from torch import Tensor

from ._basics import glorot, mlp
from .pattern import Pattern
from .sparse_attention import SparseAttention


class TransformerBlock(torch.nn.Module):
    r"""Attention, then a two-layer ReLU MLP, each with a residual and a norm.

    Each sub-layer :math:`f` gives :math:`\mathrm{LN}(\mathbf{x} + f(\mathbf{x}))`,
    or :math:`\mathbf{x} + f(\mathrm{LN}(\mathbf{x}))` with ``norm_first``.

    Args:
        channels: The size :math:`C` of inputs and outputs.
        heads: The number of attention heads.
        backend: See :class:`SparseAttention`.
        mlp_ratio: The MLP's hidden width as a multiple of ``channels``.
        dropout: Applied to each sub-layer's output.
        norm_first: Whether the norms come before the sub-layers.

    Shapes:
        x ``[N, C]``; edge_index ``[2, E]`` or a :class:`Pattern`; context
        ``[M, C]``, the keys and values of cross-attention -> ``[N, C]``
    """

    def __init__(
        self,
        channels: int,
        heads: int = 1,
        backend: str = 'auto',
        mlp_ratio: int = 2,
        dropout: float = 0.0,
        norm_first: bool = False,
    ) -> None:
        super().__init__()
        self.norm_first = norm_first
        self.attention = SparseAttention(channels, heads, backend)
        self.mlp = mlp(channels, mlp_ratio * channels, channels)
        self.norm1 = torch.nn.LayerNorm(channels)
        self.norm2 = torch.nn.LayerNorm(channels)
        self.dropout = torch.nn.Dropout(dropout)
        self.reset_parameters()

    def reset_parameters(self) -> None:
        glorot(self)

    def forward(
        self, x: Tensor, edge_index: Tensor | Pattern, context: Tensor | None = None
    ) -> Tensor:
        return self.around(
            x,
            lambda h: self.attention(
                h if context is None else (context, h), edge_index
            ),
        )

    def around(self, x: Tensor, attend: Callable[[Tensor], Tensor]) -> Tensor:
        """Runs the block on ``x``, with the function ``attend`` as its attention."""
        x = x + self.dropout(attend(self.norm1(x) if self.norm_first else x))
        if self.norm_first:
            return x + self.dropout(self.mlp(self.norm2(x)))
        x = self.norm1(x)
        return self.norm2(x + self.dropout(self.mlp(x)))
