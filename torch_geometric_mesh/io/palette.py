import colorsys
from collections.abc import Iterable, Sequence

import numpy as np
from torch import Tensor

from ..utils.arrays import Array, to_array

Palette = Sequence[Sequence[int]]


def label_colors(labels: Tensor | Array, palette: Palette | None = None) -> Array:
    """An RGB colour for each label, as uint8 ``[N, 3]``; negative ones are black.

    Class ``i`` is ``palette[i]``. Without a palette, hues step by the golden
    angle, which keeps nearby ids far apart.
    """
    ids, inverse = np.unique(to_array(labels, np.int64), return_inverse=True)
    if palette is not None and ids.max(initial=-1) >= len(palette):
        raise ValueError(f'class {ids.max()} is not among {len(palette)} colours')
    colors = np.zeros((len(ids), 3), np.uint8)
    for row, i in enumerate(ids.tolist()):
        if i >= 0:
            colors[row] = _default_color(i) if palette is None else palette[i]
    return colors[inverse]


def _default_color(i: int) -> list[int]:
    hue = (0.58 + 0.381966 * i) % 1
    rgb = colorsys.hsv_to_rgb(hue, (0.7, 0.85, 0.5)[i % 3], (0.95, 0.8)[i // 3 % 2])
    return [round(255 * value) for value in rgb]


def label_names(ids: Iterable[int], class_names: Sequence[str]) -> list[str]:
    """What to call each id: its class name, its number, or ``'unlabelled'``."""
    names = dict(enumerate(class_names))
    return ['unlabelled' if i < 0 else names.get(i, str(i)) for i in ids]
