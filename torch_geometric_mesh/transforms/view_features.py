import math

import numpy as np
import torch

from ..data import MeshData
from ..geometry.faces import areas_normals
from ..geometry.rasterize import sample_lattice
from ..geometry.render import camera_axes, render
from ..geometry.surface_points import surface_points
from ..geometry.weld import used_bounds
from ..utils.arrays import Array, mesh_arrays, to_array
from .base import MeshTransform, positive
from .image_encoder import ImageEncoder

# The azimuth and the elevation of each view, in degrees.
_CAMERAS = ((0, 0), (90, 0), (180, 0), (270, 0), (0, 90), (0, -90))
_VISIBLE = 3  # A face is visible up to this many pixels behind the rendered surface.
_GROUP = 4  # So many of the encoder's channels are averaged into one, to save memory.
_PATCH = 6  # The side in pixels of the small image that a face's texels become.


class ViewFeatures(MeshTransform):
    """Sets ``image`` ``[F, channels]``: an image encoder's features for each face of a
    coloured shape, from views along the six coordinate directions.

    A face gets the mean over the views that show it, each weighted by the cosine
    between the view and the face's normal. A face that is hidden or has no colour gets
    0. The views are rendered from ``texels``, so apply :class:`TextureSamples` or
    :class:`ColorSamples` first.

    Args:
        encoder: An :class:`ImageEncoder`.
        pixels: The size of a view along the shape's longest side.
    """

    def __init__(self, encoder: ImageEncoder, pixels: int = 256) -> None:
        self.encoder, self.pixels = encoder, positive('pixels', pixels)

    @property
    def channels(self) -> int:
        """The number of columns of ``image``, a quarter of the encoder's channels."""
        return self.encoder.channels // _GROUP

    def forward(self, data: MeshData) -> MeshData:
        if 'texels' not in data:
            raise ValueError("the mesh has no 'texels'; apply TextureSamples first")
        pos, face = mesh_arrays(data.pos, data.face)
        low, high = used_bounds(pos, face)
        pos = (pos - low) * (self.pixels / ((high - low).max() or 1))
        window = np.array([[-1.0, -1.0], [self.pixels + 1, self.pixels + 1]])
        texels, index = to_array(data.texels), np.arange(data.num_nodes)
        points = surface_points(pos, face, index, window, *_atlas(texels))
        centroid, normal = (
            pos[face].mean(0).astype(np.float32),
            areas_normals(pos, face)[1],
        )

        total, seen = torch.zeros(len(index), self.channels), torch.zeros(len(index), 1)
        has_color = texels.any((1, 2))
        for angles in _CAMERAS if has_color.any() else ():
            view = render(points, axes := camera_axes(*angles))
            place, behind = view.locate(centroid)
            facing = np.abs(normal @ axes[2]) * (behind <= _VISIBLE) * has_color
            weight = torch.from_numpy(facing).float()[:, None]
            features = self.encoder(
                torch.from_numpy(view.image), torch.from_numpy(place)
            )
            total += weight * features.unflatten(1, (-1, _GROUP)).mean(2)
            seen += weight
        data.image = (total / seen.clamp(min=1e-6)).to(data.pos.device)
        return data


def _atlas(texels: Array) -> tuple[Array, Array]:
    """Builds a texture from ``texels``. Returns UVs ``[F, 3, 2]``, and an image in
    which the faces' small squares lie below each other."""
    count, resolution = len(texels), math.isqrt(texels.shape[1])
    places = sample_lattice(resolution)[:, 1:] / (3 * resolution)
    pixels = (np.indices((_PATCH, _PATCH)).reshape(2, -1).T + 0.5) / _PATCH
    nearest = np.square(pixels[:, None] - places).sum(2).argmin(1)
    image = texels[:, nearest].reshape(count * _PATCH, _PATCH, 3)
    # Rows run towards the second corner, and columns towards the third.
    row = (np.arange(count)[:, None] + [0.01, 0.99, 0.01]) / count
    column = np.broadcast_to([0.01, 0.01, 0.99], row.shape)
    return np.stack([column, 1 - row], 2), np.ascontiguousarray(image)
