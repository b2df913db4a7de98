import pickle
from dataclasses import asdict
from typing import Any

import torch

from ..datasets import Classes
from ..utils.errors import naming
from ..utils.files import PathLike, atomic_write
from .precision import Device, best_device
from .recipe import Recipe
from .segmenter import Segmenter

FORMAT = 'torch_geometric_mesh'
FORMAT_VERSION = 1


def save_model(segmenter: Segmenter, path: PathLike) -> None:
    """Writes weights, feature statistics, options, transforms and classes to one
    file, whole or not at all."""
    content = {
        'format': FORMAT,
        'version': FORMAT_VERSION,
        'recipe': asdict(segmenter.recipe),
        'classes': asdict(segmenter.classes),
        'face_size': segmenter.face_size,
        'weights': {k: v.cpu() for k, v in segmenter.model.state_dict().items()},
    }
    with atomic_write(path) as file:
        torch.save(content, file)


def load_model(path: PathLike, device: Device = 'cpu') -> Segmenter:
    """Opens a file of :func:`save_model`, without running any code from it."""
    with naming(path):
        content = _load_tensors(path)
        if not isinstance(content, dict) or content.get('format') != FORMAT:
            raise ValueError(f'the file is no model of {FORMAT}')
        if content.get('version') != FORMAT_VERSION:
            raise ValueError(
                f'the model has format version {content.get("version")}; upgrade '
                f'{FORMAT}, which reads up to version {FORMAT_VERSION}'
            )
        try:
            parts = Recipe(**content['recipe']), Classes(**content['classes'])
            with torch.random.fork_rng([]):  # Loading leaves the caller's seed alone.
                segmenter = Segmenter(*parts, content['face_size'])
            segmenter.model.load_state_dict(content['weights'])
        except (KeyError, TypeError, RuntimeError) as error:
            raise ValueError(f'the model is damaged: {error}') from error
    return segmenter.to(device).eval()


def as_segmenter(
    model: PathLike | Segmenter, device: Device | None = None
) -> Segmenter:
    """``model`` itself, or the one in that file on the best device."""
    if isinstance(model, Segmenter):
        return model if device is None else model.to(device)
    return load_model(model, device or best_device())


def _load_tensors(path: PathLike) -> Any:
    with open(path, 'rb') as file:
        try:
            return torch.load(file, 'cpu', weights_only=True)
        except (
            pickle.UnpicklingError,
            RuntimeError,
            EOFError,
            LookupError,
            OSError,
        ) as error:
            raise ValueError(
                f'{path}: the file is truncated or no model of {FORMAT}'
            ) from error


def with_classes(segmenter: Segmenter, classes: Classes) -> Segmenter:
    """A copy to fine-tune on other classes; those of equal name keep their weights."""
    new = Segmenter(segmenter.recipe, classes, segmenter.face_size)
    weights, fresh = segmenter.model.state_dict(), new.model.state_dict()
    # The classifier's weight and bias are the last entries of every model's head.
    for key in [key for key in weights if key.startswith('head.')][-2:]:
        for row, name in enumerate(classes.names):
            if name in segmenter.classes.names:
                fresh[key][row] = weights[key][segmenter.classes.names.index(name)]
        weights[key] = fresh[key]
    new.model.load_state_dict(weights)
    return new
