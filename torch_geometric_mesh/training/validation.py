from collections.abc import Iterable
from itertools import cycle
from statistics import pstdev
from typing import NamedTuple

import torch
from torch import Tensor
from torch_geometric.data import Data

from ..pipeline import Segmenter
from ..pipeline.metrics import Scores
from ..pipeline.segmenter import Evaluation, likeliest
from ..utils.kernel import thread_stream

_KEPT_NODES = 50_000  # The size of the sample for calibration.
_MESHES_AT_ONCE = 4
_FOLDS = 10  # Groups of meshes, from which the noise of a score is estimated.
_LEAST_LEAD = 1.0  # Points of mean IoU by which earlier weights must be better.


class Validation(NamedTuple):
    """The scores of prepared meshes, and a sample of their nodes for calibration.

    Attributes:
        folds: The confusion matrices of ten groups of the meshes, ``[10, C, C]``,
            weighted as the recipe's ``select_by`` says.
        probabilities: The network's probabilities at the sampled nodes, ``[N, C]``.
        y: The true classes of those nodes, ``[N]``.
    """

    folds: Tensor
    probabilities: Tensor
    y: Tensor

    @classmethod
    def of(
        cls, segmenter: Segmenter, meshes: Iterable[Data], views: int
    ) -> 'Validation':
        size = len(segmenter.classes)
        results = [Evaluation(Scores(size), Scores(size)) for _ in range(_FOLDS)]
        kept, y = torch.empty(0, size), torch.empty(0, dtype=torch.long)
        # The nodes with the lowest random ranks are an even sample of all so far.
        ranks, generator = torch.empty(0), torch.Generator().manual_seed(0)

        def run(mesh: Data) -> tuple[Data, Tensor]:
            return mesh, segmenter.probabilities(mesh, mesh.y >= 0, views)

        with segmenter.evaluating():  # Once for all threads.
            outputs = thread_stream(run, meshes, _MESHES_AT_ONCE)
            for (mesh, nodes), result in zip(outputs, cycle(results)):
                known = mesh.y >= 0
                result.update(likeliest(mesh, nodes), mesh)
                new = torch.rand(int(known.sum()), generator=generator)
                ranks = torch.cat([ranks, new])
                ranks, index = ranks.topk(min(_KEPT_NODES, len(ranks)), 0, False, False)
                kept = torch.cat([kept, nodes[known]])[index]
                y = torch.cat([y, mesh.y[known]])[index]
        by = segmenter.recipe.select_by
        return cls(torch.stack([getattr(r, by).confusion for r in results]), kept, y)

    @classmethod
    def joined(cls, parts: list['Validation']) -> 'Validation':
        """Combines the validations of all processes into one."""
        folds, probabilities, y = zip(*parts)
        return cls(torch.stack(folds).sum(0), torch.cat(probabilities), torch.cat(y))

    @property
    def scores(self) -> Scores:
        return _scores(self.folds.sum(0))

    def is_clearly_better(self, other: 'Validation') -> bool:
        """Whether this mean IoU exceeds that of ``other``, on the same meshes, both by
        one point and by twice the difference's standard error. That error is the
        jackknife estimate, from leaving out each fold in turn."""
        own, others = self.folds.sum(0), other.folds.sum(0)

        def lead(a: Tensor, b: Tensor) -> float:
            return _scores(a).mean_iou - _scores(b).mean_iou

        pairs = [(a, b) for a, b in zip(self.folds, other.folds) if a.any()]
        leads = [lead(own - a, others - b) for a, b in pairs] if len(pairs) > 1 else [0]
        error = pstdev(leads) * (len(leads) - 1) ** 0.5
        return lead(own, others) > max(_LEAST_LEAD, 2 * error)


def _scores(confusion: Tensor) -> Scores:
    scores = Scores(len(confusion))
    scores.confusion += confusion
    return scores
