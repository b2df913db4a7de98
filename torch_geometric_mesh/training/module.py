import copy
import math
import time
from collections.abc import Sequence
from typing import Any

import lightning
import torch
from torch import Tensor
from torch_geometric.loader import DataLoader

from ..data import MeshData
from .loss import masked_cross_entropy
from .optimizer import Muon
from .samples import Samples
from .segmenter import Evaluation, Segmenter

_WARMUP = 0.05
_EPOCH_STEPS = (50, 1000)
_VALIDATIONS = 10


class SegmentationModule(lightning.LightningModule):
    """Trains a :class:`Segmenter` for a budget of seconds, of steps, or of both.

    The learning rate follows the share of the budget that is spent, so the schedule
    always fits. Validation runs at about every tenth of it, or less often if it would
    take a fifth of the time. The weights with the best mean IoU are kept.

    Args:
        segmenter: What to train.
        samples: What to train on.
        val: Meshes that have had the recipe's ``prepare`` steps; without any, the
            last weights count as the best.
        max_time: Seconds, from the first step.
        max_steps: Steps.
        seed: Of the samples and their augmentation.
    """

    def __init__(
        self,
        segmenter: Segmenter,
        samples: Samples,
        val: Sequence[MeshData],
        max_time: float | None,
        max_steps: int | None,
        seed: int,
    ) -> None:
        super().__init__()
        self.segmenter, self.recipe = segmenter, segmenter.recipe
        self.samples, self.val = samples, val
        self.max_time, self.max_steps, self.seed = max_time, max_steps, seed
        self.class_weight = (
            samples.faces.sum(0).clamp(min=1).float() ** -self.recipe.balance
        )
        self.elapsed = 0.0
        self.history: list[dict[str, float]] = []
        self.best: dict[str, Any] = {'score': -math.inf}
        self._validating = 0.0
        self._losses: list[Tensor] = []

    @property
    def progress(self) -> float:
        by_time = self.elapsed / (self.max_time or math.inf)
        return max(by_time, self.global_step / (self.max_steps or math.inf))

    def train_dataloader(self) -> DataLoader:
        # Seeded by epoch, so that a resumed run does not draw its first samples again.
        place = self.seed, self.current_epoch, self.global_rank
        torch.manual_seed(hash(place) % (1 << 32))
        labelled = self.samples.faces.sum(1).double()
        # A crop shows a part of a scene, so larger scenes need more of them.
        weight = labelled if self.recipe.kind == 'scene' else labelled.sign()
        size, (least, most) = self.recipe.batch_size, _EPOCH_STEPS
        steps = min(max(len(weight) // (size * self.trainer.world_size), least), most)
        return DataLoader(
            self.samples,
            size,
            sampler=torch.multinomial(weight, steps * size, replacement=True).tolist(),
            num_workers=0
            if self.device.type == 'cpu'
            else min(torch.get_num_threads(), 4),
        )

    def configure_optimizers(self) -> torch.optim.Optimizer:
        decay = self.recipe.weight_decay
        if self.recipe.muon:
            return Muon(self.parameters(), weight_decay=decay)
        return torch.optim.AdamW(self.parameters(), weight_decay=decay, fused=True)

    def on_train_start(self) -> None:
        self._start = time.monotonic() - self.elapsed

    def on_train_batch_start(self, batch: MeshData, batch_idx: int) -> None:
        done = min(self.progress, 1)
        factor = min(0.01 + done / _WARMUP, 1) * (1 + math.cos(math.pi * done)) / 2
        for group in self.trainer.optimizers[0].param_groups:
            group['lr'] = self.recipe.lr * factor

    def training_step(self, batch: MeshData, batch_idx: int) -> Tensor:
        loss = masked_cross_entropy(
            self.segmenter(batch),
            batch.y,
            self.class_weight,
            self.recipe.label_smoothing,
        )
        self._losses.append(loss.detach())
        return loss

    def on_train_batch_end(self, *args: Any) -> None:
        # All processes go by one clock, or they would stop at different steps.
        self.elapsed = self.trainer.strategy.broadcast(time.monotonic() - self._start)
        if self.progress >= 1:
            self.trainer.should_stop = True

    def end_epoch(self) -> dict[str, float]:
        """Validates if that is due, and returns the new row of :attr:`history`."""
        loss = float(torch.stack(self._losses).mean())
        self._losses.clear()
        if not math.isfinite(loss):
            raise ValueError('training has diverged: the loss is not finite')
        row = {'step': self.global_step, 'seconds': self.elapsed, 'loss': loss}
        if len(self.val) and (self.trainer.should_stop or self._is_due()):
            start = time.monotonic()
            scores = self.validate().count
            self._validating += self.trainer.strategy.broadcast(
                time.monotonic() - start
            )
            row |= {k: getattr(scores, k) for k in ('accuracy', 'mean_f1', 'mean_iou')}
        if row.get('mean_iou', -math.inf) >= self.best['score']:
            weights = copy.deepcopy(self.segmenter.state_dict())
            self.best = {'score': row.get('mean_iou', -math.inf), 'weights': weights}
        self.history.append(row)
        return row

    def _is_due(self) -> bool:
        checked = sum('mean_iou' in row for row in self.history)
        affordable = not self.max_time or self._validating <= self.elapsed / 5
        return affordable and self.progress * _VALIDATIONS >= checked + 1

    def validate(self) -> Evaluation:
        """Each process scores its share of the meshes; none is scored twice."""
        share = range(self.global_rank, len(self.val), self.trainer.world_size)
        meshes = (self.val[i] for i in share)
        result = self.segmenter.evaluate(meshes, prepared=True, views=1)
        for scores in result:
            confusion = scores.confusion.to(self.device)
            scores.confusion = self.trainer.strategy.reduce(
                confusion, None, 'sum'
            ).cpu()
        return result

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        checkpoint['run'] = self.elapsed, self.history, self.best

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        self.elapsed, self.history, self.best = checkpoint['run']
