from collections.abc import Iterable
from typing import NamedTuple

import torch
from torch import Tensor
from torch_geometric.data import Data

from ..pipeline import Segmenter
from ..pipeline.metrics import Scores
from ..pipeline.segmenter import Evaluation, likeliest
from ..utils.kernel import thread_stream

_KEPT_NODES = 50_000
_MESHES_AT_ONCE = 4


class Validation(NamedTuple):
    """The scores of prepared meshes, and a sample of their nodes for calibration.

    Attributes:
        scores: Weighted as the recipe's ``select_by`` says.
        probabilities: The network's, ``[N, C]``.
        y: The true classes, ``[N]``.
    """

    scores: Scores
    probabilities: Tensor
    y: Tensor

    @classmethod
    def of(
        cls, segmenter: Segmenter, meshes: Iterable[Data], views: int
    ) -> 'Validation':
        size = len(segmenter.classes)
        result = Evaluation(Scores(size), Scores(size))
        kept, y = torch.empty(0, size), torch.empty(0, dtype=torch.long)
        # The nodes with the lowest random ranks are an even sample of all so far.
        ranks, generator = torch.empty(0), torch.Generator().manual_seed(0)

        def run(mesh: Data) -> tuple[Data, Tensor]:
            return mesh, segmenter.probabilities(mesh, mesh.y >= 0, views)

        with segmenter.evaluating():  # Once for all threads.
            for mesh, nodes in thread_stream(run, meshes, _MESHES_AT_ONCE):
                known = mesh.y >= 0
                result.update(likeliest(mesh, nodes), mesh)
                new = torch.rand(int(known.sum()), generator=generator)
                ranks = torch.cat([ranks, new])
                ranks, index = ranks.topk(min(_KEPT_NODES, len(ranks)), 0, False, False)
                kept = torch.cat([kept, nodes[known]])[index]
                y = torch.cat([y, mesh.y[known]])[index]
        return cls(getattr(result, segmenter.recipe.select_by), kept, y)

    @classmethod
    def joined(cls, parts: list['Validation']) -> 'Validation':
        """That of all processes, given each one's."""
        scores, probabilities, y = zip(*parts)
        total = Scores(len(scores[0].confusion))
        for part in scores:
            total.confusion += part.confusion
        return cls(total, torch.cat(probabilities), torch.cat(y))
