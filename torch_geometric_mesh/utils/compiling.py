"""Watches numba compile the kernels, which it does the first time that each is used."""

import gc
import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

_PACKAGE = __name__.partition('.')[0]


class _Watch:
    """Adds up the time that compiling takes. Numba calls these methods for one
    compilation at a time, and for those that are nested in it. It does not call them
    for code that it loads from its cache."""

    def __init__(self) -> None:
        self.seconds = 0.0
        self.announce: Callable[[], None] | None = None
        self._dispatcher = None

    def on_start(self, event: Any) -> None:
        dispatcher = event.data['dispatcher']
        is_ours = (dispatcher.py_func.__module__ or '').startswith(_PACKAGE)
        if is_ours and self._dispatcher is None:
            announce, self.announce = self.announce, None
            if announce:
                announce()
            self._dispatcher, self._start = dispatcher, time.monotonic()
            # The compiler makes so many objects that collecting takes a sixth of its
            # time, most of which goes into visiting torch's.
            self._was_collecting = gc.isenabled()
            gc.disable()

    def on_end(self, event: Any) -> None:
        if event.data['dispatcher'] is self._dispatcher:
            self._dispatcher = None
            self.seconds += time.monotonic() - self._start
            if self._was_collecting:
                gc.enable()


_watch = _Watch()


@cache
def start_watching() -> None:
    """Imports numba and listens to its compiler. Call it before the first kernel is
    compiled."""
    from numba.core import event
    from numba.core.compiler_lock import global_compiler_lock as lock

    class Listener(event.Listener):
        on_start, on_end = _watch.on_start, _watch.on_end

    event.register('numba:compile', Listener())
    # A process that is forked while another thread compiles would inherit the held
    # lock, and hang at its first new kernel. So a fork waits for the compiler.
    if hasattr(os, 'register_at_fork'):
        os.register_at_fork(
            before=lock.acquire,
            after_in_parent=lock.release,
            after_in_child=lock.release,
        )


def clock() -> float:
    """Returns :func:`time.monotonic` minus the seconds spent compiling kernels."""
    return time.monotonic() - _watch.seconds


@contextmanager
def announcing(announce: Callable[[], None]) -> Iterator[None]:
    """Calls ``announce`` once, when the first compilation inside the block starts."""
    _watch.announce = announce
    try:
        yield
    finally:
        _watch.announce = None
