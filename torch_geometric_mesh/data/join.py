from collections.abc import Sequence

import torch
from torch import Tensor

from .channels import Channels
from .mesh_data import MeshData


def join_meshes(meshes: Sequence[MeshData]) -> MeshData:
    """Joins meshes into one, at their files' coordinates and with their faces in order.

    The result has the geometry, the textures, and those channels that every mesh has.
    """
    offsets = torch.tensor([0, *(m.num_vertices for m in meshes)]).cumsum(0)
    out = MeshData.from_coordinates(
        torch.cat([mesh.coordinates() for mesh in meshes]),
        torch.cat([mesh.face + n for mesh, n in zip(meshes, offsets)], 1),
    )
    paths = [path for mesh in meshes for path in mesh.get('texture_paths', [])]
    if paths:
        out.texture_paths = list(dict.fromkeys(paths))
        parts = [_texture(mesh, out.texture_paths) for mesh in meshes]
        out.uv, out.texture_id = map(torch.cat, zip(*parts))
    channels = [mesh.get('channels', Channels()) for mesh in meshes]
    out.channels = Channels(
        _shared([c.face for c in channels]), _shared([c.vertex for c in channels])
    )
    return out


def channel_names(mesh: MeshData) -> set[tuple[str, str]]:
    """Returns ``('face', name)`` or ``('vertex', name)`` for each channel."""
    channels = mesh.get('channels', Channels())
    return {
        (level, name) for level, values in vars(channels).items() for name in values
    }


def _texture(mesh: MeshData, paths: list[str]) -> tuple[Tensor, Tensor]:
    """Returns a mesh's UVs, and its texture ids as indices into ``paths``."""
    if not mesh.get('texture_paths'):
        return torch.zeros(mesh.num_nodes, 3, 2), torch.full([mesh.num_nodes], -1)
    number = torch.tensor([*map(paths.index, mesh.texture_paths), -1])
    return mesh.uv, number[mesh.get('texture_id', torch.zeros_like(mesh.face[0]))]


def _shared(values: list[dict[str, Tensor]]) -> dict[str, Tensor]:
    return {
        name: torch.cat([v[name].to(first.dtype) for v in values])
        for name, first in values[0].items()
        if all(name in v and v[name].shape[1:] == first.shape[1:] for v in values)
    }
