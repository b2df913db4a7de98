import math

import numpy as np
from PIL import Image

from ..data import MeshData
from ..geometry import face_areas_normals
from ..geometry.surface_points import SurfacePoints, join_points, surface_points
from ..io.texture import read_texture, texture_exists
from ..utils.arrays import Array, to_array
from ..utils.errors import naming
from ._atlases import atlas_faces
from .color_samples import vertex_colors


class ColoredSurface:
    """Samples coloured points from a mesh. The colours come from its texture, or else
    from its vertices. Lengths are in pixels, the spacing of the points.

    Args:
        data: The mesh.
        pos: Its vertices in pixels, ``[V, 3]`` float64.
        area: Its faces' areas in pixels, ``[F]``.
        colors: Which of ``'texture'`` and ``'vertex'`` to use.
    """

    def __init__(
        self, data: MeshData, pos: Array, area: Array, colors: tuple[str, ...]
    ) -> None:
        self.pos, self.face = pos, to_array(data.face, np.int64)
        found = vertex_colors(data) if 'vertex' in colors else None
        self.vertex_colors = None if found is None else to_array(found)
        self.atlas = np.full(len(area), -1, np.int32)
        self.images: list[Array] = []
        for path, faces in atlas_faces(data) if 'texture' in colors else ():
            self.uv, index = to_array(data.uv), to_array(faces)
            self.atlas[index] = len(self.images)
            some = index[:: 1 + len(index) // 10_000]
            with naming(path):
                image = read_texture(path)
                if not np.abs(self.uv[some]).max() < 1e6:
                    raise ValueError("'uv' must be finite and below 1e6 in size")
            # Texels finer than a pixel would alias, and take memory for nothing.
            factor = 1.25 / texel_size(self.uv[some], area[some], image.shape)
            if (factor := int(min(factor, *image.shape[:2]))) > 1:
                image = np.array(Image.fromarray(image).reduce(factor))
            self.images.append(image)

    def points(self, index: Array, window: Array) -> SurfacePoints:
        """See :func:`geometry.surface_points`."""
        parts, atlas = [], self.atlas[index]
        for number in np.flatnonzero(np.bincount(atlas + 1)) - 1:
            faces, paint, image = index[atlas == number], None, None
            if number >= 0:
                paint, image = self.uv[faces], self.images[number]
            elif self.vertex_colors is not None:
                paint = self.vertex_colors[self.face[:, faces].T]
            parts.append(
                surface_points(self.pos, self.face, faces, window, paint, image)
            )
        return join_points(parts)


def texel_size(uv: Array, area: Array, shape: tuple[int, ...]) -> float:
    """Returns the side of a texel on the surface: the median over the faces, weighted
    by ``area`` and in its unit of length. ``shape`` is that of the image."""
    u, v = (uv[:, 1:] - uv[:, :1]).transpose(1, 2, 0)
    texels = np.abs(u[0] * v[1] - u[1] * v[0]).astype(float) / 2 * shape[0] * shape[1]
    area = area + 1e-30
    ratio = area / (texels + 1e-40)
    return math.sqrt(np.quantile(ratio, 0.5, weights=area, method='inverted_cdf'))


def mesh_texel_size(data: MeshData) -> float:
    """Returns :func:`texel_size` for the atlas with the most faces, or infinity if
    there is no such image."""
    atlases = sorted(atlas_faces(data), key=lambda pair: len(pair[1]))
    if not atlases or not texture_exists(atlases[-1][0]):
        return math.inf
    path, index = atlases[-1]
    some = index[:: 1 + len(index) // 10_000]
    area = face_areas_normals(data.pos, data.face[:, some])[0]
    return texel_size(to_array(data.uv[some]), to_array(area), read_texture(path).shape)
