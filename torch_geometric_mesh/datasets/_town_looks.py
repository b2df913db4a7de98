"""The texture of the synthetic town: materials, stains, sunlight and shadows."""

import numpy as np
from PIL import Image
from scipy import ndimage

from ..utils.arrays import Array
from ._town_shapes import Patch, waves

_LAWN, _STRAW, _LEAF = (104, 134, 66), (140, 132, 88), (66, 102, 52)
_ASPHALT, _CONCRETE, _EARTH = (104, 104, 108), (160, 154, 144), (146, 122, 94)
_BRICK, _PLASTER, _BLUE = (156, 84, 66), (204, 196, 178), (70, 92, 140)
# The materials of each class. Every material serves several classes.
_MATERIALS = np.array(
    [
        (_LAWN, _STRAW, _EARTH),
        (_ASPHALT, _CONCRETE, _STRAW),
        (_BLUE, _PLASTER, _BRICK),
        (_ASPHALT, _BLUE, _LEAF),
        (_BRICK, _BRICK, _ASPHALT),
        (_PLASTER, _CONCRETE, _BRICK),
        (_LEAF, _LAWN, _STRAW),
        (_LEAF, _LEAF, _LAWN),
        (_EARTH, _CONCRETE, _LAWN),
        (_CONCRETE, _BRICK, _LEAF),
        (_BRICK, _ASPHALT, _CONCRETE),
    ],
    np.float32,
)
_GRAIN = np.array([11, 8, 6, 7, 9, 8, 16, 17, 10, 9, 9], np.float32)
_PIXELS = 4  # Along each side of a grid cell.


def cell_colors(patches: list[Patch], cell: float, rng: np.random.Generator) -> list:
    """The colour of each patch's cells, ``[R, C, 3]``. The ground comes first."""
    centers, normals, choices = [], [], []
    for number, (points, label, _) in enumerate(patches):
        a, b = points[1:, 1:] - points[:-1, :-1], points[:-1, 1:] - points[1:, :-1]
        centers.append((points[:-1, :-1] + a / 2).reshape(-1, 3))
        normals.append(np.cross(a, b).reshape(-1, 3))
        # The sides of one thing follow each other, and share a material.
        if number < 2 or label[0, 0] != patches[number - 1].label[0, 0]:
            material = rng.integers(3) if number else 0.4
        choices.append(np.full(label.size, material))
    center, normal, choice = map(np.concatenate, (centers, normals, choices))
    label = np.concatenate([patch.label.ravel() for patch in patches])

    # Materials blend in stains, which on the ground cross the borders of classes.
    on_ground = np.arange(len(label)) < patches[0].label.size
    choice = choice + np.where(on_ground, 0.8, 0.25) * waves(center, 12, rng)
    weight = (1 - np.abs(choice.clip(0, 2)[:, None] - np.arange(3))).clip(0)
    color = np.einsum('nk,nkc->nc', weight, _MATERIALS[label])
    color *= (1 + 0.08 * waves(center, 3, rng))[:, None] * rng.normal(1, 0.04, 3)

    sunlight = _sunlight(center, normal, cell, rng)
    color *= (0.5, 0.53, 0.6) + sunlight[:, None] * (0.72, 0.68, 0.58)  # A blue sky.
    parts = np.split(color, np.cumsum([patch.label.size for patch in patches])[:-1])
    return [c.reshape(*patch.label.shape, 3) for c, patch in zip(parts, patches)]


def _sunlight(
    center: Array, normal: Array, cell: float, rng: np.random.Generator
) -> Array:
    """The cosine of the sun's angle on each cell, or 0 where another one hides it."""
    compass = rng.uniform(0, 2 * np.pi)
    sun = np.array([np.cos(compass), np.sin(compass), rng.uniform(0.7, 1.5)])
    sun /= np.linalg.norm(sun)
    depth, (x, y) = center @ sun, np.linalg.svd(sun[None])[2][1:] @ center.T
    ray = tuple(((v - v.min()) / (1.3 * cell)).astype(int) for v in (x, y))
    nearest = np.full((ray[0].max() + 1, ray[1].max() + 1), -np.inf)
    np.maximum.at(nearest, ray, depth)
    facing = normal @ sun / np.linalg.norm(normal, axis=1)
    return facing.clip(0) * (depth > nearest[ray] - 3 * cell)


def paint(
    patches: list[Patch], colors: list[Array], path: str, rng: np.random.Generator
) -> list[Array]:
    """Packs the patches into one atlas, row by row; returns their points' UVs."""
    sizes = np.array([patch.label.shape for patch in patches]) * _PIXELS
    width = max(sizes[:, 1].max(), int(sizes.prod(1).sum() ** 0.5))
    places = np.zeros_like(sizes)
    top = left = height = 0
    for i in np.argsort(-sizes[:, 0], kind='stable'):
        if left + sizes[i, 1] > width:
            top, left = height, 0
        places[i] = top, left
        left, height = left + sizes[i, 1], max(height, top + sizes[i, 0])

    image, uvs = np.zeros((height, width, 3), np.uint8), []
    for patch, color, (top, left), size in zip(patches, colors, places, sizes):
        look = np.dstack([color, _GRAIN[patch.label]]).astype(np.float32)
        look = ndimage.uniform_filter(look, (2, 2, 0))  # It is a little off, and soft.
        look = look.repeat(_PIXELS, 0).repeat(_PIXELS, 1)
        grain = look[..., 3:] * rng.standard_normal((*size, 1), np.float32)
        pixels = (look[..., :3] + grain).clip(0, 255)
        image[top : top + size[0], left : left + size[1]] = pixels
        row, column = np.indices(patch.points.shape[:2]).reshape(2, -1) * _PIXELS
        uvs.append(np.stack([(left + column) / width, 1 - (top + row) / height], 1))
    Image.fromarray(image).save(path, quality=90)
    return uvs
