import torch
from torch import Tensor

_MASKS = 8  # The rows are cut into this many runs, each with one dropout mask.


class ImageEmbedding(torch.nn.Module):
    r"""Standardises frozen image features, and projects them.

    .. math::
        \mathbf{h} = \mathbf{W} \, \mathrm{dropout}((\mathbf{x} - \mu) / \sigma)

    A row of zeros stands for a node without colour, and gives 0.

    Args:
        in_channels: The number of features.
        out_channels: The size of the embedding.
        dropout: The share of features that is dropped in training. Consecutive rows
            share a mask, since neighbours would otherwise reveal the dropped values.

    Shapes:
        x ``[N, in_channels]`` -> ``[N, out_channels]``
    """

    mean: Tensor
    std: Tensor

    def __init__(
        self, in_channels: int, out_channels: int, dropout: float = 0.1
    ) -> None:
        super().__init__()
        self.dropout = dropout
        self.linear = torch.nn.Linear(in_channels, out_channels, bias=False)
        self.register_buffer('mean', torch.zeros(in_channels))
        self.register_buffer('std', torch.ones(in_channels))

    def reset_parameters(self) -> None:
        self.linear.reset_parameters()

    @torch.no_grad()
    def fit(self, x: Tensor) -> None:
        """Takes :math:`\\mu` and :math:`\\sigma` from training nodes."""
        if len(x := x[x.any(1)].to(self.mean)):
            std, mean = torch.std_mean(x, 0, correction=0)
            self.mean.copy_(mean)
            self.std.copy_(std + 0.1 * std.mean() + 1e-3)  # Some are nearly constant.

    def forward(self, x: Tensor) -> Tensor:
        x = x.to(self.mean)
        has_color = x.amax(1, keepdim=True) > 0
        x, scale = x - self.mean, (1 / self.std).expand(_MASKS, -1)
        scale = torch.dropout(scale, self.dropout, self.training)
        for rows, factor in zip(x.tensor_split(_MASKS), scale):
            rows *= factor
        return self.linear(x) * has_color
