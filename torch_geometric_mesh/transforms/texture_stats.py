import torch

from ..data import MeshData
from ..geometry import texture_statistics
from ..io._files import naming
from ..io.texture import MAX_PIXELS, read_texture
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
        paths = data.get('texture_paths', [])
        ids = data.get('texture_id', torch.full_like(data.face[0], 0 if paths else -1))
        if len(ids) and ids.max() >= len(paths):
            raise ValueError(
                f"'texture_id' {int(ids.max())} is out of range for {len(paths)} "
                "'texture_paths'"
            )
        for number, path in enumerate(paths):
            index = (ids == number).nonzero().view(-1)
            if len(index):
                with naming(path):
                    tex[index] = texture_statistics(
                        read_texture(path, self.max_pixels),
                        data.uv.index_select(0, index),
                    )
        data.tex = tex
        return data
