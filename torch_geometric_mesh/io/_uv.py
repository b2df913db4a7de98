"""Rewrites other ways of addressing textures as UVs on images that repeat."""

import os
import re

import numpy as np

from ..utils.arrays import Array
from .polygons import Polygons

# A set of tiles goes by a token, or by the name of its first tile.
_UDIM = re.compile(r'(?i)(.*)(<udim>|%\(udim\)d|<uvtile>|(?<!\d)1001|u1_v1)(\D*)')


def clamp(uv: Array) -> Array:
    return uv.clip(0, 1)


def mirror(u: Array) -> Array:
    """Turns over the triangles ``[F, 3]`` whose centres are in odd repeats."""
    repeat = np.floor(u.mean(1, keepdims=True))
    return np.where(repeat % 2 == 1, repeat + 1 - u, u - repeat)


def resolve_tiles(mesh: Polygons) -> None:
    """Gives each face of a UDIM texture the image of the tile under its centre."""
    matches = [_UDIM.fullmatch(os.path.basename(path)) for path in mesh.texture_paths]
    if mesh.uv is None or mesh.texture_id is None or not any(matches):
        return
    center = np.add.reduceat(mesh.uv, mesh.start) / mesh.size[:, None]
    u, v = np.floor(np.nan_to_num(center).clip(-1, 1000)).astype(np.int64).T
    tile = np.where((u >= 0) & (u < 10) & (v >= 0) & (v < 100), 10 * v + u, 0)
    keys, which = np.unique(mesh.texture_id * 1000 + tile, return_inverse=True)
    paths: dict[str, int] = {}
    ids = np.full(len(keys), -1)
    for row in np.flatnonzero(keys >= 0):
        number, place = divmod(int(keys[row]), 1000)
        path = mesh.texture_paths[number]
        if match := matches[number]:
            before, token, after = match.groups()
            by_axis = token.lower() in ('<uvtile>', 'u1_v1')
            name = f'u{place % 10 + 1}_v{place // 10 + 1}' if by_axis else 1001 + place
            found = os.path.join(os.path.dirname(path), f'{before}{name}{after}')
            # Without its other tiles, a numbered image is an ordinary one.
            path = found if token[0] in '<%' or os.path.isfile(found) else path
        ids[row] = paths.setdefault(path, len(paths))
    mesh.texture_paths, mesh.texture_id = list(paths), ids[which]
