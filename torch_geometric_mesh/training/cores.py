"""How a machine's cores are shared out for training."""

import os
from contextlib import suppress
from math import ceil
from pathlib import Path
from typing import NamedTuple

import torch

from ..pipeline import Recipe
from .forks import can_fork
from .processes import Processes

_MAX_PARTS = 8  # The most processes that share a batch.
_MAX_WORKERS = 8  # The most workers of one part, unless the recipe asks for more.

_CGROUP = Path('/sys/fs/cgroup')
# The files that hold a CPU quota and its period, in versions 2 and 1 of cgroups.
_QUOTA_FILES = (['cpu.max'], ['cpu/cpu.cfs_quota_us', 'cpu/cpu.cfs_period_us'])


class Cores(NamedTuple):
    """How a batch is split into parts, each computed by a process of its own.

    Attributes:
        sizes: The number of samples in each part.
        workers: The number of further processes that make each part's samples.
        threads: The number of threads that run the network in each part.
    """

    sizes: list[int]
    workers: int
    threads: int


def usable_cores() -> int:
    """Returns torch's number of threads, capped by a container's CPU quota unless
    ``OMP_NUM_THREADS`` is set. Torch counts all cores of the host, and a process for
    each of those could exhaust the container's memory."""
    cores = torch.get_num_threads()
    for names in () if 'OMP_NUM_THREADS' in os.environ else _QUOTA_FILES:
        with suppress(OSError, ValueError):  # Without a quota it reads 'max' or -1.
            text = ' '.join((_CGROUP / name).read_text() for name in names)
            quota, period = map(int, text.split())
            return min(cores, ceil(quota / period)) if quota > 0 else cores
    return cores


def share_cores(recipe: Recipe, processes: Processes) -> Cores:
    cores, size, parts = usable_cores(), recipe.batch_size, 1
    # Where there is an accelerator, autograd has threads that do not survive a fork.
    is_alone = processes.size == 1 and not torch.accelerator.is_available()
    if recipe.split_batch and is_alone and can_fork():
        largest = ceil(size / min(cores, _MAX_PARTS))
        parts = ceil(size / largest)
    cores, workers = cores // parts, recipe.workers
    if workers is None:
        wanted = cores // (4 if processes.device.type == 'cpu' else 2)
        workers = min(max(wanted, 1), cores - 1, _MAX_WORKERS)
    workers = workers if can_fork() else 0
    sizes = [len(range(part, size, parts)) for part in range(parts)]
    return Cores(sizes, workers, max(cores - workers, 1))
