"""Lightning Fabric, which starts and joins the processes of several devices."""

import logging
import os
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta
from typing import TYPE_CHECKING, Any

import torch

from ..utils.precision import best_device

if TYPE_CHECKING:
    from lightning.fabric import Fabric


@contextmanager
def _quiet() -> Iterator[None]:
    """Hides Fabric's banners, and its advice on things that are chosen here."""
    logger = logging.getLogger('lightning.fabric')
    level = logger.level
    logger.setLevel(logging.WARNING)
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings('ignore', module='lightning')
            yield
    finally:
        logger.setLevel(level)


def is_first_process(devices: int, num_nodes: int) -> bool:
    """Whether this process will have rank 0, before or after :func:`launch`."""
    names = 'LOCAL_RANK', 'NODE_RANK', 'GROUP_RANK'
    return devices * num_nodes == 1 or not any(int(os.getenv(n, 0)) for n in names)


def launch(
    devices: int,
    num_nodes: int,
    loggers: Sequence[Any] = (),
    callbacks: Sequence[Any] = (),
) -> 'Fabric':
    """Starts a process for each further device, which runs the program anew."""
    # Imported late: it takes a second, which prediction need not wait for.
    from lightning.fabric import Fabric
    from lightning.fabric.plugins.environments import LightningEnvironment
    from lightning.fabric.strategies import DDPStrategy

    strategy: Any = 'auto'
    if devices * num_nodes > 1:
        strategy = DDPStrategy(timeout=timedelta(days=7))  # Shares may be uneven.
    with _quiet():
        fabric = Fabric(
            accelerator=best_device().type,
            strategy=strategy,
            devices=devices,
            num_nodes=num_nodes,
            # Given no environment, Fabric would take the ranks from SLURM.
            plugins=[LightningEnvironment()],
            loggers=list(loggers),
            callbacks=list(callbacks),
        )
        fabric.launch()
    return fabric


def gather(fabric: 'Fabric', item: Any) -> list:
    """Each process's ``item``, by rank."""
    return [fabric.broadcast(item, rank) for rank in range(fabric.world_size)]


def close(fabric: 'Fabric') -> None:
    """Ends :func:`launch`."""
    if fabric.world_size > 1:
        # A thread of gloo's that is still busy when Python exits aborts the process.
        fabric.barrier()
        torch.distributed.destroy_process_group()


def gather_and_close(fabric: 'Fabric', items: list) -> list:
    """Ends :func:`launch`. The first process gets all items, and the others none."""
    shares = gather(fabric, items)
    close(fabric)
    return [item for share in shares for item in share] if fabric.is_global_zero else []
