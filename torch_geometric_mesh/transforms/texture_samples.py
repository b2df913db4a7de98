from functools import partial

import torch

from ..data import MeshData
from ..geometry import texture_samples
from ..io.texture import MAX_PIXELS
from ._atlases import fill_from_atlases
from .base import MeshTransform, positive


class TextureSamples(MeshTransform):
    """Sets ``texels`` ``[F, resolution ** 2, 3]`` uint8: the colours at fixed
    barycentric coordinates in each face, for :class:`nn.TextureEncoder`.

    The sample points are the centroids of the small triangles that arise when each side
    of a face is cut into ``resolution`` parts. A face without texture is black. One
    atlas is in memory at a time; a missing one is an error.

    Args:
        resolution: The number of parts of a side. The default takes 48 bytes a face.
        max_pixels: The largest image to accept. (default: 32768 x 32768)
    """

    def __init__(self, resolution: int = 4, max_pixels: int = MAX_PIXELS) -> None:
        self.resolution = positive('resolution', resolution)
        self.max_pixels = positive('max_pixels', max_pixels)

    def forward(self, data: MeshData) -> MeshData:
        out = data.face.new_zeros(
            data.num_nodes, self.resolution**2, 3, dtype=torch.uint8
        )
        measure = partial(texture_samples, resolution=self.resolution)
        data.texels = fill_from_atlases(data, out, measure, self.max_pixels)
        return data
