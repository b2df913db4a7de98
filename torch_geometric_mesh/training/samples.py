"""What training draws its samples from."""

import random
import statistics
from collections.abc import Iterable

import numpy as np
import torch
from torch_geometric.data import Data

from ..datasets.store import MeshStore
from ..pipeline import Segmenter
from ..pipeline.preparation import face_size, without
from ..pipeline.recipe import compose
from ..transforms import TextureSamples, TextureStats

# Attributes that no sample needs.
_UNUSED = ('polygon', 'source_node', 'mesh_face_size')


def seed_everything(*key: int) -> None:
    """Seeds the CPU's generators in torch, NumPy and Python from these numbers."""
    seed = hash(key) % (1 << 32)
    torch.default_generator.manual_seed(seed)
    np.random.seed(seed)
    random.seed(seed)


def spread(size: int, count: int) -> list[int]:
    """Returns at most ``count`` indices, evenly spread over ``range(size)``."""
    return sorted({i * size // count for i in range(count)}) if size else []


class Samples(torch.utils.data.Dataset):
    """The training samples. The prepared meshes are read once, and the recipe's tiling
    cuts large ones into blocks. An item is one block after the recipe's ``augment``
    steps.

    Attributes:
        blocks: The items before augmentation.
        counts: The number of nodes of each class in each block's core, ``[N, C]``.
        face_size: The side of a typical face.
    """

    def __init__(self, meshes: Iterable[Data], segmenter: Segmenter) -> None:
        recipe = segmenter.recipe
        self.transform = compose(recipe.augment)
        self._collate, self.blocks = segmenter.arguments.collate, MeshStore()
        needs_uv = any(
            isinstance(step, TextureSamples | TextureStats)
            or not type(step).__module__.startswith('torch_geometric')
            for step in recipe.augment
        )
        unused = _UNUSED if needs_uv else (*_UNUSED, 'uv', 'texture_id')
        counts, sizes = [], []
        for mesh in meshes:
            size = mesh.get('mesh_face_size')
            sizes.append(face_size(mesh) if size is None else size)
            for block in recipe.tiling.blocks(without(mesh, *unused)):
                y = block.data.y[block.core]
                if (y >= 0).any():
                    counts.append(y[y >= 0].bincount(minlength=len(segmenter.classes)))
                    self.blocks.append(block.data)
        if not counts:
            raise ValueError('no training face has a label')
        self.counts, self.face_size = torch.stack(counts), statistics.median(sizes)
        labelled = self.counts.sum(1).double()
        # A crop shows a part of a scene, so larger scenes need more of them.
        self._chance = labelled if recipe.kind == 'scene' else labelled.sign()

    def __len__(self) -> int:
        return len(self.blocks)

    def __getitem__(self, index: int) -> Data:
        return self.transform(without(self.blocks[index]))

    def draw(self, size: int) -> list[Data]:
        """Returns ``size`` random items, drawn with replacement."""
        chosen = torch.multinomial(self._chance, size, replacement=True)
        return [self[index] for index in chosen.tolist()]

    def batch(self, size: int, *key: int) -> Data:
        """Returns a random batch that depends only on ``size`` and the seed ``key``,
        whichever process makes it."""
        seed_everything(*key)
        return self._collate(self.draw(size))
