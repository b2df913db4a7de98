"""How a sample reaches a network's ``forward``."""

import copy
import inspect
from collections.abc import Callable, Sequence
from typing import Any

from torch_geometric.data import Batch, Data

from ..data import Structure
from ..data.structure import owner

_WHOLE = ('data', 'mesh', 'graph')
_OF_A_BATCH = {'batch', 'ptr', 'batch_size', 'num_graphs'}


class Arguments:
    """Gives a method the attributes of a sample that it asks for by name.

    An argument that the sample lacks keeps its default. One called ``data``, ``mesh``
    or ``graph``, or annotated as a ``Data``, gets the batch itself, as does ``batch``
    if there is no other.
    """

    def __init__(self, method: Callable) -> None:
        self._name = method.__qualname__
        self._parameters = {
            name: p
            for name, p in inspect.signature(method).parameters.items()
            if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)
        }
        self._whole = {
            name
            for name, p in self._parameters.items()
            if name in _WHOLE
            or list(self._parameters) == ['batch']
            or (inspect.isclass(p.annotation) and issubclass(p.annotation, Data))
        }

    def collate(self, samples: Sequence[Data]) -> Data:
        """One batch, of the attributes that all samples have. A lone sample stays as
        it is, unless the method could tell the difference."""
        if len(samples) == 1 and not (self._whole or _OF_A_BATCH & {*self._parameters}):
            return copy.copy(samples[0])
        keys = [set(sample.keys()) for sample in samples]
        partial = set.union(*keys) - set.intersection(*keys)
        return Batch.from_data_list(list(samples), exclude_keys=list(partial))

    def __call__(self, data: Data) -> dict[str, Any]:
        found = {}
        for name, parameter in self._parameters.items():
            is_required = parameter.default is parameter.empty
            value = data if name in self._whole else _get(data, name, is_required)
            if value is not None:
                found[name] = value
            elif is_required:
                raise ValueError(
                    f"{self._name} needs {name!r}, which the recipe's transforms do "
                    f'not make; they give {", ".join(sorted(data.keys()))}'
                )
        return found


def _get(data: Data, name: str, is_required: bool) -> Any:
    structure = Structure.registry.get(name)
    if structure and not is_required and structure not in map(owner, data.keys()):
        return None
    return getattr(data, name, None)
