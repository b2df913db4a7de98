import functools
import hashlib
import sys
import types
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

_LIBRARIES = sys.stdlib_module_names | {
    'numba',
    'numpy',
    'scipy',
    'torch',
    'torch_geometric',
    'torch_geometric_mesh',
}


def fingerprint(value: Any) -> str:
    """Returns a digest of an object's class and state, the same in every process.

    It covers the code of a user's classes and functions, and the globals that they
    read. ``repr`` will not do for transforms: many of PyG's leave options out of it.
    """
    return hashlib.sha256(repr(_state(value, ())).encode()).hexdigest()[:16]


def _state(value: Any, parents: tuple[int, ...]) -> Any:
    """Describes ``value`` in plain values whose ``repr`` is stable. ``parents`` holds
    the ids of the objects that contain it, to detect cycles."""
    if id(value) in parents:
        return 'cycle'
    state = functools.partial(_state, parents=(*parents, id(value)))
    match value:
        case Tensor():
            flat = value.detach().to_dense().contiguous().view(-1).cpu()
            raw = flat.view(torch.uint8).numpy() if len(flat) else b''
            return str(value.dtype), tuple(value.shape), _digest(raw)
        case np.ndarray() if value.dtype.hasobject:
            return state(value.tolist())
        case np.ndarray():
            return str(value.dtype), value.shape, _digest(value.tobytes())
        case list() | tuple():
            return [state(item) for item in value]
        case set() | frozenset():
            return sorted(repr(state(item)) for item in value)
        case Mapping():
            return sorted(repr(state(item)) for item in value.items())
        case type():
            own = [c for c in value.__mro__ if _package(c.__module__) not in _LIBRARIES]
            return _name(value), state([_members(c) for c in own])
        case types.ModuleType():
            return value.__name__, None if _is_installed(value) else _source(value)
        case types.CodeType():
            return value.co_code, value.co_names, state(value.co_consts)
        case types.FunctionType():
            cells = [cell.cell_contents for cell in value.__closure__ or ()]
            defaults = value.__defaults__, value.__kwdefaults__
            return state((value.__code__, defaults, cells, _settings(value)))
        case types.MethodType():
            return state((value.__func__, value.__self__))
        case staticmethod() | classmethod():
            return state(value.__func__)
        case property():
            return state(value.fget)
        case functools.partial():
            return state((value.func, value.args, value.keywords))
    if hasattr(value, '__wrapped__'):  # Such as a compiled or a cached function.
        return state(value.__wrapped__)
    if hasattr(value, '__dict__'):
        return state((type(value), vars(value)))
    return repr(value)


def _digest(content: Any) -> str:
    return hashlib.sha256(content).hexdigest()


def _name(value: Any) -> str:
    return f'{value.__module__}.{value.__qualname__}'


def _package(module: str | None) -> str:
    return (module or '').partition('.')[0]


def _is_installed(module: types.ModuleType | None) -> bool:
    file = getattr(module, '__file__', None) or ''
    return _package(getattr(module, '__name__', '')) in _LIBRARIES or bool(
        {'site-packages', 'dist-packages'} & set(Path(file).parts)
    )


def _source(module: types.ModuleType) -> str | None:
    file = Path(getattr(module, '__file__', None) or '')
    return _digest(file.read_bytes()) if file.is_file() else None


def _members(cls: type) -> dict[str, Any]:
    """Returns a class's methods and constants, without Python's bookkeeping."""
    return {
        name: value
        for name, value in vars(cls).items()
        if callable(value) or not name.startswith(('__', '_abc_'))
    }


def _names(code: types.CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from _names(constant)


def _settings(function: types.FunctionType) -> dict[str, Any]:
    """Returns the globals that a function reads, such as a script's options."""

    def shallow(value: Any) -> Any:
        # Following what it imports from libraries would walk through all of them.
        is_foreign = (
            isinstance(value, types.FunctionType | type)
            and value.__module__ != function.__module__
            and _is_installed(sys.modules.get(value.__module__))
        )
        return _name(value) if is_foreign else value

    names = _names(function.__code__)
    return {name: shallow(function.__globals__.get(name)) for name in names}
