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
    """Replaces a mesh by one with fewer faces; see :func:`geometry.simplify`.

    ``source_node`` ``[F]`` maps each original face to a new face, so
    ``labels[mesh.source_node]`` labels the original faces. A new face gets the ``y`` of
    most of its area, and the mean of ``texels``, face channels and floating-point face
    attributes. ``edge_index``, edge attributes, polygons and UVs are dropped, so apply
    :class:`TextureSamples` first. A mesh with at most ``num_faces`` stays as it is.

    Args:
        num_faces: How many faces to keep.
        tolerance: How far the surface may move, in the unit of ``pos``; ``None`` for no
            limit. A tiny tolerance without ``num_faces`` undoes subdivision, and
            changes nothing else.
        evenness: From 0, which keeps small faces only where the surface bends, to 1,
            which makes all faces about equally large.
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
    """Applies :class:`Simplify` with a random share of the faces, so that a model also
    learns to label coarser meshes. It also makes training steps cheaper.

    Args:
        least: The smallest share of the faces to keep. The share is log-uniform from
            this to 1.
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
    """Returns the result of :class:`Simplify`. It may set or remove attributes of
    ``data``."""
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
