"""Converts objects to the plain values that a model file holds, and back."""

import inspect
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

import numpy as np
import torch
from torch import Tensor

from .registry import class_of, name_of

_PLAIN = (type(None), bool, int, float, str, bytes)
_CLASS = '__class__'


def encode(value: Any) -> Any:
    """Converts ``value`` to numbers, strings, tensors and containers of those.

    An object of a registered class becomes its name and every argument of its
    constructor, read from the attributes of the same names. Where those do not
    rebuild it exactly, its attributes are stored instead.
    """
    if type(value) in _PLAIN:
        return value
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, Tensor):
        return value.detach().cpu().clone()
    if isinstance(value, np.ndarray):
        return {_CLASS: 'array', 'values': torch.tensor(value)}
    if type(value) in (list, tuple, set):
        return type(value)(map(encode, value))
    if isinstance(value, dict):
        return {encode(key): encode(item) for key, item in value.items()}
    if inspect.isroutine(value) or inspect.isclass(value):
        raise ValueError(
            f'a model file cannot hold {value!r}, which is code; use an object of a '
            'registered class'
        )
    name = name_of(type(value))
    if isinstance(value, torch.nn.Module):
        raise ValueError(
            f'a model file cannot hold the weights of this {type(value).__name__}; '
            'build it inside the network'
        )
    with suppress(Exception):  # A constructor may refuse its attributes in any way.
        options = {key: getattr(value, key) for key in named_parameters(type(value))}
        stored = {_CLASS: name, 'options': encode(options)}
        if _is_same(decode(stored), value):
            return stored
    return {_CLASS: name, 'attributes': encode(vars(value))}


def decode(value: Any) -> Any:
    """Rebuilds a value from the result of :func:`encode`."""
    if type(value) in (list, tuple, set):
        return type(value)(map(decode, value))
    if not isinstance(value, dict):
        return value
    if _CLASS not in value:
        return {key: decode(item) for key, item in value.items()}
    if value[_CLASS] == 'array':
        return value['values'].numpy()
    cls = class_of(value[_CLASS])
    if 'options' in value:
        return cls(**decode(value['options']))
    instance: Any = object.__new__(cls)
    vars(instance).update(decode(value['attributes']))
    return instance


def with_defaults(cls: type, options: Mapping[str, Any]) -> dict[str, Any]:
    """Returns ``options`` together with every other default of ``cls`` that a file can
    hold."""
    defaults = {}
    for name, parameter in named_parameters(cls).items():
        if parameter.default is not parameter.empty:
            with suppress(ValueError):
                defaults[name] = decode(encode(parameter.default))
    return {**defaults, **options}


def named_parameters(function: Callable) -> dict[str, inspect.Parameter]:
    """The parameters of a function or class, without ``*args`` and ``**kwargs``."""
    return {
        name: p
        for name, p in inspect.signature(function).parameters.items()
        if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)
    }


def _is_same(a: Any, b: Any) -> bool:
    """Whether two values are equal. Objects are compared by their attributes."""
    if isinstance(a, Tensor | np.ndarray):
        return np.array_equal(a, b)
    if isinstance(a, list | tuple):
        return len(a) == len(b) and all(map(_is_same, a, b))
    if isinstance(a, dict):
        return a.keys() == b.keys() and all(_is_same(a[key], b[key]) for key in a)
    if inspect.isfunction(a):
        return a.__code__ is b.__code__
    if hasattr(a, '__dict__') and a is not b:
        return type(a) is type(b) and _is_same(vars(a), vars(b))
    return bool(a == b)
