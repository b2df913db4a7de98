"""A cache on disk for the features and predictions that are computed once for a
mesh."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import torch

from ... import __version__
from ...data import MeshData
from ...io.texture import texture_file
from ...utils.arrays import Array
from ...utils.files import PathLike
from ...utils.fingerprint import fingerprint
from ...utils.outputs import file_digest
from ...utils.tensors import load_tensors, save_tensors

CACHE_FOLDER = '.tgmesh-cache'

_VERSION = 3  # Raise it when the cached arrays change, so that old files are not used.


def content_key(mesh: MeshData) -> str:
    """Returns a digest of a mesh's geometry, textures and vertex colours. It does not
    depend on the mesh's file or labels."""
    paths = mesh.get('texture_paths', [])
    # The path of an embedded image is that of its mesh file, followed by a number.
    images = [(file_digest(f := texture_file(p)), p.removeprefix(f)) for p in paths]
    keys = 'pos', 'origin', 'face', 'uv', 'texture_id'
    color = mesh.channels.vertex.get('color') if 'channels' in mesh else None
    return fingerprint(([mesh.get(key) for key in keys], images, color))


def cached(
    folder: PathLike | None, key: Any, compute: Callable[[], Sequence[Array]]
) -> list[Array]:
    """Returns the arrays of ``compute()``, from a file in ``folder`` if there is one
    for ``key``. Reading that file runs no code, and a damaged file is made again."""
    if folder is None:
        return list(compute())
    path = Path(folder, f'{fingerprint((_VERSION, __version__, key))}.pt')
    with suppress(OSError, ValueError):
        return [value.numpy() for value in load_tensors(path, 'cache')]
    arrays = list(compute())
    save_tensors([torch.tensor(array) for array in arrays], path)
    return arrays
