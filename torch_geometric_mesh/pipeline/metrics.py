from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor


class Scores:
    """A confusion matrix of faces, and the scores that follow from it.

    Scores are in percent. Unlabelled faces (``y < 0``) are left out. Means are
    over the classes that occur in the truth or the prediction.

    Args:
        num_classes: The number of classes, ``C``.
        ignored: Classes that enter the means only if they occur in the truth.

    Attributes:
        confusion: ``[C, C]`` float64, with the true class as the row.
    """

    def __init__(self, num_classes: int, ignored: Sequence[int] = ()) -> None:
        self.ignored = list(ignored)
        self.confusion = torch.zeros(num_classes, num_classes, dtype=torch.float64)

    def update(self, pred: Tensor, y: Tensor, weight: Tensor | None = None) -> 'Scores':
        """Adds faces, each counting once or by its ``weight``, such as its area."""
        size = len(self.confusion)
        if pred.shape != y.shape:
            raise ValueError(f'{len(pred)} predictions for {len(y)} labels')
        known = (y >= 0).cpu()
        pred, y = pred.cpu()[known], y.cpu()[known]
        if len(y) and not (pred.min() >= 0 and max(pred.max(), y.max()) < size):
            raise ValueError(f'a class is out of range for {size} classes')
        weight = None if weight is None else weight.cpu()[known].double()
        self.confusion += (y * size + pred).bincount(weight, size**2).view(size, size)
        return self

    def __add__(self, other: 'Scores') -> 'Scores':
        """Sums two confusion matrices. One of them may have further classes at its
        end."""
        out = Scores(max(len(self.confusion), len(other.confusion)), self.ignored)
        for part in (self.confusion, other.confusion):
            out.confusion[: len(part), : len(part)] += part
        return out

    @property
    def present(self) -> Tensor:
        """Which classes enter the means, ``[C]``."""
        predicted = self.confusion.sum(0)
        predicted[self.ignored] = 0
        return predicted + self.confusion.sum(1) > 0

    @property
    def f1(self) -> Tensor:
        total = self.confusion.sum(0) + self.confusion.sum(1)
        return (200 * self.confusion.diag() / total).nan_to_num()

    @property
    def iou(self) -> Tensor:
        return 100 * self.f1 / (200 - self.f1)

    @property
    def mean_f1(self) -> float:
        return float(self.f1[self.present].mean().nan_to_num())

    @property
    def mean_iou(self) -> float:
        return float(self.iou[self.present].mean().nan_to_num())

    @property
    def accuracy(self) -> float:
        return float((100 * self.confusion.trace() / self.confusion.sum()).nan_to_num())

    def to_dict(self, class_names: Sequence[str]) -> dict[str, Any]:
        """Returns all scores as plain values, with ``None`` for a class that does not
        occur."""

        def by_class(values: Tensor) -> dict[str, float | None]:
            rows = zip(class_names, values.tolist(), self.present)
            return {name: value if seen else None for name, value, seen in rows}

        return {
            'accuracy': self.accuracy,
            'mean_f1': self.mean_f1,
            'mean_iou': self.mean_iou,
            'f1': by_class(self.f1),
            'iou': by_class(self.iou),
            'confusion': self.confusion.tolist(),
        }

    def table(self, class_names: Sequence[str]) -> str:
        width = max(len(name) for name in [*class_names, 'overall accuracy'])
        lines = [f'{"":{width}}     F1    IoU']
        for name, seen, f1, iou in zip(class_names, self.present, self.f1, self.iou):
            values = f'{f1:6.1f} {iou:6.1f}' if seen else '     -      -'
            lines.append(f'{name:{width}} {values}')
        lines.append(f'{"mean F1":{width}} {self.mean_f1:6.1f}')
        lines.append(f'{"mean IoU":{width}} {self.mean_iou:13.1f}')
        lines.append(f'{"overall accuracy":{width}} {self.accuracy:6.1f}')
        return '\n'.join(lines)
