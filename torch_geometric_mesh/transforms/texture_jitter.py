import torch

from ..data import MeshData
from .base import MeshTransform


class TextureJitter(MeshTransform):
    """Randomly changes the brightness and tint of ``texels``. Sometimes it sets them to
    0 instead, together with ``image``.

    Args:
        brightness: The standard deviation of the logarithm of a factor on all channels.
        tint: The same for a separate factor on each channel.
        drop: The probability of a sample without texture, so that a model also learns
            to label meshes that have none.
    """

    def __init__(
        self, brightness: float = 0.15, tint: float = 0.04, drop: float = 0.2
    ) -> None:
        self.brightness = brightness
        self.tint = tint
        self.drop = drop

    def forward(self, data: MeshData) -> MeshData:
        if 'texels' not in data:
            raise ValueError("the mesh has no 'texels'; apply TextureSamples first")
        gain = (self.brightness * torch.randn(()) + self.tint * torch.randn(3)).exp()
        is_kept = bool(torch.rand(()) >= self.drop)
        gain = (gain * is_kept).to(data.texels.device)
        if 'image' in data and not is_kept:
            data.image = torch.zeros_like(data.image)
        data.texels = (data.texels * gain).round_().clamp_(max=255).byte()
        return data
