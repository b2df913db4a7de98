"""Classifiers that learn from a few nodes in a fraction of a second."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch

from ...utils.arrays import Array
from ...utils.kernel import num_threads, spans, thread_stream
from .nodes import Nodes, Seeds

_MOST_EXAMPLES = 6000  # The most labelled nodes that the trees learn from.
MOST_CENTERS = 1200  # The most that kernel ridge regression learns from.
_TREES = 48
_FEW_EXAMPLES = 200  # With fewer, a scene is learnt without the trees.
_TREE_IMAGE = 24  # The number of principal image components that the trees see.
_IMAGE_WEIGHT = 0.7  # The weight of image features in a distance, beside statistics.
_NOISE = 0.03  # The ridge's regularisation at an example of full weight.
_LINEAR, _LINEAR_C = 0.3, 20  # Logistic regression's share, and its inverse penalty.


class Examples(NamedTuple):
    """``L`` labelled nodes: their features, their classes, and their weights."""

    x: Array
    image: Array
    y: Array
    weight: Array

    def thinned(self, most: int) -> 'Examples':
        index = balanced_sample(self.y, most)
        return Examples(*(values[index] for values in self))


def gather_examples(nodes: Sequence[Nodes], seeds: Sequence[Seeds]) -> Examples:
    """Collects the seeds of all surfaces, or a balanced sample if there are too
    many."""
    parts = (
        (part.x[node], part.image[node], y, weight)
        for part, (node, y, weight) in zip(nodes, seeds)
    )
    return Examples(*map(np.concatenate, zip(*parts))).thinned(_MOST_EXAMPLES)


def balanced_sample(y: Array, most: int) -> Array:
    """Returns the indices of at most ``most`` labels, thinning the largest classes
    first."""
    sizes = np.bincount(y)
    limits = np.arange(1, most + 1)
    limit = (np.minimum(sizes, limits[:, None]).sum(1) <= most).sum() or 1
    order = np.random.default_rng(0).permutation(len(y))
    order = order[y[order].argsort(kind='stable')]
    rank = np.arange(len(y)) - np.repeat(sizes.cumsum() - sizes, sizes)
    return np.sort(order[rank < limit])


class KernelRidge:
    r"""Regression with the kernel :math:`e^{-\|a - b\| / 2}`, which tends to 0 far from
    the ``points`` ``[L, D]``. ``targets`` is ``[L, C]``, and ``noise`` ``[L]``."""

    def __init__(self, points: Array, targets: Array, noise: Array) -> None:
        self.points = torch.from_numpy(points).float()
        matrix = self._kernel(self.points)
        matrix.diagonal().copy_(torch.from_numpy(1 + noise))
        self.weights = torch.linalg.solve(matrix, torch.from_numpy(targets).float())

    def _kernel(self, points: torch.Tensor) -> torch.Tensor:
        return torch.cdist(points, self.points).mul_(-0.5).exp_()

    def __call__(self, points: Array) -> Array:
        parts = torch.from_numpy(points).float().split(1024)
        return torch.cat([self._kernel(part) @ self.weights for part in parts]).numpy()


class Learner:
    """The mean of kernel ridge regression and extremely randomised trees. Its scores
    ``[N, C]``, for the ``classes`` that have examples, are roughly probabilities.

    With ``linear``, logistic regression joins them. On a scene it holds up better far
    from a handful of strokes, where the others follow chance likenesses. The trees then
    wait for more examples, since the least change of a feature regrows them all. That
    costs up to a point of accuracy, and keeps areas alike however a site is cut.
    """

    def __init__(self, examples: Examples, linear: bool = False) -> None:
        from sklearn.ensemble import ExtraTreesClassifier
        from sklearn.linear_model import LogisticRegression

        self.classes, y = np.unique(examples.y, return_inverse=True)
        examples = examples._replace(y=y)
        self.num_examples = len(y)
        self.relevance = _relevance(examples)
        some = examples.thinned(MOST_CENTERS)
        targets = np.eye(some.y.max() + 1, dtype=np.float32)[some.y]
        self.mean = targets.mean(0)
        points = self.embed(some.x, some.image)
        self.ridge = KernelRidge(points, targets - self.mean, _NOISE / some.weight)
        self.trees = self.linear = None
        if not linear or len(y) >= _FEW_EXAMPLES:
            self.trees = ExtraTreesClassifier(_TREES, random_state=0)
            self.trees.fit(_columns(*examples[:2]), examples.y, examples.weight)
        if linear and len(self.classes) > 1:
            self.linear = LogisticRegression(
                C=_LINEAR_C, class_weight='balanced', max_iter=500
            )
            self.linear.fit(evenly_weighted(some.x, some.image), some.y, some.weight)

    def embed(self, x: Array, image: Array) -> Array:
        """Maps nodes to points whose distances say how dissimilar the nodes are."""
        return np.hstack([x * self.relevance, _IMAGE_WEIGHT * image]) / 1.2

    def __call__(self, x: Array, image: Array) -> Array:
        def vote(span: tuple[int, int]) -> Array:
            rows = slice(*span)
            out = self.ridge(self.embed(x[rows], image[rows])) + self.mean
            if self.trees is not None:
                trees = self.trees.predict_proba(_columns(x[rows], image[rows]))
                out = (out + trees) / 2
            if self.linear is None:
                return out
            linear = self.linear.predict_proba(evenly_weighted(x[rows], image[rows]))
            return (1 - _LINEAR) * out + _LINEAR * linear

        votes = thread_stream(vote, spans(len(x), 8192), num_threads())
        return np.concatenate([*votes], dtype=np.float32)


def evenly_weighted(x: Array, image: Array) -> Array:
    """Joins the features, with the same weight for each statistic."""
    return np.hstack([x / x.shape[1] ** 0.5, _IMAGE_WEIGHT * image], dtype=np.float32)


def _columns(x: Array, image: Array) -> Array:
    return np.hstack([x, image[:, :_TREE_IMAGE]])


def _relevance(examples: Examples) -> Array:
    """Returns a weight for each statistic, which is larger the better that separates
    the classes. The weights' squares sum to 1."""
    x, _, y, _ = examples
    members = np.eye(y.max() + 1, dtype=np.float32)[y]
    means = (members.T @ x / members.sum(0)[:, None])[y]
    weight = np.sqrt(means.var(0) + 0.05) / (np.square(x - means).mean(0) + 0.1)
    return weight / np.linalg.norm(weight)
