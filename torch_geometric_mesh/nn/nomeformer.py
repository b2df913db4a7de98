import torch
from torch import Tensor

from ._basics import glorot, mlp
from .feature_scaler import FeatureScaler
from .lg_block import ClusterLayout, LGBlock


class NoMeFormer(torch.nn.Module):
    """The model of "NoMeFormer: Non-Manifold Mesh Transformer" (Heidarianbaei,
    Dorozynski, Mehltretter and Rottensteiner), with its sizes as defaults.

    ``L`` variants have local blocks, ``LG`` variants local and global ones. The
    digit chooses the input:

    1. the first 7 columns of ``x``: area, normal and angles;
    2. all 16, with the corners;
    3. those and the 6 of ``tex``, through one MLP;
    4. those and the 6 of ``tex``, each through an MLP of its own and then a third.

    The paper does not say how inputs are scaled. Here a :class:`FeatureScaler`
    does it; call :meth:`fit_statistics` before training.

    Args:
        out_channels: The number of classes.
        variant: ``'L1'`` to ``'L4'``, or ``'LG1'`` to ``'LG4'``.
        channels: The blocks' width.
        num_layers: The number of blocks.
        heads: The number of attention heads.
        feature_channels: The width of the feature MLPs.
        mlp_ratio: See :class:`LGBlock`.
        dropout: See :class:`LGBlock`.
        backend: See :class:`LGBlock`.

    Shapes:
        x ``[F, 16]`` from ``FaceGeomFeatures``, cluster ``[F]``, batch ``[F]``,
        tex ``[F, 6]`` from ``TextureStats`` -> logits ``[F, out_channels]``
    """

    VARIANTS = ('L1', 'L2', 'L3', 'L4', 'LG1', 'LG2', 'LG3', 'LG4')

    def __init__(
        self,
        out_channels: int,
        variant: str = 'LG2',
        channels: int = 256,
        num_layers: int = 6,
        heads: int = 2,
        feature_channels: int = 64,
        mlp_ratio: int = 2,
        dropout: float = 0.0,
        backend: str = 'auto',
    ) -> None:
        super().__init__()
        if variant not in self.VARIANTS:
            raise ValueError(
                f"'variant' must be one of {self.VARIANTS}, got {variant!r}"
            )
        self.variant = variant
        self.uses_texture = variant[-1] in '34'
        self.splits = {'1': [7], '2': [16], '3': [22], '4': [16, 6]}[variant[-1]]

        width = feature_channels
        self.scaler = FeatureScaler(sum(self.splits))
        self.branches = torch.nn.ModuleList(mlp(n, width, width) for n in self.splits)
        is_joined = len(self.splits) > 1
        self.join = mlp(2 * width, width, width) if is_joined else torch.nn.Identity()
        self.embedding = mlp(width, channels, channels)
        self.blocks = torch.nn.ModuleList(
            LGBlock(channels, heads, backend, mlp_ratio, dropout, 'G' in variant)
            for _ in range(num_layers)
        )
        self.head = mlp(channels, channels, out_channels)
        self.reset_parameters()

    def reset_parameters(self) -> None:
        glorot(self)
        for block in self.blocks:
            block.reset_parameters()  # type: ignore[operator]

    def fit_statistics(self, x: Tensor, tex: Tensor | None = None) -> None:
        """Fits the standardisation of the inputs to the features of training faces."""
        self.scaler.fit(self._inputs(x, tex))

    def _inputs(self, x: Tensor, tex: Tensor | None) -> Tensor:
        widths = (7, 16) if self.splits == [7] else (16,)
        if x.dim() != 2 or x.size(1) not in widths:
            raise ValueError(
                f"{self.variant} needs 'x' from FaceGeomFeatures, of shape "
                f'[F, {widths[0]}], got {list(x.shape)}'
            )
        if not self.uses_texture:
            return x[:, : widths[0]]
        if tex is None:
            raise ValueError(f"{self.variant} needs 'tex'; apply TextureStats")
        return torch.cat([x, tex], dim=1)

    def embed(self, x: Tensor, tex: Tensor | None = None) -> Tensor:
        """Returns the faces' embeddings before any attention, ``[F, channels]``."""
        parts = self.scaler(self._inputs(x, tex)).split(self.splits, dim=1)
        features = [branch(part) for branch, part in zip(self.branches, parts)]
        return self.embedding(self.join(torch.cat(features, dim=1)))

    def forward(
        self,
        x: Tensor,
        cluster: Tensor,
        batch: Tensor | None = None,
        tex: Tensor | None = None,
    ) -> Tensor:
        layout = ClusterLayout(cluster, batch, len(x))
        rows = layout.pack(self.embed(x, tex))
        for block in self.blocks:
            rows = block.forward_packed(rows, layout)  # type: ignore[operator]
        return layout.unpack(self.head(rows))
