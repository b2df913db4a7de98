"""The classes that a model file may name. Loading one builds these and no others."""

import inspect
import sys
from pathlib import Path
from typing import TypeVar

import torch_geometric.nn
import torch_geometric.transforms as T

from .. import nn
from .. import transforms as MT
from ..utils.errors import Message, Option

C = TypeVar('C', bound=type)

# Not PyG's Sequential, which compiles the strings that it is given.
_STOCK_MODELS = (
    'MLP',
    'GCN',
    'GraphSAGE',
    'GIN',
    'GAT',
    'PNA',
    'EdgeCNN',
    'GraphUNet',
    'PMLP',
    'SGFormer',
    'Polynormer',
)
_PLUGIN = 'plugin:'

_CLASSES: dict[str, type] = {
    prefix + name: getattr(module, name)
    for prefix, module, names in [
        ('', nn, nn.__all__),
        ('', MT, MT.__all__),
        ('pyg:', torch_geometric.nn, _STOCK_MODELS),
        ('pyg:', T, T.__all__),
    ]
    for name in names
    if inspect.isclass(getattr(module, name))
}


def register(cls: C) -> C:
    """A decorator that lets model files name a class of your own: a network, a
    transform, a tiling or a clean-up step.

    A file that names it loads once the class's module has been imported, which
    ``tgmesh`` does on ``--plugin MODULE``.
    """
    if not inspect.isclass(cls):
        raise ValueError(f'only a class can be registered, not {cls!r}')
    is_ours = cls.__module__.partition('.')[0] == 'torch_geometric_mesh'
    _CLASSES[('' if is_ours else _PLUGIN) + cls.__name__] = cls
    return cls


def name_of(cls: type) -> str:
    """Returns the name that a model file uses for ``cls``. A plugin's name ends in
    ``@`` and its module."""
    name = next((name for name, known in _CLASSES.items() if known is cls), None)
    if name is None:
        raise ValueError(
            f'a model file cannot hold a {cls.__name__}; if the class is your own, '
            'decorate it with @torch_geometric_mesh.pipeline.register'
        )
    if not name.startswith(_PLUGIN):
        return name
    script = getattr(sys.modules.get(cls.__module__), '__file__', None)
    is_script = cls.__module__ == '__main__' and script
    return f'{name}@{Path(str(script)).stem if is_script else cls.__module__}'


def class_of(name: str) -> type:
    """Looks up a class by its name: among ours first, then PyG's, or a plugin's."""
    key, _, module = name.partition('@')
    if cls := _CLASSES.get(key) or _CLASSES.get(f'pyg:{key}'):
        return cls
    if key.startswith(_PLUGIN):
        raise ValueError(
            Message(
                f'the model needs the class {key.removeprefix(_PLUGIN)!r}; if you '
                'trust the module that registers it, import that, or name it with ',
                Option('plugin', module),
            )
        )
    raise ValueError(f'{name!r} is none of the classes that a model file may name')
