"""Lightning, set up to run a :class:`SegmentationModule`."""

import csv
import io
import logging
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path
from typing import Any

import lightning
import torch
from lightning.fabric.strategies import DDPStrategy
from lightning.pytorch.plugins.io import TorchCheckpointIO
from lightning.pytorch.utilities import rank_zero_only
from tqdm import tqdm

from ..utils.files import atomic_write
from .charts import plot_curves
from .checkpoint import save_model
from .module import SegmentationModule
from .precision import best_device

STATE = 'state.ckpt'
_COLUMNS = ('step', 'seconds', 'loss', 'accuracy', 'mean_f1', 'mean_iou')


class _AtomicIO(TorchCheckpointIO):
    def save_checkpoint(
        self, checkpoint: Any, path: Any, storage_options: Any = None
    ) -> None:
        with atomic_write(path) as file:
            torch.save(checkpoint, file)


class _Record(lightning.Callback):
    """Shows progress, and keeps the state, the best model and the curves on disk."""

    def __init__(self, folder: Path | None, log: bool) -> None:
        self.folder, self.verbose = folder, log

    def on_train_start(self, trainer: Any, module: Any) -> None:
        self.verbose &= trainer.is_global_zero
        layout = 'Training {percentage:3.0f}%|{bar}| {elapsed}{postfix}'
        self.bar = tqdm(
            total=1, bar_format=layout, disable=None if self.verbose else True
        )

    def on_train_batch_end(self, trainer: Any, module: Any, *args: Any) -> None:
        self.bar.update(min(module.progress, 1) - self.bar.n)

    def on_train_epoch_end(self, trainer: Any, module: Any) -> None:
        best = module.best
        row = module.end_epoch()
        self.bar.set_postfix(loss=row['loss'])
        if self.verbose and 'mean_iou' in row:
            line = (
                '{seconds:5.0f} s  step {step}  loss {loss:.3f}  validation: accuracy '
                '{accuracy:.1f}, mean F1 {mean_f1:.1f}, mean IoU {mean_iou:.1f}'
            )
            tqdm.write(line.format(**row), sys.stderr)
        if self.folder is None:
            return
        trainer.save_checkpoint(self.folder / STATE)
        if trainer.is_global_zero:
            if module.best is not best:
                save_model(module.segmenter, self.folder / 'best.pt')
            text = io.StringIO()
            writer = csv.DictWriter(text, _COLUMNS)
            writer.writeheader()
            writer.writerows(module.history)
            with atomic_write(self.folder / 'log.csv') as file:
                file.write(text.getvalue().encode())

    def on_train_end(self, trainer: Any, module: Any) -> None:
        self.bar.close()
        if self.folder is not None and trainer.is_global_zero:
            plot_curves(module.history, self.folder / 'curves.png')


@contextmanager
def _quiet() -> Iterator[None]:
    """Hides Lightning's banners, and its advice on things that are chosen here."""
    loggers = [logging.getLogger(f'lightning.{name}') for name in ('pytorch', 'fabric')]
    levels = [logger.level for logger in loggers]
    for logger in loggers:
        logger.setLevel(logging.WARNING)
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings('ignore', module='lightning')
            yield
    finally:
        for logger, level in zip(loggers, levels):
            logger.setLevel(level)


def is_first_process() -> bool:
    return getattr(rank_zero_only, 'rank', 0) == 0


def run(
    module: SegmentationModule,
    folder: Path | None,
    devices: int,
    num_nodes: int,
    log: bool,
) -> bool:
    """Trains, or goes on from ``folder``. Returns whether this is the first process."""
    with _quiet():
        trainer = lightning.Trainer(
            accelerator=best_device().type,
            devices=devices,
            num_nodes=num_nodes,
            strategy='ddp' if devices * num_nodes > 1 else 'auto',
            max_epochs=-1,
            gradient_clip_val=None if module.recipe.muon else 1.0,
            reload_dataloaders_every_n_epochs=1,
            use_distributed_sampler=False,
            callbacks=[_Record(folder, log)],
            plugins=[_AtomicIO()],
            logger=False,
            enable_checkpointing=False,
            enable_model_summary=False,
            enable_progress_bar=False,
        )
        state = folder / STATE if folder and (folder / STATE).exists() else None
        trainer.fit(module, ckpt_path=state, weights_only=True)
    return trainer.is_global_zero


def launch(devices: int, num_nodes: int) -> lightning.Fabric:
    """Starts processes as training does, for work that they share by rank."""
    with _quiet():
        fabric = lightning.Fabric(
            accelerator=best_device().type,
            strategy=DDPStrategy(timeout=timedelta(days=7)),  # Shares may be uneven.
            devices=devices,
            num_nodes=num_nodes,
        )
        fabric.launch()
    return fabric


def gather_and_close(fabric: lightning.Fabric, items: list) -> list:
    """Ends :func:`launch`. The first process gets all items, and the others none."""
    shares = [fabric.broadcast(items, rank) for rank in range(fabric.world_size)]
    # A thread of gloo's that is still busy when Python exits aborts the process.
    fabric.barrier()
    torch.distributed.destroy_process_group()
    return [item for share in shares for item in share] if fabric.is_global_zero else []
