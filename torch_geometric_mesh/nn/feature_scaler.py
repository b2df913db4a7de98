import torch
from torch import Tensor


class FeatureScaler(torch.nn.Module):
    r"""Brings raw features to a common range, by statistics of the training set.

    .. math::
        x' = (\operatorname{asinh}(x / s) - \mu) / \sigma

    Areas and lengths in one mesh span orders of magnitude; above :math:`s`, the
    lower quartile of a column's non-zero sizes, asinh acts as a signed logarithm.
    The statistics are buffers, so they are saved with the weights. Until
    :meth:`fit` is called, :math:`s = \sigma = 1` and :math:`\mu = 0`.

    Shapes:
        x ``[N, C]`` -> ``[N, C]``
    """

    knee: Tensor
    mean: Tensor
    std: Tensor

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.register_buffer('knee', torch.ones(channels))
        self.register_buffer('mean', torch.zeros(channels))
        self.register_buffer('std', torch.ones(channels))

    @torch.no_grad()
    def fit(self, x: Tensor) -> None:
        """Sets the statistics from the features ``x`` ``[N, C]`` of training
        samples."""
        x = x[:: 1 + len(x) // 1_000_000].to(self.knee)
        size = x.abs()
        # Rounding errors, such as those of a wall's normal, count as zero.
        size = size.masked_fill(size <= 1e-4 * size.mean(0), torch.nan)
        self.knee.copy_(size.nanquantile(0.25, dim=0).nan_to_num(1.0))
        std, mean = torch.std_mean((x / self.knee).asinh(), dim=0, correction=0)
        self.mean.copy_(mean)
        self.std.copy_(torch.where(std > 1e-4, std, 1.0))

    def forward(self, x: Tensor) -> Tensor:
        return torch.addcmul(-self.mean / self.std, _asinh(x / self.knee), 1 / self.std)


def _asinh(x: Tensor) -> Tensor:
    if x.requires_grad or x.dtype != torch.float32:
        return x.asinh()
    size = x.abs().clamp_(max=1e18)  # torch's own is slower on a CPU.
    return size.square().add_(1).sqrt_().add_(size).log_().copysign_(x)
