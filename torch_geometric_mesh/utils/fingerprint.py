import functools
import hashlib
import types
from collections.abc import Mapping
from typing import Any

import numpy as np
from torch import Tensor


def fingerprint(value: Any) -> str:
    """A digest of an object's class and state that is the same in every process.

    ``repr`` will not do for transforms: many of PyG's leave options out of it.
    """
    return hashlib.sha256(repr(_state(value, ())).encode()).hexdigest()[:16]


def _state(value: Any, parents: tuple[int, ...]) -> Any:
    if id(value) in parents:
        return 'cycle'
    state = functools.partial(_state, parents=(*parents, id(value)))
    match value:
        case Tensor():
            return str(value.dtype), state(value.tolist())
        case np.ndarray():
            return str(value.dtype), state(value.tolist())
        case list() | tuple():
            return [state(item) for item in value]
        case set() | frozenset():
            return sorted(repr(state(item)) for item in value)
        case Mapping():
            return sorted(repr(state(item)) for item in value.items())
        case type() | types.ModuleType():
            return getattr(value, '__module__', ''), value.__name__
        case types.CodeType():
            return value.co_code, value.co_names, state(value.co_consts)
        case types.FunctionType():
            cells = [cell.cell_contents for cell in value.__closure__ or ()]
            defaults = value.__defaults__, value.__kwdefaults__
            return state((value.__code__, defaults, cells, _settings(value)))
        case types.MethodType():
            return state((value.__func__, value.__self__))
        case functools.partial():
            return state((value.func, value.args, value.keywords))
    if hasattr(value, '__dict__'):
        return state((type(value), vars(value)))
    return repr(value)


def _settings(function: types.FunctionType) -> dict[str, Any]:
    """The globals that a function reads, such as a script's options."""
    names = function.__code__.co_names
    found = {name: function.__globals__.get(name) for name in names}
    # Following imported functions would walk through whole libraries.
    return {
        name: value
        for name, value in found.items()
        if not isinstance(value, types.FunctionType)
        or value.__module__ == function.__module__
    }
