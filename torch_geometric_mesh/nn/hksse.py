import torch
from torch import Tensor

from ._basics import glorot, mlp


class HKSSE(torch.nn.Module):
    r"""MeshFormer's heat kernel signature based structure encoding.

    .. math::
        \mathbf{x}' = \mathbf{W} [\mathbf{x}, \mathrm{MLP}(\log \mathrm{HKS})]

    The paper leaves the module's form open. The logarithm evens out values that
    grow as :math:`1 / t` at short times.

    Args:
        channels: The size :math:`C` of inputs and outputs.
        num_scales: The number :math:`T` of diffusion times in the signature.
        log: Whether to take the logarithm. Turn it off for inputs that can be negative,
            such as eigenvectors.

    Shapes:
        x ``[M, C]``, hks ``[M, T]`` -> ``[M, C]``
    """

    def __init__(self, channels: int, num_scales: int = 16, log: bool = True) -> None:
        super().__init__()
        self.num_scales, self.log = num_scales, log
        self.encoder = mlp(num_scales, channels, channels)
        self.join = torch.nn.Linear(2 * channels, channels)
        self.reset_parameters()

    def reset_parameters(self) -> None:
        glorot(self)

    def forward(self, x: Tensor, hks: Tensor) -> Tensor:
        if hks.shape != (len(x), self.num_scales):
            raise ValueError(
                f'the signature must have shape [{len(x)}, {self.num_scales}], '
                f'got {list(hks.shape)}'
            )
        code = self.encoder(hks.clamp(min=1e-30).log() if self.log else hks)
        return self.join(torch.cat([x, code.to(x.dtype)], dim=1))
