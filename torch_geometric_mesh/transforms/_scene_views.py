"""Image features for the cells of a scene."""

import numpy as np
import torch
from torch import Tensor

from ..geometry.cells import COLORED, PIXELS_PER_CELL, Cells, coarser_keys
from ..geometry.render import View, camera_axes, render
from ..geometry.surface_points import SurfacePoints
from ..utils.arrays import Array
from .image_encoder import ImageEncoder

IMAGE_LEVEL = 2  # Its cubes have 16 x 16 pixels, which is the encoder's stride.

_ELEVATION = 40  # Of the oblique views, in degrees.
_VISIBLE = 1.5 * PIXELS_PER_CELL  # How far a cell may lie behind what a view shows.
_TURNS = (0, 7, 1, 6, 2, 5, 3, 4)  # Bits: flip the rows, flip the columns, transpose.


def scene_features(
    points: SurfacePoints,
    cells: Cells,
    top: View,
    encoder: ImageEncoder,
    turns: int,
    sides: bool,
) -> dict[str, Array]:
    """The cubes that hold ``cells`` at :data:`IMAGE_LEVEL`, and how they look.

    Returns:
        ``image_key`` ``[M]``; ``image_top`` ``[M, turns, D]``, from above; and
        ``image_side`` ``[M, D]``, the mean of the oblique views that show the cube, or
        0 if none does, and ``[M, 0]`` without ``sides``.
        Features are float16.
    """
    key, cube = np.unique(coarser_keys(cells.key, IMAGE_LEVEL), return_inverse=True)
    above = torch.zeros(len(key), turns, encoder.channels, dtype=torch.float16)
    side, seen = (
        torch.zeros(len(key), sides * encoder.channels),
        torch.zeros(len(key), 1),
    )

    def locate(view: View, reach: float) -> tuple[Tensor, Tensor]:
        """Where each cube's visible part is in a view, and that part's area."""
        place, behind = view.locate(cells.center * PIXELS_PER_CELL)
        weight = cells.area * (behind <= reach)
        sums = [np.bincount(cube, weight * values) for values in (*place.T, 1)]
        total = torch.from_numpy(np.stack(sums, 1)).float()
        return total[:, :2] / total[:, 2:].clamp(min=1e-12), total[:, 2:]

    if cells.stats[:, COLORED].any():
        place, _ = locate(top, np.inf)
        for number in range(turns):
            turned = _turned(torch.from_numpy(top.image), place, _TURNS[number % 8])
            above[:, number] = encoder(*turned)
        for azimuth in range(0, 360, 90) if sides else ():
            view = render(points, camera_axes(azimuth, _ELEVATION), zoom=0.5)
            place, area = locate(view, _VISIBLE)
            side.addcmul_(area, encoder(torch.from_numpy(view.image), place))
            seen += area
    side = (side / seen.clamp(min=1e-12)).half()
    return {'image_key': key, 'image_top': above.numpy(), 'image_side': side.numpy()}


def _turned(image: Tensor, place: Tensor, bits: int) -> tuple[Tensor, Tensor]:
    place = place.clone()
    for axis in (0, 1):
        if bits >> axis & 1:
            image, place[:, axis] = image.flip(axis), image.size(axis) - place[:, axis]
    if bits & 4:
        image, place = image.transpose(0, 1).contiguous(), place.flip(1)
    return image, place
