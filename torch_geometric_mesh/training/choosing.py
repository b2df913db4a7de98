"""The recipe for a user's meshes and options."""

from collections.abc import Sequence
from itertools import filterfalse
from typing import Any

from ..data import MeshData
from ..io.texture import texture_exists
from ..pipeline import Recipe
from ..pipeline.recipes import choose_recipe
from ..transforms.color_samples import vertex_colors
from ..utils.errors import Message, Option, naming
from ..utils.precision import best_device
from .samples import spread
from .sources import Splits, mesh_names

_MOST_MESHES = 16
_MOST_FACES = 4_000_000


def recipe_for(
    splits: Splits,
    name: str | None,
    kind: str | None,
    texture: bool,
    inputs: Sequence[str],
    **budget: Any,
) -> Recipe:
    """Looks at a few training meshes, spread over the set, and chooses."""
    meshes = _some_meshes(splits.train)
    if leaks := set(inputs) & set(splits.label_sources):
        text = f'{leaks.pop()!r} holds the labels, so it cannot be one of '
        raise ValueError(Message(text, Option('inputs')))
    columns = 0
    for label, mesh in meshes.items():
        with naming(label):
            columns = sum(mesh.channel(item).size(1) for item in inputs)
    recipe = choose_recipe(
        list(meshes.values()),
        name,
        kind,
        texture,
        vertex_colors=texture
        and any(vertex_colors(mesh) is not None for mesh in meshes.values()),
        inputs=tuple(inputs),
        input_channels=columns,
        device=best_device().type,
        num_meshes=len(splits.train),
        num_classes=len(splits.classes),
        **budget,
    )
    for label, mesh in meshes.items() if recipe.colors else ():
        for image in filterfalse(texture_exists, mesh.get('texture_paths', [])):
            text = f'{label}: its texture {image} is missing; for geometry alone, use '
            raise FileNotFoundError(Message(text, Option('texture', False)))
    return recipe


def _some_meshes(meshes: Sequence[MeshData]) -> dict[str, MeshData]:
    """By name. Large meshes give fewer, but at least three."""
    count = min(max(_MOST_FACES // meshes[0].num_nodes, 3), _MOST_MESHES)
    names = mesh_names(meshes)
    return {names[i]: meshes[i] for i in spread(len(meshes), count)}
