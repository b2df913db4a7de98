"""How a sample reaches a network's ``forward``."""

import copy
import inspect
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch_geometric.data import Batch, Data

from ..data import Pyramid, Structure, StructuredData
from ..data.structure import owner
from .encoding import named_parameters

_WHOLE = ('data', 'mesh', 'graph')  # Names of arguments that get the whole batch.
# Attributes that only a PyG Batch has.
_OF_A_BATCH = {'batch', 'ptr', 'batch_size', 'num_graphs'}
_OF_THE_LOSS = ('y', 'weight')  # Attributes that the loss reads.


class Arguments:
    """Picks the attributes of a sample that a method asks for by name.

    An argument that the sample lacks keeps its default. An argument that is called
    ``data``, ``mesh`` or ``graph``, or is annotated as a ``Data``, gets the batch
    itself. So does ``batch`` if it is the only argument.
    """

    def __init__(self, method: Callable) -> None:
        self._name = method.__qualname__
        self._parameters = named_parameters(method)
        self._whole = {
            name
            for name, p in self._parameters.items()
            if name in _WHOLE
            or list(self._parameters) == ['batch']
            or (inspect.isclass(p.annotation) and issubclass(p.annotation, Data))
        }

    def collate(self, samples: Sequence[Data]) -> Data:
        """Collates the attributes that all samples have into one batch. A single sample
        is only copied, unless the method takes the batch itself or one of a ``Batch``'s
        own attributes, such as ``ptr``."""
        needs_batch = self._whole or _OF_A_BATCH & {*self._parameters}
        if len(samples) == 1 and not needs_batch:
            return copy.copy(samples[0])
        keys = [set(sample.keys()) for sample in samples]
        common = set.intersection(*keys)
        if not needs_batch and (used := self._used_tensors(samples[0], common)):
            return _concatenated(samples, used)
        partial = set.union(*keys) - common
        return Batch.from_data_list(list(samples), exclude_keys=list(partial))

    def _used_tensors(self, sample: Data, keys: set[str]) -> list[str]:
        """Returns the keys that the method and the loss read, if concatenating them can
        replace a ``Batch``. That is so when the method takes a pyramid, and otherwise
        only plain stored tensors. If not, the list is empty. Other structures, such as
        ``Tokens``, may read attributes that they do not own."""
        if {*self._parameters} & {*Structure.registry} != {Pyramid.name}:
            return []
        names = {*self._parameters, *_OF_THE_LOSS} - {Pyramid.name}
        used = [key for key in keys if key in names or Pyramid.owns(key)]
        are_plain = all(
            type(value := sample[key]) is Tensor and value.dim() and not value.is_sparse
            for key in used
        )
        are_stored = all(getattr(sample, name, None) is None for name in names - keys)
        return used if are_plain and are_stored else []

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


def _concatenated(samples: Sequence[Data], keys: Sequence[str]) -> Data:
    """Concatenates these attributes as a ``Batch`` would. Making a real ``Batch`` takes
    as long as a forward pass on a small mesh, since it also records how to split itself
    again."""
    out = StructuredData()
    for key in keys:
        parts, offset = [sample[key] for sample in samples], 0
        for number, before in enumerate(samples[:-1]):
            if offset := offset + before.__inc__(key, before[key]):
                parts[number + 1] = parts[number + 1] + offset
        out[key] = torch.cat(parts, samples[0].__cat_dim__(key, parts[0]))
    out.num_nodes = sum(sample.num_nodes for sample in samples)
    return out


def _get(data: Data, name: str, is_required: bool) -> Any:
    structure = Structure.registry.get(name)
    if structure and not is_required and structure not in map(owner, data.keys()):
        return None
    return getattr(data, name, None)
