from itertools import permutations

import torch
import torch.nn.functional as F
from torch import Tensor

from ..geometry.rasterize import sample_lattice


class TextureEncoder(torch.nn.Module):
    r"""Embeds each face's ``texels``, independently of the order of its corners.

    .. math::
        \mathbf{h} = \mathrm{MLP} \Big( \bar{\mathbf{c}} \,\Big\Vert\, \frac{1}{6}
        \sum_{\pi} \big| \mathbf{W} \, \pi(\mathbf{c} - \bar{\mathbf{c}}) \big| \Big)

    :math:`\bar{\mathbf{c}}` is the mean colour, and :math:`\pi` runs over the six
    orders of the corners. Each filter in :math:`\mathbf{W}` measures the strength of
    one pattern.

    Args:
        out_channels: The size of the embedding.
        resolution: The ``resolution`` of ``TextureSamples``.
        num_filters: The number of patterns.

    Shapes:
        texels ``[F, resolution ** 2, 3]`` uint8 -> ``[F, out_channels]``
    """

    orders: Tensor

    def __init__(
        self, out_channels: int, resolution: int = 4, num_filters: int = 8
    ) -> None:
        super().__init__()
        places = sample_lattice(resolution).tolist()
        orders = [
            [places.index([place[k] for k in order]) for place in places]
            for order in permutations(range(3))
        ]
        self.register_buffer('orders', torch.tensor(orders), persistent=False)
        self.filters = torch.nn.Parameter(torch.empty(num_filters, len(places), 3))
        self.hidden = torch.nn.Linear(3 + num_filters, out_channels)
        self.out = torch.nn.Linear(out_channels, out_channels)
        self.reset_parameters()

    def reset_parameters(self) -> None:
        torch.nn.init.normal_(self.filters, std=self.filters[0].numel() ** -0.5)
        self.hidden.reset_parameters()
        self.out.reset_parameters()

    def forward(self, texels: Tensor) -> Tensor:
        count, *shape = self.filters.shape
        if list(texels.shape[1:]) != shape:
            raise ValueError(
                f"'texels' must have shape [F, {shape[0]}, 3], got {list(texels.shape)}"
            )
        # Permuting and centring the few filters spares doing so for every face. The
        # constants below bring colours of 0..255 and responses to a size of about 1.
        turned = (self.filters - self.filters.mean(1, keepdim=True))[:, self.orders]
        mean = (
            torch.eye(3, dtype=turned.dtype, device=turned.device).repeat(1, shape[0])
            / shape[0]
        )
        weight = torch.cat([mean / 32, turned.flatten(2).flatten(0, 1) / 16])
        color, response = F.linear(texels.flatten(1).to(weight), weight).split(
            [3, 6 * count], dim=1
        )
        pooling = torch.eye(count, dtype=weight.dtype, device=weight.device)
        pooling = pooling.repeat_interleave(6, dim=0) / 6
        strength = (response.abs() @ pooling).log1p()
        return self.out(
            self.hidden(torch.cat([color - 4, 3 * strength], dim=1)).relu_()
        )
