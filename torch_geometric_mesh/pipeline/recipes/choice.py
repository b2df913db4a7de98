from collections.abc import Callable, Sequence
from statistics import median
from typing import Any

from ...data import MeshData
from ...geometry import face_areas_normals
from ..preparation import face_size
from ..recipe import KINDS, Recipe
from .meshformer import meshformer
from .nomeformer import nomeformer, nomeformer_large
from .scenes import for_scenes
from .shapes import for_shapes
from .traits import Traits


def surfaceformer(data: Traits) -> Recipe:
    """SurfaceFormer, on whole shapes or on crops of scenes."""
    return for_scenes(data) if data.kind == 'scene' else for_shapes(data)


RECIPES: dict[str, Callable[[Traits], Recipe]] = {
    'surfaceformer': surfaceformer,
    'nomeformer': nomeformer,
    'nomeformer-large': nomeformer_large,
    'meshformer': meshformer,
}


def describe(mesh: MeshData) -> tuple[str, int]:
    """Whether a mesh is a ``'shape'`` or a ``'scene'``, and a scene's vertical axis.

    A scene has map coordinates, or is a wide sheet that mostly faces one way.
    """
    area, normal = face_areas_normals(mesh.pos, mesh.face)
    facing = (area @ normal).abs() / area.sum().clamp(min=1e-30)
    corners = mesh.pos[mesh.face[0]]
    extent = corners.amax(0) - corners.amin(0)
    if mesh.origin[0, :2].abs().max() > max(1e4, 20 * extent.max()):
        return 'scene', 2
    up = int(facing.argmax())
    if facing[up] > 0.15 and extent[up] < 0.6 * extent.max():
        return 'scene', up
    return 'shape', 2


def check_choice(name: str | None, kind: str | None) -> None:
    if name not in (None, *RECIPES):
        raise ValueError(f'the model {name!r} is none of {", ".join(RECIPES)}')
    if kind not in (None, *KINDS):
        raise ValueError(f'the kind {kind!r} is none of {", ".join(KINDS)}')


def choose_recipe(
    meshes: Sequence[MeshData],
    name: str | None = None,
    kind: str | None = None,
    texture: bool = True,
    **known: Any,
) -> Recipe:
    """The recipe for data like ``meshes``, unless ``name`` or ``kind`` is given.
    ``known`` are further :class:`Traits`."""
    check_choice(name, kind)
    votes = [describe(mesh) for mesh in meshes]
    found, up = max(votes, key=votes.count)
    size = median(map(face_size, meshes)) or 1.0
    textured = texture and any(mesh.get('texture_paths') for mesh in meshes)
    traits = Traits(kind or found, up, size, textured, meshes=meshes, **known)
    return RECIPES[name or 'surfaceformer'](traits)
