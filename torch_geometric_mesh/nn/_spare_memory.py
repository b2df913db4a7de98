"""Lets a training step reuse the memory in which the last one kept its activations.

Fresh pages from the system can cost as much as the arithmetic that fills them.
"""

import weakref
from contextlib import suppress

import numpy as np
import torch

from ..utils.arrays import Array

_spare: list[Array] = []
_users: weakref.WeakSet[torch.nn.Module] = weakref.WeakSet()


def claim(count: int, dtype: np.dtype) -> Array:
    """Returns an uninitialised array, whose memory is kept for reuse once it is
    freed."""
    size, memory = count * dtype.itemsize, np.empty(0, np.uint8)
    with suppress(IndexError):
        memory = _spare.pop()
    if not size <= len(memory) <= 3 * size:
        memory = np.empty(size + size // 4, np.uint8)  # Samples vary in size.
    view = memory[:size].view(dtype)
    weakref.finalize(view, _spare.append, memory)
    return view


def hold_for(module: torch.nn.Module) -> None:
    """Notes that ``module`` is running. The spare memory is released when it runs
    without gradients, or is deleted."""
    if not torch.is_grad_enabled():
        _spare.clear()
    elif module not in _users:
        _users.add(module)
        weakref.finalize(module, _spare.clear)
