from collections.abc import Sequence

import torch

from ..data import MeshData
from .base import MeshTransform
from .random_mirror import RandomMirror


class RandomSwapSides(MeshTransform):
    """Mirrors a shape whose classes tell left from right, and swaps those classes.

    ``vertex_place`` is mirrored too, so the template of :class:`MatchTemplate` must be
    symmetric in x.

    Args:
        classes: For each class, the class that it becomes in the mirror image; -1
            leaves its faces unlabelled.
        p: The probability of mirroring.
    """

    def __init__(self, classes: Sequence[int], p: float = 0.5) -> None:
        self.classes, self.p = tuple(classes), p

    def forward(self, data: MeshData) -> MeshData:
        if torch.rand(()) >= self.p:
            return data
        data.y = data.y.new_tensor([*self.classes, -1])[data.y]
        if 'vertex_place' in data:
            data.vertex_place = data.vertex_place * data.pos.new_tensor([-1, 1, 1])
        return RandomMirror(axis=0, p=1)(data)
