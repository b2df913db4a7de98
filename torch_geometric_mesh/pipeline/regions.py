"""Parts of a scene that are labelled one by one, so that memory stays bounded."""

from collections.abc import Iterable

import torch
from torch import Tensor

from ..data import MeshData
from ..geometry import partition_points
from .preparation import polygon_runs

REGION_FACES = 300_000


def regions(mesh: MeshData) -> list[Tensor]:
    """Splits a mesh into compact groups of about :data:`REGION_FACES` faces or fewer,
    and returns each group's faces in ascending order. No polygon is cut."""
    run, corner = polygon_runs(mesh), mesh.face[0]
    if run is not None:
        corner = corner[run.diff(prepend=run[:1] - 1) != 0]
    size = max(REGION_FACES * len(corner) // mesh.num_nodes, 1)
    region = torch.empty_like(corner, dtype=torch.int32)
    groups = partition_points(mesh.pos[corner], size)
    for number, group in enumerate(groups):
        region[group] = number
    region = region if run is None else region[run]
    return [(region == number).nonzero().view(-1) for number in range(len(groups))]


def faces_near(
    mesh: MeshData, box: Iterable[Tensor], margin: float, among: Tensor | None = None
) -> MeshData:
    """Returns the submesh of the faces with a corner within ``margin`` of a box.

    Args:
        mesh: The mesh.
        box: The lowest and the highest coordinates ``[3]``, as in the file.
        margin: A distance in the file's unit.
        among: A mask of the faces to consider.
    """
    low, high = ((corner - mesh.origin).float() for corner in box)
    near = ((mesh.pos > low - margin) & (mesh.pos < high + margin)).all(1)
    faces = near[mesh.face[0]] | near[mesh.face[1]] | near[mesh.face[2]]
    return mesh.subgraph(faces if among is None else faces & among)
