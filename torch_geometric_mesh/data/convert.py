import copy

import torch
from torch import Tensor
from torch_geometric.data import Batch, Data

from ..geometry import face_centroids, majority, weld_vertices
from ..utils.arrays import mesh_arrays
from .mesh_data import MeshData


def as_mesh(data: Data) -> MeshData:
    """Returns a shallow copy of ``data`` as a welded :class:`MeshData`.

    The nodes of a plain ``Data(pos, face)`` are its vertices. Its per-vertex ``x`` and
    ``y`` are moved to the faces: a face gets the majority of its corners' integers, or
    the mean of their floats. A ``y`` for the whole mesh or for each face stays as it
    is. If there are as many faces as vertices, ``y`` is taken to be on the faces.
    """
    if not isinstance(data, Data) or 'pos' not in data or 'face' not in data:
        raise ValueError(f"expected a mesh with 'pos' and 'face', got {data!r}")
    mesh = copy.copy(data) if isinstance(data, MeshData) else _from_plain(data)
    if 'weld' not in mesh:
        single_mesh(mesh, 'welding')
        mesh_arrays(mesh.pos, mesh.face)
        mesh.weld = weld_vertices(mesh.pos)
    if 'origin' not in mesh:
        mesh.origin = torch.zeros(1, 3, dtype=torch.float64)
    return mesh


def single_mesh(data: Data, action: str) -> None:
    """Raises an error if ``data`` is a batch, whose meshes ``action`` would mix."""
    if isinstance(data, Batch):
        raise ValueError(f'{action} takes one mesh; apply it before batching')


def _from_plain(data: Data) -> MeshData:
    single_mesh(data, 'conversion to MeshData')
    if 'edge_index' in data:
        raise ValueError(
            "'edge_index' of a plain Data links vertices, but that of a MeshData "
            'links faces; remove it and use FaceAdjacency'
        )
    mesh_arrays(data.pos, data.face)
    values = data.to_dict()
    values.pop('num_nodes', None)
    pos, face = values.pop('pos'), values.pop('face').long()
    for key in ('x',) if face.size(1) == len(pos) else ('x', 'y'):
        value = values.get(key)
        if isinstance(value, Tensor) and value.shape[:1] == pos.shape[:1]:
            is_float = value.is_floating_point()
            values[key] = (
                face_centroids(value, face) if is_float else majority(value[face])
            )
    if pos.dtype == torch.float64:
        return MeshData.from_coordinates(pos, face, **values).to(pos.device)
    return MeshData(pos=pos.float(), face=face, **values)
