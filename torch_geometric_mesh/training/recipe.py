import inspect
from dataclasses import dataclass, field
from typing import Any

import torch
import torch_geometric.transforms as T

from .. import transforms as MT
from ..nn import MeshFormer, NoMeFormer, SurfaceFormer

Step = tuple[str, dict[str, Any]]

# A checkpoint can name these and nothing else, so loading one runs no foreign code.
_MODELS = {model.__name__: model for model in (NoMeFormer, MeshFormer, SurfaceFormer)}
_TRANSFORMS = {name: getattr(MT, name) for name in MT.__all__} | {
    'RandomScale': T.RandomScale
}


@dataclass
class Recipe:
    """A model, its transforms and how to train it, in plain values that a checkpoint
    can hold. A step is a transform's name and its options.

    Attributes:
        name: What users call it.
        kind: ``'shape'``, whose unit and pose mean nothing, or ``'scene'``.
        model: The class of the network.
        options: Its arguments, apart from ``out_channels``.
        prepare: Steps that run once on each mesh.
        augment: Steps that then make a training sample of it, features included.
        finish: Steps that take their place in prediction, on each tile.
        tile_clusters: The most clusters in one pass of prediction; 0 for whole meshes.
        tile_context: How many of those are context.
        batch_size: Samples in a step, on each device.
        lr: The peak learning rate. It warms up, then falls along a cosine.
        weight_decay: The optimizer's.
        balance: A class weighs its number of faces to the power of minus this.
        bfloat16: Whether the model is wide enough to gain from it on a CPU.
        muon: Whether the optimizer is :class:`Muon`, or else AdamW.
        label_smoothing: That of the cross-entropy.
        views: How many passes a prediction averages, each with another ``seed`` in
            the ``finish`` steps.
    """

    name: str
    kind: str
    model: str
    options: dict[str, Any] = field(default_factory=dict)
    prepare: list[Step] = field(default_factory=list)
    augment: list[Step] = field(default_factory=list)
    finish: list[Step] = field(default_factory=list)
    tile_clusters: int = 0
    tile_context: int = 0
    batch_size: int = 1
    lr: float = 1e-3
    weight_decay: float = 0.01
    balance: float = 0.0
    bfloat16: bool = True
    muon: bool = False
    label_smoothing: float = 0.0
    views: int = 1

    def build(self, num_classes: int) -> torch.nn.Module:
        return _known(_MODELS, self.model)(num_classes, **self.options)


def compose(steps: list[Step], view: int = 0) -> T.Compose:
    """The steps as one transform; ``view`` is added to each fixed seed."""
    transforms = [_known(_TRANSFORMS, name)(**options) for name, options in steps]
    for transform in transforms:
        if getattr(transform, 'seed', None) is not None:
            transform.seed += view
    return T.Compose(transforms)


def _known(table: dict[str, Any], name: str) -> Any:
    if name not in table:
        raise ValueError(f'{name!r} is none of {", ".join(table)}')
    return table[name]


def inputs(function: Any, data: Any) -> dict[str, Any]:
    """The attributes of a mesh that a model's method asks for by name."""
    names = inspect.signature(function).parameters
    return {name: getattr(data, name, None) for name in names}
