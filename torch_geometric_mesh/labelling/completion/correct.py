"""How the user's labels change a trained model's prediction."""

from collections.abc import Sequence

import numpy as np
from scipy.sparse.csgraph import dijkstra

from ...utils.arrays import Array
from .learner import IMAGE_WEIGHT, MOST_CENTERS, KernelRidge, gather_examples
from .model_labels import ModelLabels
from .nodes import Nodes, Seeds, symmetric
from .spread import change, nearness

_ANCHORS = 800  # About how many unlabelled nodes are taken to have no error.
_OVERSHOOT = 1.4  # A border may move this many times as far as the nearest correction.


class Corrector:
    """Learns a model's error from the user's labels, and from anchors: random nodes all
    over the meshes at which the error is taken to be 0. Corrections alone would teach
    that the model is wrong everywhere.

    Args:
        model: The model's prediction.
        names: The user's classes.
        nodes: Each surface's nodes, with the model's confidences appended to ``x``.
        seeds: Each surface's labelled nodes.

    Attributes:
        covers_all: Whether each of the model's classes is among the user's.
    """

    def __init__(
        self,
        model: ModelLabels,
        names: Sequence[str],
        nodes: Sequence[Nodes],
        seeds: Sequence[Seeds],
    ) -> None:
        places = {name: i for i, name in enumerate(names)}
        self._model, self._ridge = model, None
        self._place = np.array([places.get(name, -1) for name in model.names])
        is_same = self._place[:, None] == np.arange(len(names) or 1)
        self._map = is_same.astype(np.float32)
        self.covers_all = bool(self._place.min() >= 0)
        if self._map.any() and any(len(own.y) for own in seeds):
            self._ridge = self._fit(nodes, seeds)

    def _fit(self, nodes: Sequence[Nodes], seeds: Sequence[Seeds]) -> KernelRidge:
        x, image, y, weight = gather_examples(nodes, seeds).thinned(MOST_CENTERS)
        points, noise = [self._embed(x, image)], [0.1 / weight]
        error = np.eye(self._map.shape[1])[y] - self._predicted(x)
        chance = min(_ANCHORS / sum(len(part.area) for part in nodes), 0.2)
        rng = np.random.default_rng(0)
        for part, own in zip(nodes, seeds):
            drawn = rng.random(len(part.area)) < chance
            drawn[own.node] = False
            points.append(self._embed(part.x[drawn], part.image[drawn]))
            noise.append(1.2 - self._predicted(part.x[drawn]).max(1))
        count = sum(map(len, noise))
        error = np.pad(error, ((0, count - len(error)), (0, 0)))
        return KernelRidge(np.concatenate(points), error, np.concatenate(noise))

    def _predicted(self, x: Array) -> Array:
        return self._model.split(x)[1] @ self._map

    def _embed(self, x: Array, image: Array) -> Array:
        """Maps nodes to the points of the regression. They lie twice as far apart as a
        :class:`Learner`'s, since an error carries over to fewer nodes than a class
        does."""
        own, predicted = self._model.split(x)
        own = own / own.shape[1] ** 0.5
        return 2 * np.hstack([own, IMAGE_WEIGHT * image, predicted])

    def shift(self, nodes: Nodes, seeds: Seeds) -> Array:
        """Returns what to add to the model's confidence at each node, for each of the
        user's classes, ``[N, C]``."""
        predicted = self._predicted(nodes.x)
        if self._ridge is None:
            return np.zeros_like(predicted)
        after = predicted + self._ridge(self._embed(nodes.x, nodes.image))
        # A stroke spreads until the surface, the class or the model's doubt changes.
        doubt = np.log(1.005 - predicted.max(1, keepdims=True))
        cost = 0.25 + 0.1 * nodes.barrier**2 + 4 * change(nodes, predicted)
        cost += change(nodes, doubt) ** 0.5 / 2
        near = nearness(nodes, cost, seeds, predicted.shape[1])
        after += near - near.max(1, keepdims=True) * after
        return (after - predicted) * ~_overshoots(nodes, seeds, predicted, after)[
            :, None
        ]

    def scores(self, mesh: int, shift: Array, others: Array) -> Array:
        """Returns the scores of a mesh's faces: the model's confidence plus each face's
        ``shift``. A face whose predicted class the user does not have gets its row of
        ``others``."""
        y, confidence = self._model.predictions[mesh]
        place = self._place[y]
        shift[np.arange(len(y)), place] += confidence.clip(1e-6)
        shift[place < 0] = others[place < 0]
        return shift


def _overshoots(nodes: Nodes, seeds: Seeds, before: Array, after: Array) -> Array:
    """Marks the nodes that would change to a class, but lie much farther outside the
    model's region of that class than the nearest correction does. So a border moves
    only about as far as the user has shown."""
    old, new = np.where(before.any(1), before.argmax(1), -1), after.argmax(1)
    graph = symmetric(nodes.link, nodes.gap + 1e-30, len(old))
    out = np.zeros(len(old), bool)
    for label in np.unique(seeds.y):
        starts = seeds.node[(seeds.y == label) & (old[seeds.node] != label)]
        inside = np.flatnonzero(old == label)
        if len(starts) and len(inside):
            depth = dijkstra(graph, True, inside, min_only=True)
            seed = dijkstra(graph, True, starts, True, min_only=True)[2]
            is_far = (seed >= 0) & (depth > _OVERSHOOT * depth[seed.clip(0)])
            out |= is_far & (new == label)
    return out
