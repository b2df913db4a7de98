"""What a completion computes once for each mesh, kept on disk."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import torch

from .. import __version__
from ..data import MeshData
from ..io.texture import texture_file
from ..utils.arrays import Array
from ..utils.files import PathLike
from ..utils.fingerprint import fingerprint
from ..utils.outputs import file_digest
from ..utils.tensors import load_tensors, save_tensors

CACHE_FOLDER = '.tgmesh-cache'

_VERSION = 3


def content_key(mesh: MeshData) -> str:
    """A digest of a mesh's surface and looks, whatever its file and its labels."""
    paths = mesh.get('texture_paths', [])
    # An image inside a file is that file, and a number.
    images = [(file_digest(f := texture_file(p)), p.removeprefix(f)) for p in paths]
    keys = 'pos', 'origin', 'face', 'uv', 'texture_id'
    color = mesh.channels.vertex.get('color') if 'channels' in mesh else None
    return fingerprint(([mesh.get(key) for key in keys], images, color))


def cached(
    folder: PathLike | None, key: Any, compute: Callable[[], Sequence[Array]]
) -> list[Array]:
    """The arrays of ``compute``, from a file in ``folder`` if there is one for ``key``.
    Reading it runs no code, and a damaged one is made again."""
    if folder is None:
        return list(compute())
    path = Path(folder, f'{fingerprint((_VERSION, __version__, key))}.pt')
    with suppress(OSError, ValueError):
        return [value.numpy() for value in load_tensors(path, 'cache')]
    arrays = list(compute())
    save_tensors([torch.tensor(array) for array in arrays], path)
    return arrays
