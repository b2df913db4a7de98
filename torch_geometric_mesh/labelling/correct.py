"""A trained model's prediction, and how the user's labels change it."""

from collections.abc import Sequence
from dataclasses import asdict

import numpy as np
import scipy.sparse as sp
import torch

from ..data import MeshData
from ..geometry.vertical import Vertical
from ..pipeline.regions import faces_near
from ..pipeline.segmenter import Segmenter
from ..training.neighbors import beside
from ..utils.arrays import Array, to_array
from ..utils.files import PathLike
from ..utils.fingerprint import fingerprint
from .cache import cached
from .learner import MOST_CENTERS, KernelRidge, gather_examples
from .nodes import Nodes, Seeds, face_areas, mean_by
from .spread import nearness

MODEL_WEIGHT = 3
P = {
    'anchors': 800,
    'an': 1.0,
    'un': 0.1,
    'pw': 1.0,
    'sc': 2.0,
    'geo': 1.0,
    'reach': 6.0,
    'bar': 0.3,
    'ch': 4.0,
}


class ModelLabels:
    """What a model predicts for some meshes, with neighbouring tiles as context.

    Args:
        segmenter: The model.
        meshes: The meshes.
        keys: Their :func:`content_key`.
        boxes: Their lowest and highest coordinates, ``[M, 2, 3]``.
        scale: See :meth:`Segmenter.predict`.
        up: Likewise.
    """

    def __init__(
        self,
        segmenter: Segmenter,
        meshes: Sequence[MeshData],
        keys: Sequence[str],
        boxes: Array,
        scale: float | None,
        up: Vertical | None,
    ) -> None:
        self.names = segmenter.classes.names
        self.predictions: dict[int, list[Array]] = {}
        self._segmenter, self._options = segmenter.eval(), (scale, up)
        self._meshes, self._keys, self._boxes = meshes, keys, boxes
        self._margin = segmenter.recipe.context / (scale or 1)
        state = segmenter.state_dict(), segmenter.recipe, asdict(segmenter.calibration)
        self._key = fingerprint((state, self._options))

    def predict(self, number: int, cache: PathLike | None) -> None:
        """Sets ``predictions[number]``: each triangle's class and confidence."""
        others = beside(self._boxes, number, self._margin) if self._margin else []
        mesh, box = self._meshes[number], torch.from_numpy(self._boxes[number])

        def compute() -> list[Array]:
            around = [faces_near(self._meshes[i], box, self._margin) for i in others]
            return [
                *map(to_array, self._segmenter.predict(mesh, *self._options, around))
            ]

        seen = [self._keys[i] for i in (number, *others)], mesh.get('channels')
        self.predictions[number] = cached(cache, (self._key, seen), compute)

    def appended(self, number: int, nodes: Nodes) -> Nodes:
        """With further columns in ``x``: the model's confidence in each class."""
        y, confidence = self.predictions[number]
        mean = mean_by(nodes.source, face_areas(self._meshes[number]), len(nodes.area))
        faces = sp.csr_array(
            (confidence, (np.arange(len(y)), y)), (len(y), len(self.names))
        )
        columns = MODEL_WEIGHT * (mean @ faces).toarray()
        return nodes._replace(x=np.hstack([nodes.x, columns], dtype=np.float32))


class Corrector:
    """Learns a model's error from the user's labels, and from nodes all over the
    meshes at which the error is taken to be 0. Corrections alone would teach that the
    model is wrong everywhere.

    Attributes:
        covers_all: Whether each of the model's classes is among the user's ``names``.
    """

    def __init__(
        self,
        model: ModelLabels,
        names: Sequence[str],
        nodes: Sequence[Nodes],
        seeds: Sequence[Seeds],
    ) -> None:
        self._model = model
        self._place = np.array(
            [[*names].index(n) if n in names else -1 for n in model.names]
        )
        self._map = np.eye(len(names) + 1, max(len(names), 1), dtype=np.float32)[
            self._place
        ]
        self._map[self._place < 0] = 0
        self.covers_all = bool(self._place.min() >= 0)
        self._ridge = None
        if self._place.max() < 0 or not any(len(s.y) for s in seeds):
            return
        x, image, y, weight = gather_examples(nodes, seeds).thinned(MOST_CENTERS)
        error = np.eye(len(names))[y] - self._predicted(x)
        rng = np.random.default_rng(0)
        count = sum(len(part.area) for part in nodes)
        anchors = []
        for part, own in zip(nodes, seeds):
            drawn = rng.random(len(part.area)) < min(P['anchors'] / count, 0.2)
            drawn[own.node] = False
            anchors.append((part.x[drawn], part.image[drawn]))
        x_kept, image_kept = map(np.concatenate, zip(*anchors))
        kept = self._predicted(x_kept)
        self._ridge = KernelRidge(
            np.vstack([self._embed(x, image), self._embed(x_kept, image_kept)]),
            np.vstack([error, np.zeros_like(kept)]),
            np.concatenate([P['un'] / weight, P['an'] * (1.2 - kept.max(1))]),
        )

    def _predicted(self, x: Array) -> Array:
        return x[:, -len(self._map) :] / MODEL_WEIGHT @ self._map

    def _embed(self, x: Array, image: Array) -> Array:
        own, predicted = np.split(x, [-len(self._map)], 1)
        return P['sc'] * np.hstack(
            [own / own.shape[1] ** 0.5, 0.7 * image, P['pw'] / MODEL_WEIGHT * predicted]
        )

    def shift(self, nodes: Nodes, seeds: Seeds) -> Array:
        """What to add to the model's confidence in each of the user's classes."""
        predicted = self._predicted(nodes.x)
        if self._ridge is None:
            return np.zeros_like(predicted)
        shift = self._ridge(self._embed(nodes.x, nodes.image))
        change = np.square(np.subtract(*predicted[nodes.link])).sum(1)
        cost = 1 / P['reach'] + P['bar'] * nodes.barrier**2 + P['ch'] * change
        near = P['geo'] * nearness(nodes, cost, seeds, predicted.shape[1])
        return shift + near - near.max(1, keepdims=True) * (predicted + shift)

    def scores(self, mesh: int, shift: Array, others: Array) -> Array:
        """The scores of a mesh's faces, given the ``shift`` of each. Faces in a class
        of the model that the user lacks get those of ``others``."""
        y, confidence = self._model.predictions[mesh]
        place = self._place[y]
        shift[np.arange(len(y)), place] += confidence.clip(1e-6)
        shift[place < 0] = others[place < 0]
        return shift
