"""Converts tensors to arrays and checks them, since compiled loops check no bounds."""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING, TypeGuard

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

if TYPE_CHECKING:
    from torch import Tensor

Array = np.ndarray

MAX_FACES = 250_000_000  # Below 2 ** 28, so that an index packs beside a sorting key.


def is_tensor(value: object) -> TypeGuard[Tensor]:
    """Returns whether ``value`` is a tensor, without importing torch."""
    return 'torch' in sys.modules and isinstance(value, sys.modules['torch'].Tensor)


def to_array(value: Tensor | ArrayLike, dtype: DTypeLike | None = None) -> Array:
    if is_tensor(value):
        value = value.numpy(force=True)
    return np.ascontiguousarray(value, dtype=dtype)


def like(value: Array, other: Tensor | Array) -> Tensor:
    """Returns ``value`` as a tensor on the device of ``other``."""
    import torch  # Slow to import, and code on arrays never gets here.

    out = torch.from_numpy(value)
    return out.to(other.device) if is_tensor(other) else out


def point_array(pos: Tensor | Array) -> Array:
    """Returns ``pos`` as float64 ``[V, 3]``, and checks that it is finite."""
    points = to_array(pos, np.float64)
    if points.ndim != 2 or points.shape[1] != 3:
        raise ValueError(f"'pos' must have shape [V, 3], got {list(points.shape)}")
    if not np.isfinite(points).all():
        vertex = np.flatnonzero(~np.isfinite(points).all(1))[0]
        raise ValueError(f'vertex {vertex} has a NaN or infinite coordinate')
    return points


def index_array(
    index: Tensor | ArrayLike, size: int | None, name: str, items: str = 'vertices'
) -> Array:
    """Returns ``index`` as int64, and checks that it lies in ``0..size-1``. The error
    calls the argument ``name``, and what it points to ``items``."""
    out = to_array(index, np.int64)
    if out.size and out.min() < 0:
        raise ValueError(f"'{name}' holds the negative index {out.min()}")
    if out.size and size is not None and out.max() >= size:
        raise ValueError(
            f"'{name}' holds index {out.max()}, out of range for {size} {items}"
        )
    return out


def check_face_count(count: int) -> None:
    if count > MAX_FACES:
        raise ValueError(
            f'the mesh has {count:,} faces, and the limit is {MAX_FACES:,}; cut it '
            'into tiles'
        )


def face_array(face: Tensor | Array, num_vertices: int | None = None) -> Array:
    if face.ndim != 2 or face.shape[0] != 3:
        raise ValueError(f"'face' must have shape [3, F], got {list(face.shape)}")
    check_face_count(face.shape[1])
    return index_array(face, num_vertices, 'face')


def mesh_arrays(pos: Tensor | Array, face: Tensor | Array) -> tuple[Array, Array]:
    points = point_array(pos)
    return points, face_array(face, len(points))


def ragged_range(start: Array, size: Array, step: int = 1) -> Array:
    """Concatenates ``start[i] + step * arange(size[i])`` over all ``i``."""
    if len(size) and (size == size[0]).all():
        return (start[:, None] + step * np.arange(size[0])).ravel()
    before = np.cumsum(size) - size
    return np.repeat(start - step * before, size) + step * np.arange(size.sum())
