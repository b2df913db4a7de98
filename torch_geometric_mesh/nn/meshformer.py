import torch
from torch import Tensor
from torch_geometric.utils import scatter

from ..data import Tokens
from ._basics import glorot, mlp
from .hd_block import HDBlock
from .hksse import HKSSE


class MeshFormer(torch.nn.Module):
    """The model of Wong, "Heat Diffusion based Multi-scale and Geometric
    Structure-aware Transformer for Mesh Segmentation" (CVPR 2023).

    A linear layer embeds each token's group of vertices, :class:`HKSSE` joins the
    heat kernel signature to it, and :class:`HDBlock` s run at each geodesic range.
    Attention over the ranges fuses their outputs for each token. The tokens' scores
    are interpolated to the vertices and averaged over each face.

    The paper gives no sizes. Coordinates are centred and scaled for each mesh, so
    its place and unit do not matter. The paper's six ablations are the
    combinations of ``multi_scale`` and ``encoding``.

    Args:
        out_channels: The number of classes.
        channels: The blocks' width.
        heads: The number of attention heads.
        num_layers: The number of blocks at each range.
        multi_scale: Whether attention is limited to the ranges (HDMSA), or global.
        encoding: ``'hks'`` (HKSSE), ``'eigenvectors'`` (LSE; their signs are flipped
            at random in training) or ``None``.
        parallel: Whether the ranges run side by side, or in series from the smallest.
        encoding_channels: The number of columns of ``hks`` or ``eigenvectors``.
        num_ranges: The number of ``GeodesicRadius``'s ratios.
        group_size: The ``group_size`` of ``GeodesicRadius``.
        dropout: See :class:`HDBlock`.
        backend: See :class:`HDBlock`.

    Shapes:
        pos ``[V, 3]``, ``data.tokens``, hks or eigenvectors ``[F, T]`` -> logits
        ``[F, out_channels]``
    """

    def __init__(
        self,
        out_channels: int,
        channels: int = 128,
        heads: int = 4,
        num_layers: int = 1,
        multi_scale: bool = True,
        encoding: str | None = 'hks',
        parallel: bool = False,
        encoding_channels: int = 16,
        num_ranges: int = 4,
        group_size: int = 16,
        dropout: float = 0.0,
        backend: str = 'auto',
    ) -> None:
        super().__init__()
        if encoding not in ('hks', 'eigenvectors', None):
            raise ValueError(
                f"'encoding' must be 'hks', 'eigenvectors' or None, got {encoding!r}"
            )
        self.encoding, self.parallel, self.num_layers = encoding, parallel, num_layers
        self.embedding = torch.nn.Linear(3 * group_size, channels)
        self.structure = None
        if encoding is not None:
            self.structure = HKSSE(channels, encoding_channels, log=encoding == 'hks')
        self.blocks = torch.nn.ModuleList(
            HDBlock(
                channels, heads, i if multi_scale else None, backend, dropout=dropout
            )
            for i in range(num_ranges)
            for _ in range(num_layers)
        )
        self.norm = torch.nn.LayerNorm(channels)
        self.fusion = torch.nn.Parameter(torch.empty(num_ranges, 1, channels))
        self.head = mlp(channels, channels, out_channels)
        self.reset_parameters()

    def reset_parameters(self) -> None:
        glorot(self)
        torch.nn.init.zeros_(self.fusion)

    def forward(
        self,
        pos: Tensor,
        tokens: Tokens,
        hks: Tensor | None = None,
        eigenvectors: Tensor | None = None,
    ) -> Tensor:
        if 3 * tokens.group.size(1) != self.embedding.in_features:
            raise ValueError(
                f"GeodesicRadius has 'group_size' {tokens.group.size(1)}, but the "
                f'model was built for {self.embedding.in_features // 3}'
            )
        x = self.embedding(_group_coordinates(pos, tokens))
        if self.structure is not None:
            x = self.structure(x, self._signature(tokens, hks, eigenvectors))

        h, maps = x, []
        for i, block in enumerate(self.blocks, 1):
            h = block(h, tokens)
            if i % self.num_layers == 0:
                maps.append(self.norm(h))
                h = x if self.parallel else h
        stack = torch.stack(maps)
        score = stack @ self.fusion.mT / stack.size(2) ** 0.5
        return tokens.to_faces(self.head((score.softmax(0) * stack).sum(0)))

    def _signature(
        self, tokens: Tokens, hks: Tensor | None, eigenvectors: Tensor | None
    ) -> Tensor:
        values = hks if self.encoding == 'hks' else eigenvectors
        if values is None:
            raise ValueError(
                f"the model needs '{self.encoding}'; apply HeatKernelSignature for "
                "'hks', or LaplacianEigenvectors for 'eigenvectors'"
            )
        values = values[tokens.home]
        if self.encoding == 'eigenvectors' and self.training:
            sign = values.new_empty(len(tokens.count), values.size(1)).normal_().sign()
            values = values * sign[tokens.batch]
        return values


def _group_coordinates(pos: Tensor, tokens: Tokens) -> Tensor:
    """Returns each token's position relative to its mesh's centre, followed by the
    offsets of its group's vertices from it. Both are scaled for each mesh."""
    batch, points = tokens.batch, pos[tokens.group]

    def unit_size(x: Tensor) -> Tensor:
        size = scatter(x.square().flatten(1).mean(1), batch, reduce='mean').sqrt()
        return x / size.clamp(min=1e-20)[batch, None, None]

    place = points[:, :1] - scatter(points[:, :1], batch, reduce='mean')[batch]
    offsets = points[:, 1:] - points[:, :1]
    # All offsets together weigh as much as the one position.
    weight = max(offsets.size(1), 1) ** -0.5
    return torch.cat([unit_size(place), weight * unit_size(offsets)], dim=1).flatten(1)
