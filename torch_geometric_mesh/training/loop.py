import copy
import math
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import islice
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor
from torch_geometric.data import Data

from ..pipeline import Segmenter, save_model
from ..pipeline.calibration import Calibration
from ..utils.errors import Message, Option
from ..utils.kernel import torch_threads
from .average import MovingAverage
from .loss import masked_cross_entropy
from .optimizer import Muon
from .processes import gather
from .run_folder import RunFolder
from .samples import Samples, seed_everything, spread
from .signals import deferred_signals
from .validation import Validation
from .workers import CAN_FORK, made_ahead

if TYPE_CHECKING:
    from lightning.fabric import Fabric

_WARMUP = 0.05
_EPOCH_STEPS = (50, 1000)
_VALIDATIONS = 10
_SHARES = {'validating': 0.05, 'saving': 0.01}  # Of the time, at most.
_AGREE_STEPS = 10
_MAX_WORKERS = 8
_CALIBRATION_MESHES = 8


class Loop:
    """Trains a :class:`Segmenter` for a budget of seconds, of steps, or of both.

    The learning rate follows the share of the budget that is spent, so the schedule
    always fits. Validation runs at about every tenth of it, or less often if it would
    take a twentieth of the time. The weights with the best mean IoU are kept.

    :func:`fit` builds it. A callback gets it as the argument ``loop`` of any of the
    methods ``on_train_start``, ``on_train_batch_end``, ``on_train_epoch_end`` and
    ``on_train_end``.

    Attributes:
        segmenter: What is trained.
        optimizer: Its optimizer.
        step: The number of steps done.
        elapsed: The seconds since the first one began.
        history: A row for each epoch, with the columns of ``log.csv``.
        should_stop: Set it to end training early, with the best weights so far.
        signal: The number of the signal that has interrupted training, or 0.
    """

    def __init__(
        self,
        fabric: 'Fabric',
        segmenter: Segmenter,
        samples: Samples,
        val: Sequence[Data],
        max_time: float | None,
        max_steps: int | None,
        seed: int,
        folder: RunFolder | None,
    ) -> None:
        self.fabric, self.folder = fabric, folder
        self.segmenter, self.recipe = segmenter.to(fabric.device), segmenter.recipe
        self.samples, self.val = samples, val
        self.max_time, self.max_steps, self.seed = max_time, max_steps, seed
        self._parameters = list(segmenter.parameters())
        decay = self.recipe.weight_decay
        self.optimizer = (
            Muon(self._parameters, 0, decay, self.recipe.muon_interval)
            if self.recipe.muon
            else torch.optim.AdamW(self._parameters, weight_decay=decay, fused=True)
        )
        self._average = MovingAverage(self._parameters, self.recipe.ema)
        counts = samples.counts.sum(0).clamp(min=1).float()
        self._class_weight = (counts**-self.recipe.balance).to(fabric.device)
        self.step, self.elapsed, self.should_stop, self.signal = 0, 0.0, False, 0
        self.history: list[dict[str, float]] = []
        self._best: dict[str, Any] = {'score': -math.inf}
        self._spent = dict.fromkeys(_SHARES, 0.0)
        self._losses: list[Tensor] = []
        self._is_done = False
        is_alone = fabric.device.type == 'cpu' and fabric.world_size == 1
        self._parts = 2 if self.recipe.split_batch and is_alone else 1
        if folder and (state := folder.load()):
            self._restore(state)

    @property
    def progress(self) -> float:
        """The share of the budget that is spent."""
        by_time = self.elapsed / (self.max_time or math.inf)
        return min(max(by_time, self.step / (self.max_steps or math.inf)), 1)

    def run(self) -> None:
        """Trains until the budget is spent or a signal comes, and leaves the segmenter
        with its best weights."""
        workers, self._threads = self._share_cores()
        self._is_done = self.progress >= 1
        self.fabric.call('on_train_start', loop=self)
        with (
            made_ahead(self._make_batch, self.step * self._parts, workers) as batches,
            ThreadPoolExecutor(1) as self._background,
            deferred_signals() as self._signals,
        ):
            # DDP for several devices, and no wrapper for one.
            model = self.fabric.strategy.setup_module(self.segmenter.train())
            self._start = time.monotonic() - self.elapsed
            while not (self._is_done or self.signal):
                self._train_epoch(model, batches)
                self._end_epoch()
        if not self.signal:
            self._keep_best()
        self.fabric.call('on_train_end', loop=self)

    def _share_cores(self) -> tuple[int, int]:
        """The number of workers, and of the threads that they leave to the step."""
        cores, workers = torch.get_num_threads(), self.recipe.workers
        if workers is None:
            parts = 4 if self.fabric.device.type == 'cpu' else 2
            workers = min(max(cores // parts, 1), cores - 1, _MAX_WORKERS)
        workers = workers if CAN_FORK else 0
        return workers, max((cores - workers) // self._parts, 1)

    def _make_batch(self, number: int) -> Data:
        key = self.seed, self.fabric.global_rank, number
        size = -(-self.recipe.batch_size // self._parts)
        with torch_threads(1):  # As in a worker: sums depend on the number.
            return self.samples.batch(size, *key)

    def _train_epoch(self, model: torch.nn.Module, batches: Iterator[Data]) -> None:
        least, most = _EPOCH_STEPS
        size = self.recipe.batch_size * self.fabric.world_size
        length = min(max(len(self.samples) // size, least), most)
        with torch_threads(self._threads):
            for _ in range(length - self.step % length):
                self._train_step(model, [*islice(batches, self._parts)])
                self.fabric.call('on_train_batch_end', loop=self)
                self._check_clock()
                if self._is_done or self.signal:
                    break

    def _train_step(self, model: torch.nn.Module, parts: list[Data]) -> None:
        device, done = self.fabric.device, self.progress
        # Dropout then repeats, whoever made the batch and wherever a run resumed.
        seed_everything(self.seed, self.fabric.global_rank, self.step, 1)
        if device.type == 'cuda':
            torch.cuda.manual_seed(torch.initial_seed())
        factor = min(0.01 + done / _WARMUP, 1) * (1 + math.cos(math.pi * done)) / 2
        if self.recipe.lr_decay is not None:
            factor = self.recipe.lr_decay ** (self.step // 1000)
        for group in self.optimizer.param_groups:
            group['lr'] = self.recipe.lr * factor

        loss = self._loss(model, parts[0])
        if len(parts) == 1:
            loss.backward()
        else:
            # Only forward passes draw random numbers, and they stay in order. The sum
            # of two gradients does not depend on which comes first.
            first = self._background.submit((loss / 2).backward)
            second = self._loss(model, parts[1])
            (second / 2).backward()
            first.result()
            loss = (loss + second) / 2
        if not self.recipe.muon:
            torch.nn.utils.clip_grad_norm_(self._parameters, 1.0, foreach=True)
        self.optimizer.step()
        for parameter in self._parameters:
            parameter.grad = None
        self._losses.append(loss.detach())
        self.step += 1
        self._average.update(self.step)

    def _loss(self, model: torch.nn.Module, batch: Data) -> Tensor:
        if self.fabric.device.type == 'cuda':
            batch = batch.pin_memory().to(self.fabric.device, non_blocking=True)
        y = batch.pop('y')  # The network does not get to see it.
        smoothing, weight = self.recipe.label_smoothing, batch.get('weight')
        return masked_cross_entropy(
            model(batch), y, self._class_weight, smoothing, weight
        )

    def _check_clock(self) -> None:
        """Several processes must stop at one step, so now and then they agree."""
        if self.fabric.world_size == 1 or self.step % _AGREE_STEPS == 0:
            now = time.monotonic() - self._start, self.should_stop, self._signals[:1]
            elapsed, stop, signals = map(max, zip(*gather(self.fabric, now)))
            self.elapsed, self._is_done = elapsed, stop
            self.signal = max(signals, default=0)
        self._is_done |= self.progress >= 1

    def _end_epoch(self) -> None:
        losses = gather(self.fabric, float(torch.stack(self._losses).mean()))
        self._losses.clear()
        if not math.isfinite(loss := sum(losses) / len(losses)):
            text = 'training has diverged, since the loss is not finite; lower '
            raise ValueError(Message(text, Option('lr')))
        row = {'step': self.step, 'seconds': self.elapsed, 'loss': loss}
        if self._is_done or (not self.signal and self._is_validation_due()):
            with self._timed('validating'), self._average.applied():
                row |= self._select()
        self.history.append(row)
        if self.fabric.is_global_zero:
            self.fabric.log_dict({k: row[k] for k in row if k != 'step'}, self.step)
        self.fabric.call('on_train_epoch_end', loop=self)
        if self._is_done or self.signal or self._can_afford('saving'):
            with self._timed('saving'):
                self._save()

    @contextmanager
    def _timed(self, job: str) -> Iterator[None]:
        start = time.monotonic()
        yield
        self._spent[job] += max(gather(self.fabric, time.monotonic() - start))

    def _can_afford(self, job: str) -> bool:
        return self._spent[job] <= _SHARES[job] * self.elapsed

    def _is_validation_due(self) -> bool:
        checked = sum('mean_iou' in row for row in self.history)
        # Under a budget of steps alone, the clock must not change the result.
        affordable = not self.max_time or self._can_afford('validating')
        return affordable and self.progress * _VALIDATIONS >= checked + 1

    def _validate(self, meshes: Sequence[int], views: int) -> Validation:
        """Each process scores its share of the meshes; none is scored twice."""
        share = meshes[self.fabric.global_rank :: self.fabric.world_size]
        own = Validation.of(self.segmenter, (self.val[i] for i in share), views)
        return Validation.joined(gather(self.fabric, own))

    def _select(self) -> dict[str, float]:
        """Validates, and keeps the weights unless earlier ones were better."""
        scores, *nodes = self._validate(range(len(self.val)), views=1)
        if scores.mean_iou >= self._best['score']:
            weights = copy.deepcopy(self.segmenter.state_dict())
            self._best = {'score': scores.mean_iou, 'weights': weights, 'nodes': nodes}
            if self.folder and self.fabric.is_global_zero and not self._is_done:
                save_model(self.segmenter, self.folder.best)
        names = ('accuracy', 'mean_f1', 'mean_iou') if len(self.val) else ()
        return {name: getattr(scores, name) for name in names}

    def _keep_best(self) -> None:
        if 'weights' not in self._best:  # The budget was cut before a resumed run.
            with self._average.applied():
                self._select()
        self.segmenter.load_state_dict(self._best['weights'])
        probabilities, y = self._best['nodes']
        if self.recipe.views > 1:  # Averaging changes both accuracy and confidence.
            some = spread(len(self.val), _CALIBRATION_MESHES)
            _, probabilities, y = self._validate(some, self.recipe.views)
        self.segmenter.calibration = Calibration.fit(
            probabilities, y, self._class_weight.cpu()
        )
        self.segmenter.eval()

    def _save(self) -> None:
        if self.folder is None or not self.fabric.is_global_zero:
            return
        state = {
            'weights': self.segmenter.state_dict(),
            'optimizer': self.optimizer.state_dict(),
            'average': self._average.values,
            'run': (self.step, self.elapsed, self.history, self._best),
        }
        self.folder.save(state, self.history)

    def _restore(self, state: dict[str, Any]) -> None:
        self.segmenter.load_state_dict(state['weights'])
        self.optimizer.load_state_dict(state['optimizer'])
        for value, saved in zip(self._average.values, state['average']):
            value.copy_(saved)
        self.step, self.elapsed, self.history, self._best = state['run']
