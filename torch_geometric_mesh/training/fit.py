from collections.abc import Sequence
from pathlib import Path

import torch
from torch_geometric.data import Batch

from ..data import MeshData
from ..utils.files import PathLike
from .recipe import inputs
from .samples import Samples
from .segmenter import Segmenter

_STATISTICS_SAMPLES = 64
_STATISTICS_FACES = 2_000_000  # Large shapes give fewer samples.


def fit(
    segmenter: Segmenter,
    train: Sequence[MeshData],
    val: Sequence[MeshData] = (),
    max_time: float | None = None,
    max_steps: int | None = None,
    seed: int = 0,
    folder: PathLike | None = None,
    devices: int = 1,
    num_nodes: int = 1,
    log: bool = True,
) -> bool:
    """Trains on Lightning, and leaves ``segmenter`` with its best weights.

    A segmenter that has not been trained yet first takes its feature statistics.

    Args:
        segmenter: What to train.
        train: Meshes whose ``y`` holds its classes, with ``segmenter.prepare`` as their
            ``pre_transform``.
        val: Likewise. Without any, the last weights are kept.
        max_time: The budget in seconds, counted from the first step.
        max_steps: The budget in steps, which makes a run repeatable.
        seed: Of the samples and their augmentation.
        folder: Gets the curves, the best model so far and the state at each epoch,
            from which a later call goes on.
        devices: Processes on each machine: one for each GPU, or on the CPU.
        num_nodes: Machines.
        log: Whether to show progress.

    Returns:
        Whether this is the first process, which should save the result.
    """
    from ._lightning import run  # Takes seconds, which prediction need not wait for.
    from .module import SegmentationModule

    check_budget(max_time, max_steps)
    samples = Samples(train, segmenter)
    torch.manual_seed(seed)
    if segmenter.face_size == 0:
        _fit_statistics(segmenter, samples)
    segmenter.face_size = samples.face_size
    module = SegmentationModule(segmenter, samples, val, max_time, max_steps, seed)
    is_first = run(
        module.train(), Path(folder) if folder else None, devices, num_nodes, log
    )
    segmenter.load_state_dict(module.best['weights'])
    segmenter.eval()
    return is_first


def check_budget(max_time: float | None, max_steps: int | None) -> None:
    limits = [limit for limit in (max_time, max_steps) if limit is not None]
    if not limits or not all(0 < limit < torch.inf for limit in limits):
        raise ValueError("'max_time' or 'max_steps' must be a positive number")


def _fit_statistics(segmenter: Segmenter, samples: Samples) -> None:
    if method := getattr(segmenter.model, 'fit_statistics', None):
        drawn: list[MeshData] = []
        for index in torch.randint(len(samples), (_STATISTICS_SAMPLES,)).tolist():
            if sum(sample.num_nodes for sample in drawn) < _STATISTICS_FACES:
                drawn.append(samples[index])
        method(**inputs(method, Batch.from_data_list(drawn)))
