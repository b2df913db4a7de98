import torch
from torch import Tensor
from torch_geometric.utils import scatter

from ._fused_block import can_fuse, fused_block
from .pattern import SegmentPattern
from .transformer_block import TransformerBlock


class ClusterLayout:
    """An order of rows in which each cluster is contiguous: a row for its token, and
    then its faces.

    The clusters of a mesh follow each other. Ids may be any integers in any
    order; equal ids in different meshes are different clusters.
    """

    def __init__(self, cluster: Tensor, batch: Tensor | None, num_faces: int) -> None:
        batch = torch.zeros_like(cluster) if batch is None else batch
        for name, value in (('cluster', cluster), ('batch', batch)):
            if value.shape != (num_faces,):
                raise ValueError(
                    f"'{name}' must have shape [{num_faces}], got {list(value.shape)}"
                )
        ids, cluster = cluster.unique(return_inverse=True)
        key, order = (batch.long() * len(ids) + cluster).sort(stable=True)
        key, run, size = key.unique_consecutive(return_inverse=True, return_counts=True)
        size = size + 1
        _, mesh, tokens = (key // max(len(ids), 1)).unique_consecutive(
            return_inverse=True, return_counts=True
        )

        self.token_rows = size.cumsum(0) - size
        self.face_rows = torch.empty_like(order)
        self.face_rows[order] = torch.arange(num_faces, device=run.device) + run + 1
        self.local = SegmentPattern(size)
        self.across = SegmentPattern(scatter(size, mesh, 0, len(tokens)), tokens)

    def suits_threads(self) -> bool:
        """Whether no cluster is so large that most threads would wait for it, since the
        fused path gives each cluster to one thread."""
        sizes = self.local.queries
        return bool(sizes.max() * torch.get_num_threads() <= 4 * sizes.sum())

    def pack(self, x: Tensor) -> Tensor:
        rows = x.new_zeros(len(self.face_rows) + len(self.token_rows), x.size(1))
        return rows.index_copy(0, self.face_rows, x)

    def unpack(self, rows: Tensor) -> Tensor:
        return rows.index_select(0, self.face_rows)


class LGBlock(torch.nn.Module):
    r"""The local-global block of "NoMeFormer: Non-Manifold Mesh Transformer".

    A learnable token :math:`\mathbf{t}` joins each cluster :math:`c`, and comes
    out of self-attention within it as the cluster's summary. Every face then
    attends to the summaries of its own mesh:

    .. math::
        [\mathbf{s}_c, \mathbf{H}_c] = \mathrm{Local}([\mathbf{t}, \mathbf{X}_c]),
        \qquad \mathbf{X}' = \mathrm{Global}(\mathbf{H}, \{\mathbf{s}_c\})

    Both are :class:`TransformerBlock` s. Nothing is padded: time grows with the
    sum of the squared cluster sizes plus faces x clusters, memory with faces.

    Args:
        channels: The size :math:`C` of inputs and outputs.
        heads: The number of attention heads.
        backend: ``'auto'`` is fused; ``'scatter'`` passes a message for each pair.
        mlp_ratio: The MLPs' hidden width as a multiple of ``channels``. The paper gives
            none.
        dropout: The dropout on each sub-layer's output. The paper gives none.
        use_global: Whether the block has its global half.

    Shapes:
        x ``[F, C]``, cluster ``[F]`` in any order, batch ``[F]`` -> ``[F, C]``
    """

    def __init__(
        self,
        channels: int,
        heads: int = 2,
        backend: str = 'auto',
        mlp_ratio: int = 2,
        dropout: float = 0.0,
        use_global: bool = True,
    ) -> None:
        super().__init__()
        options = (channels, heads, backend, mlp_ratio, dropout)
        self.token = torch.nn.Parameter(torch.empty(1, channels))
        self.local_block = TransformerBlock(*options)
        self.global_block = TransformerBlock(*options) if use_global else None
        self.reset_parameters()

    def reset_parameters(self) -> None:
        torch.nn.init.xavier_uniform_(self.token)
        for block in self.children():
            block.reset_parameters()  # type: ignore[operator]

    def forward(
        self, x: Tensor, cluster: Tensor, batch: Tensor | None = None
    ) -> Tensor:
        layout = ClusterLayout(cluster, batch, len(x))
        return layout.unpack(self.forward_packed(layout.pack(x), layout))

    def forward_packed(self, rows: Tensor, layout: ClusterLayout) -> Tensor:
        """Runs the block on the rows of ``layout.pack(x)``, so that a stack of blocks
        sorts the faces only once."""
        tokens = layout.token_rows
        if can_fuse(self.local_block, rows) and layout.suits_threads():
            rows = fused_block(self.local_block, rows, layout.local, tokens, self.token)
        else:
            token = self.token.to(rows.dtype).expand(len(tokens), -1)
            rows = self.local_block(rows.index_copy(0, tokens, token), layout.local)
        if self.global_block is None:
            return rows
        # The tokens' rows stay among the queries, which is cheaper than removing them.
        if can_fuse(self.global_block, rows):
            return fused_block(self.global_block, rows, layout.across, tokens)
        return self.global_block(rows, layout.across, rows[tokens])
