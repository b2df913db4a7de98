"""Converts between the ways in which files store colours."""

import numpy as np

from ..utils.arrays import Array


def byte_colors(values: Array | None) -> Array | None:
    """Converts RGB in 0..1, 0..255 or 0..65535 to uint8. Returns ``None`` if the values
    fit none of these ranges."""
    if values is None or values.size == 0:
        return None
    if values.dtype == np.uint8:
        return values
    if not 0 <= values.min() <= (top := values.max()) < 1 << 16:
        return None
    # Image filters can leave values in 0..1 a little above 1.
    full = 1 if top < 2 else 255 if top < 256 else 65535
    return np.rint(values * (255 / full)).clip(0, 255).astype(np.uint8)


def from_linear(light: Array) -> Array:
    """Converts linear light in 0..1 to sRGB bytes, which images and screens use."""
    light = np.nan_to_num(light.astype(np.float32)).clip(0, 1)
    curved = 1.055 * light ** (1 / 2.4) - 0.055
    return np.rint(255 * np.where(light <= 0.0031308, 12.92 * light, curved)).astype(
        'u1'
    )


def to_linear(colors: Array) -> Array:
    """Converts sRGB bytes to linear light in 0..1."""
    share = np.arange(256) / 255
    curved = ((share + 0.055) / 1.055) ** 2.4
    return np.where(share <= 0.04045, share / 12.92, curved)[colors]
