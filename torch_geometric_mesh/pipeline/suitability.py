"""Whether a mesh is like enough to those that a model was trained on."""

import math

from ..data import MeshData
from ..geometry import face_areas_normals
from ..geometry.earth import refuse_degrees
from ..geometry.vertical import Vertical, parse_vertical
from ..transforms.color_samples import vertex_colors
from ..utils.errors import Message, Option, warn
from .preparation import face_size

_MOST_RATIO = 20  # Of face sizes, beyond which another unit is the likelier cause.
_LEAST_FACES = 20_000  # Of the training size, that the area of a finer scan must hold.


def check_scene_options(scale: float | None, up: Vertical | None) -> None:
    if scale is not None and not 0 < scale < math.inf:
        raise ValueError(Message(Option('scale'), f' must be positive, got {scale}'))
    if up is not None:
        parse_vertical(up)


def check_unit(mesh: MeshData, trained_size: float) -> None:
    """Refuses a scene that seems to be in another unit than the training data.

    Args:
        mesh: The scene.
        trained_size: The side of a typical training face.
    """
    ratio = face_size(mesh) / trained_size
    if ratio == 0 or 1 / _MOST_RATIO < ratio < _MOST_RATIO:
        return
    refuse_degrees(mesh.coordinates(), mesh.face)
    area = float(face_areas_normals(mesh.pos, mesh.face)[0].sum())
    if ratio < 1 and area > _LEAST_FACES * trained_size**2:
        return
    raise ValueError(
        Message(
            f"the mesh's faces are {ratio:.3g} times the size of those that the model "
            'was trained on, so it seems to be in another unit; give the factor to the '
            "training data's unit with ",
            Option('scale'),
            ', or ',
            Option('scale', 1),
            ' if the units are the same',
        )
    )


def check_colors(mesh: MeshData, colors: tuple[str, ...]) -> None:
    """Warns if a mesh has none of the ``colors`` that a recipe reads."""
    has = {
        'texture': 'texture_paths' in mesh,
        'vertex': vertex_colors(mesh) is not None,
    }
    if colors and not any(map(has.get, colors)):
        what = 'colour' if 'vertex' in colors else 'texture'
        warn(
            f'the model was trained with {what} and the mesh has none, so its labels '
            'are less accurate',
        )
