from torch import Tensor

from ..data import Tokens
from .pattern import Pattern, SegmentPattern
from .range_pattern import RangePattern
from .sparse_attention import SparseAttention
from .transformer_block import TransformerBlock


def _pattern(tokens: Tokens | Tensor | Pattern, scale: int | None) -> Tensor | Pattern:
    if not isinstance(tokens, Tokens):
        return tokens
    return (
        SegmentPattern(tokens.count) if scale is None else RangePattern(tokens, scale)
    )


class HDMSA(SparseAttention):
    r"""MeshFormer's heat diffusion based multi-head self-attention.

    This is :class:`SparseAttention` in which token :math:`i` sees the tokens
    :math:`j` with :math:`d(i, j) \le r \max_x d(i, x)`, for the geodesic distance
    :math:`d` and one of ``GeodesicRadius``'s ratios :math:`r`.

    Args:
        channels: The size :math:`C` of inputs and outputs.
        heads: The number of heads.
        scale: The index of the ratio. With ``None``, a token sees its whole mesh.
        backend: ``'auto'`` is fused; ``'scatter'`` passes a message for each pair.

    Shapes:
        x ``[M, C]``; ``data.tokens``, or an ``edge_index`` -> ``[M, C]``
    """

    def __init__(
        self,
        channels: int,
        heads: int = 4,
        scale: int | None = 0,
        backend: str = 'auto',
    ) -> None:
        super().__init__(channels, heads, backend)
        self.scale = scale

    def forward(self, x: Tensor, tokens: Tokens | Tensor | Pattern) -> Tensor:  # type: ignore[override]
        return super().forward(x, _pattern(tokens, self.scale))


class HDBlock(TransformerBlock):
    r"""MeshFormer's block: a pre-norm transformer block within one geodesic range.

    .. math::
        \mathbf{h} = \mathbf{x} + \mathrm{HDMSA}(\mathrm{LN}(\mathbf{x})), \qquad
        \mathbf{x}' = \mathbf{h} + \mathrm{MLP}(\mathrm{LN}(\mathbf{h}))

    See :class:`HDMSA` and :class:`TransformerBlock` for the arguments.

    Shapes:
        x ``[M, C]``; ``data.tokens``, or an ``edge_index`` -> ``[M, C]``
    """

    def __init__(
        self,
        channels: int,
        heads: int = 4,
        scale: int | None = 0,
        backend: str = 'auto',
        mlp_ratio: int = 2,
        dropout: float = 0.0,
    ) -> None:
        super().__init__(channels, heads, backend, mlp_ratio, dropout, norm_first=True)
        self.scale = scale

    def forward(self, x: Tensor, tokens: Tokens | Tensor | Pattern) -> Tensor:  # type: ignore[override]
        return super().forward(x, _pattern(tokens, self.scale))
