import torch
from torch import Tensor

from ..data import MeshData
from ..geometry.rasterize import sample_lattice
from .texture_samples import TextureSamples


class ColorSamples(TextureSamples):
    """:class:`TextureSamples` in which a face without texture gets its vertices'
    colours, interpolated at the same sample points. A face with neither is black."""

    def forward(self, data: MeshData) -> MeshData:
        data = super().forward(data)
        color = vertex_colors(data)
        if color is None:
            return data
        is_plain = torch.full_like(data.face[0], not data.get('texture_paths')).bool()
        if 'texture_id' in data:
            is_plain = data.texture_id < 0
        places = torch.from_numpy(sample_lattice(self.resolution))
        weight = (places / (3 * self.resolution)).to(data.pos)
        color = color.to(data.pos)
        for index in is_plain.nonzero().view(-1).split(1 << 16):
            corners = color[data.face[:, index].T]
            data.texels[index] = (weight @ corners).round_().byte()
        return data


def vertex_colors(data: MeshData) -> Tensor | None:
    """The colours of a mesh's vertices, uint8 ``[V, 3]``, if its file has any."""
    return data.channels.vertex.get('color') if 'channels' in data else None
