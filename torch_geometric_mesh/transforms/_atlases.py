from collections.abc import Callable, Iterator

import torch
from torch import Tensor

from ..data import MeshData
from ..io.texture import read_texture
from ..utils.arrays import Array
from ..utils.errors import naming


def fill_from_atlases(
    data: MeshData,
    out: Tensor,
    measure: Callable[[Array, Tensor], Tensor],
    max_pixels: int,
) -> Tensor:
    """Sets the textured faces' rows of ``out`` to ``measure(image, uv)``, with one
    atlas in memory at a time."""
    for path, index in atlas_faces(data):
        with naming(path):
            uv = data.uv.index_select(0, index)
            out[index] = measure(read_texture(path, max_pixels), uv)
    return out


def atlas_faces(data: MeshData) -> Iterator[tuple[str, Tensor]]:
    """Yields the path of each texture atlas in use, and the indices of its faces."""
    paths = data.get('texture_paths', [])
    ids = data.get('texture_id', torch.full_like(data.face[0], 0 if paths else -1))
    if len(ids) and ids.max() >= len(paths):
        raise ValueError(
            f"'texture_id' {int(ids.max())} is out of range for {len(paths)} "
            "'texture_paths'"
        )
    for number, path in enumerate(paths):
        if len(index := (ids == number).nonzero().view(-1)):
            yield path, index
