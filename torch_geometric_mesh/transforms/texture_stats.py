import torch

from ..data import MeshData
from ..geometry import texture_statistics
from ..io.texture import MAX_PIXELS
from ._atlases import fill_from_atlases
from .base import MeshTransform, positive


class TextureStats(MeshTransform):
    """Sets ``tex`` ``[F, 6]``: the mean R, G and B of the pixels inside each
    face's UV triangle, then their standard deviations, all in 0..1.

    A face smaller than a pixel takes the one under its centroid, and a face
    without texture gets zeros. One atlas is in memory at a time; a missing one
    is an error.

    Args:
        max_pixels: The largest image to accept. (default: 32768 x 32768)
    """

    def __init__(self, max_pixels: int = MAX_PIXELS) -> None:
        self.max_pixels = positive('max_pixels', max_pixels)

    def forward(self, data: MeshData) -> MeshData:
        tex = torch.zeros(data.num_nodes, 6, device=data.pos.device)
        data.tex = fill_from_atlases(data, tex, texture_statistics, self.max_pixels)
        return data
