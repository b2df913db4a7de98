"""The picture that shows a map at a glance."""

import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import shapely
from matplotlib.collections import LineCollection
from matplotlib.colors import LightSource
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from ...utils.arrays import Array
from .projection import Projection
from .rasters import OUTSIDE, Rasters

_PIXELS = 1400  # The most pixels of a raster that are drawn along one side.
_MOST_ENTRIES = 30  # In the legend.
_LONGEST = 40  # The characters of a name in the legend.


def draw_map(
    path: Path,
    title: str,
    rasters: Rasters,
    terrain: Array,
    legend: Sequence[tuple[str, Sequence[int] | None]],
    outlines: Array,
    is_building: Array,
    on: Projection,
) -> None:
    """Draws the classes on the shaded surface with the objects' outlines, and beside
    them the terrain and the height above it. ``legend`` has a text and a colour for
    each class and for unlabelled faces, and then texts without a colour."""
    grid = rasters.grid
    step = -(-max(grid.shape) // _PIXELS)
    y, surface, ground = (
        image[::step, ::step].T[::-1] for image in (rasters.y, rasters.surface, terrain)
    )
    low, high = (
        grid.corner,
        grid.corner + np.multiply(y.shape[::-1], step * grid.spacing),
    )
    extent = np.transpose([low / on.unit[:2], high / on.unit[:2]]).ravel()
    view: dict[str, Any] = {'extent': extent, 'aspect': on.unit[1] / on.unit[0]}

    def shade(height: Array) -> Array:
        filled = np.pad(np.nan_to_num(height, nan=np.nanmin(height)), 1, 'edge')
        east, north = np.gradient(filled, step * grid.spacing)[::-1]
        normal = np.dstack([-east, north, np.ones_like(east)])[1:-1, 1:-1]
        light = normal @ LightSource().direction / np.linalg.norm(normal, axis=2)
        return 0.5 + 0.5 * (light / 0.8).clip(0, 1)

    tall = np.clip(y.shape[0] / y.shape[1], 0.45, 1.1)
    figure = Figure((16, 2 + 9.5 * tall), layout='constrained')
    panels = figure.subplot_mosaic('AB;AC', width_ratios=[2.2, 1])
    colors = np.array([color for _, color in legend if color is not None]) / 255
    rgb = colors[y.clip(-1)] * shade(surface)[..., None]
    main = panels['A']
    main.imshow(np.dstack([rgb, y != OUTSIDE]).astype(np.float32), **view)
    for shapes, width in (outlines[~is_building], 0.3), (outlines[is_building], 1.1):
        rings = shapely.get_rings(shapely.get_parts(shapes))
        lines = [shapely.get_coordinates(ring) / on.unit[:2] for ring in rings]
        main.add_collection(
            LineCollection(lines, color='black', linewidth=width), False
        )
    main.set_title('Classes and objects')
    main.ticklabel_format(style='plain', useOffset=False)

    # The small panels show fewer pixels, and resampling is most of the cost.
    small = np.s_[:: 1 + max(y.shape) // (_PIXELS // 2)]
    shadow = np.where(y == OUTSIDE, 0, 1 - shade(ground))[small, small]
    ground, above = ground[small, small], (surface - ground)[small, small]
    least, top = np.nanquantile(ground, [0.005, 0.995]) / on.unit[2] + [-0.1, 0.1]
    most = max(np.nanquantile(above, 0.995), 1)
    for axes, name, values, unit, scale in (
        (
            panels['B'],
            'Terrain',
            ground / on.unit[2],
            on.height_unit,
            {'cmap': 'cividis', 'vmin': least, 'vmax': top},
        ),
        (panels['C'], 'Surface above it', above, 'metre', {'vmin': 0, 'vmax': most}),
    ):
        figure.colorbar(axes.imshow(values, **scale, **view), label=unit, shrink=0.8)
        axes.set(title=name, xticks=[], yticks=[])
    panels['B'].imshow(np.dstack([np.zeros((*shadow.shape, 3)), shadow]), **view)

    # The classes that cover most come first, and those that are absent not at all.
    seen = np.bincount(y[y != OUTSIDE] % len(colors), minlength=len(colors))
    shown = [i for i in np.argsort(-seen, kind='stable') if seen[i]][:_MOST_ENTRIES]
    entries = [legend[i] for i in [*range(len(colors), len(legend)), *shown]]
    key = figure.legend(
        [
            Patch(
                facecolor='none' if c is None else np.divide(c, 255), edgecolor='black'
            )
            for _, c in entries
        ],
        [t if len(t) <= _LONGEST else f'{t[:25]}…{t[-14:]}' for t, _ in entries],
        loc='outside lower center',
        ncols=5,
        frameon=False,
        fontsize='large',
    )
    for text in key.get_texts():
        text.set_parse_math(False)
    heading = f'{title}\nIn {on.system}. Heights are above {on.datum}.'
    figure.suptitle(heading, parse_math=False)
    with warnings.catch_warnings():
        warnings.filterwarnings('ignore', 'Glyph .* missing from')
        figure.savefig(path, dpi=120, pil_kwargs={'compress_level': 3})
