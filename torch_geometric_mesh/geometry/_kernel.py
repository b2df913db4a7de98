"""How the hot loops are compiled and spread over threads."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any, TypeVar

import numba
import torch

T = TypeVar('T')
R = TypeVar('R')


def kernel(function: Callable[..., Any], **options: Any) -> Callable[..., Any]:
    """Compiles a loop with numba. Callers check the indices that they pass."""
    compiled = numba.njit(nogil=True, error_model='numpy', **options)(function)
    with suppress(RuntimeError):  # No writable folder: compile once a process.
        compiled.enable_caching()
    return compiled


def vector_kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """A :func:`kernel` on finite numbers, whose sums may be reordered to vectorise."""
    return kernel(function, fastmath=True)


def thread_map(function: Callable[[T], R], items: Iterable[T]) -> list[R]:
    """Maps over ``items`` on as many threads as torch uses.

    The pool is made per call, since forked loader workers hang on a shared one
    and abort on numba's own.
    """
    items = list(items)
    workers = min(torch.get_num_threads(), len(items))
    if workers <= 1:
        return [function(item) for item in items]
    with ThreadPoolExecutor(workers) as pool:
        return list(pool.map(function, items))


def spans(size: int, step: int = 1 << 16) -> list[tuple[int, int]]:
    """Cuts ``range(size)`` into (start, end) pairs of at most ``step``."""
    return [(start, min(start + step, size)) for start in range(0, size, step)]
