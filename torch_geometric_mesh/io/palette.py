from __future__ import annotations

import colorsys
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np

from ..utils.arrays import Array, to_array

if TYPE_CHECKING:
    from torch import Tensor

Palette = Sequence[Sequence[int]] | Mapping[int, Sequence[int]]

SHADE = 8  # Colours are shades of one if no channel differs by more.


def label_colors(labels: Tensor | Array, palette: Palette | None = None) -> Array:
    """An RGB colour for each label, as uint8 ``[N, 3]``; negative ones are black.

    Class ``i`` is ``palette[i]``. Without a palette, hues step by the golden
    angle, which keeps nearby ids far apart.
    """
    labels = to_array(labels, np.int64)
    ids = np.unique(labels)
    if not isinstance(palette, Mapping | None) and ids.max(initial=-1) >= len(palette):
        raise ValueError(f'class {ids.max()} is not among {len(palette)} colours')
    colors = np.zeros((len(ids), 3), np.uint8)
    for row, i in enumerate(ids.tolist()):
        if i >= 0:
            colors[row] = _default_color(i) if palette is None else palette[i]
    return colors[np.searchsorted(ids, labels)]


def _default_color(i: int) -> list[int]:
    hue = (0.58 + 0.381966 * i) % 1
    rgb = colorsys.hsv_to_rgb(hue, (0.7, 0.85, 0.5)[i % 3], (0.95, 0.8)[i // 3 % 2])
    return [round(255 * value) for value in rgb]


def label_names(ids: Iterable[int], class_names: Sequence[str]) -> list[str]:
    """What to call each id: its class name, its number, or ``'unlabelled'``."""
    names = dict(enumerate(class_names))
    return ['unlabelled' if i < 0 else names.get(i, str(i)) for i in ids]


def named_color(name: str) -> list[int] | None:
    """The colour that a name of the form ``#rrggbb`` stands for."""
    return (
        [*bytes.fromhex(name[1:])] if re.fullmatch('(?i)#[0-9a-f]{6}', name) else None
    )


def packed_colors(colors: Array) -> Array:
    """Colours ``[N, 3]`` in 0..255 as 0xRRGGBB, or -1 where they are negative."""
    packed = colors.astype(np.int64) @ [1 << 16, 1 << 8, 1]
    return np.where(colors.min(1) < 0, -1, packed)


def sampled_colors(colors: Array) -> Array:
    """:func:`packed_colors` of a few thousand rows, evenly spread."""
    return packed_colors(colors[:: 1 + len(colors) // 4096])


def unpacked_colors(packed: Array) -> Array:
    return (packed[:, None] >> [16, 8, 0]) & 255


def nearest_color(colors: Array, palette: Array) -> tuple[Array, Array]:
    """For each colour, its row of ``palette`` and the most that a channel is off."""
    from scipy.spatial import KDTree  # Slow to import, and seldom needed.

    distance, row = KDTree(palette).query(colors, p=np.inf)
    return row, distance


def in_default_palette(packed: Array) -> Array:
    """Which colours are those that :func:`label_colors` gives the usual ids."""
    return np.isin(packed, packed_colors(label_colors(np.arange(1000))))


def merge_shades(counts: Mapping[str, int]) -> dict[str, str]:
    """For each name, itself or, if it is a colour of few faces, the frequent colour
    of which it is a shade."""
    merged = {name: name for name in counts}
    names = sorted(filter(named_color, counts), key=lambda name: -counts[name])
    colors = np.array([named_color(name) for name in names])
    for i, name in enumerate(names[1:], 1):
        # A class's colour is among the frequent ones, which bounds the search.
        near = np.abs(colors[: min(i, 256)] - colors[i]).max(1) <= SHADE
        host = merged[names[near.argmax()]]
        if near.any() and counts[host] >= counts[name] * (
            4 if counts[name] <= 20 else 50
        ):
            merged[name] = host
    return merged
