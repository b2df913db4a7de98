import math
from dataclasses import replace

import torch
from torch import Tensor

from ..data import MeshData
from ..geometry import face_areas_normals, simplify
from ..geometry.transfer import mean_texels, mean_values, vote_labels
from ..utils.arrays import like, to_array
from .base import MeshTransform, positive
from .stand_in import stand_in

_OUTDATED = ('edge_index', 'polygon', 'corner', 'uv', 'texture_id', 'texture_paths')


class Simplify(MeshTransform):
    """Replaces a mesh by a stand-in with fewer faces; see :func:`geometry.simplify`.

    ``source_node`` ``[F]`` then gives the stand-in's face for each original face, so
    ``labels[mesh.source_node]`` labels those. ``y`` is carried over by vote, and
    ``texels``, face channels and floating-point face attributes by their mean. Links,
    polygons and UVs are dropped, so apply :class:`TextureSamples` before it. A mesh
    with no more than ``num_faces`` stays as it is.

    Args:
        num_faces: How many faces to keep.
        tolerance: How far the surface may move, in the unit of ``pos``; ``None`` for
            no limit. A tiny one alone undoes subdivision, and changes nothing else.
        evenness: From 0, which keeps faces only where the surface bends, to 1, which
            makes them about equal.
    """

    def __init__(
        self, num_faces: int = 1, tolerance: float | None = None, evenness: float = 0.0
    ) -> None:
        self.num_faces = positive('num_faces', num_faces)
        self.tolerance, self.evenness = tolerance, evenness

    def forward(self, data: MeshData) -> MeshData:
        tolerance = math.inf if self.tolerance is None else self.tolerance
        return simplified(data, self.num_faces, tolerance, self.evenness)


class RandomSimplify(MeshTransform):
    """:class:`Simplify` to a random share of the faces, so that a model learns to label
    coarser meshes too. Its steps also get cheaper.

    Args:
        least: The least share; the share's logarithm is uniform.
        p: The probability of simplifying.
        evenness: See :class:`Simplify`.
    """

    def __init__(
        self, least: float = 0.25, p: float = 0.5, evenness: float = 0.0
    ) -> None:
        self.least, self.p, self.evenness = least, p, evenness

    def forward(self, data: MeshData) -> MeshData:
        if torch.rand(()) >= self.p:
            return data
        count = math.ceil(data.num_nodes * self.least ** float(torch.rand(())))
        out = simplified(data, count, math.inf, self.evenness)
        del out.source_node
        return out


def simplified(
    data: MeshData, num_faces: int, tolerance: float, evenness: float
) -> MeshData:
    """What :class:`Simplify` does to a mesh, of which it may change the attributes."""
    if data.num_nodes <= num_faces:
        return stand_in(data, data, torch.arange(data.num_nodes).to(data.face))
    for key in (*data.edge_attrs(), *_OUTDATED):
        data.pop(key, None)
    face = data.welded_face
    new = simplify(data.pos, face, num_faces, tolerance, evenness)
    area = to_array(face_areas_normals(data.pos, face)[0], float)
    source = to_array(new.source)
    data.face = face.index_copy(1, new.ancestor, new.face)
    out = data.subgraph(new.ancestor)

    def mean(values: Tensor, kept: Tensor) -> Tensor:
        rows = to_array(kept, float).reshape(len(kept), -1).copy()
        mean_values(to_array(values).reshape(len(values), -1), area, source, rows)
        return like(rows, kept).view(kept.shape).to(kept.dtype)

    for key in data.node_attrs():
        if not isinstance(data[key], Tensor):
            continue
        if data[key].is_floating_point():
            out[key] = mean(data[key], out[key])
        elif key == 'y' and data.y.dim() == 1:
            y = to_array(out.y)
            vote_labels(to_array(data.y), area, source, y)
            out.y = like(y, out.y)
        elif key == 'texels':
            texels = to_array(out.texels)
            old, pos, before, after = map(
                to_array, (data.texels, data.pos, face, new.face)
            )
            mean_texels(old, pos, before, after, source, texels)
            out.texels = like(texels, out.texels)
    if 'channels' in data:
        means = {
            name: mean(values, out.channels.face[name])
            for name, values in data.channels.face.items()
            if name == 'color' or values.is_floating_point()
        }
        out.channels = replace(out.channels, face=out.channels.face | means)
    return stand_in(out, data, new.source)
