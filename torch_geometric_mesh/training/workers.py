"""Long-lived processes that make batches ahead of the step.

Threads would not do. Transforms are mostly Python and small operators, which take
turns with the step at the interpreter's lock, and they draw from global generators,
so that a run with threads would not repeat.
"""

import multiprocessing
import os
import pickle
import signal
import sys
import traceback
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from itertools import count
from multiprocessing.connection import Connection
from typing import Any, NamedTuple

import torch
from torch import Tensor

# Elsewhere a new process would run the user's script again, and copy all meshes.
CAN_FORK = sys.platform == 'linux'
_DEPTH = 3  # Batches that each worker may be ahead.


class _Slot(NamedTuple):
    """A worker, and a file in memory through which it hands over one batch."""

    worker: Connection
    file: int


@contextmanager
def made_ahead(
    make: Callable[[int], Any], first: int, workers: int
) -> Iterator[Iterator[Any]]:
    """Gives an iterator over ``make(first)``, ``make(first + 1)`` and so on, whose
    items ``workers`` forked processes make ahead of time."""
    if not workers:
        yield map(make, count(first))
        return
    with ExitStack() as stack:
        slots: list[_Slot] = []
        for _ in range(workers):
            ours, theirs = multiprocessing.Pipe()
            stack.enter_context(ours)
            for _ in range(_DEPTH):
                slots.append(_Slot(ours, os.memfd_create('batch')))
                stack.callback(os.close, slots[-1].file)
            process = multiprocessing.get_context('fork').Process(
                target=_serve, args=(make, theirs, slots), daemon=True
            )
            with theirs:
                process.start()
            stack.callback(process.join)
            stack.callback(process.kill)
        # In turn, so that each worker has one of the next batches.
        yield _in_order(
            make, first, [s for i in range(_DEPTH) for s in slots[i::_DEPTH]]
        )


def _in_order(
    make: Callable[[int], Any], first: int, slots: list[_Slot]
) -> Iterator[Any]:
    unassigned = count(first)
    ordered: dict[int, _Slot] = {}
    own: dict[int, Any] = {}

    def order(slot: _Slot) -> None:
        number = next(unassigned)
        ordered[number] = slot
        slot.worker.send((number, slot.file))

    try:
        for slot in slots:
            order(slot)
        for number in count(first):
            if number in own:
                yield own.pop(number)
                continue
            slot = ordered.pop(number)
            if len(own) < _DEPTH and not slot.worker.poll():  # Help, and not wait.
                later = next(unassigned)
                own[later] = make(later)
            if (failure := slot.worker.recv()) is not None:
                make(number)  # Raises the worker's error here, with its traceback.
                raise ChildProcessError(f'a worker failed to make a sample: {failure}')
            with open(slot.file, 'rb', closefd=False) as file:
                file.seek(0)
                item = pickle.load(file)
            order(slot)
            yield item
    except (EOFError, ConnectionError):
        raise ChildProcessError(
            'a process that made samples was killed, perhaps for lack of memory'
        ) from None


def _serve(make: Callable[[int], Any], parent: Connection, slots: list[_Slot]) -> None:
    for slot in slots:  # So that the parent's death closes the connection.
        slot.worker.close()
    for number in (signal.SIGINT, signal.SIGTERM):  # The parent saves, and ends this.
        signal.signal(number, signal.SIG_IGN)
    torch.set_num_threads(1)
    with suppress(EOFError, ConnectionError):
        while True:
            parent.send(_write(make, *parent.recv()))


def _write(make: Callable[[int], Any], number: int, descriptor: int) -> str | None:
    try:
        with open(descriptor, 'wb', closefd=False) as file:
            file.seek(0)
            _Pickler(file, pickle.HIGHEST_PROTOCOL).dump(make(number))
    except Exception as error:
        return traceback.format_exception_only(error)[-1]
    return None


class _Pickler(pickle.Pickler):
    """Sends tensors as NumPy's arrays, which is many times as fast as torch's way."""

    def reducer_override(self, value: Any) -> Any:
        if type(value) is Tensor:
            with suppress(TypeError, RuntimeError):  # Such as a sparse tensor.
                return _tensor, (value.numpy(),)
        return NotImplemented


def _tensor(array: Any) -> Tensor:
    # In torch's own memory: BLAS rounds differently at another alignment.
    return torch.from_numpy(array).clone()
