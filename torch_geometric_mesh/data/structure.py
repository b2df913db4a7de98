from typing import Any, ClassVar

from torch_geometric.data import Data


class Structure:
    """The base class of groups of tensors that a transform builds for a model, such as
    a pyramid or tokens.

    The tensors are ordinary attributes of the data, so they are cached, batched and
    moved like any other. A subclass says which attributes it :meth:`owns` and how
    batching offsets them. ``data.<name>`` then returns its :meth:`view`.
    """

    name: ClassVar[str]
    made_by: ClassVar[str]  # The transforms that build it, for messages.
    registry: ClassVar[dict[str, type['Structure']]] = {}

    def __init_subclass__(cls) -> None:
        Structure.registry[cls.name] = cls

    @classmethod
    def owns(cls, key: str) -> bool:
        """Returns whether the attribute ``key`` is part of this structure."""
        return key.startswith(f'{cls.name}_')

    @classmethod
    def increment(cls, data: Data, key: str) -> int:
        """Returns the offset that ``data`` adds to the attribute ``key`` of the next
        mesh in a batch, as PyG's ``__inc__`` does."""
        return 0

    @classmethod
    def view(cls, data: Data) -> Any:
        """Gathers the structure's attributes into the object ``data.<name>``."""
        raise NotImplementedError


def owner(key: str) -> type[Structure] | None:
    """Returns the structure that the attribute ``key`` is part of, if any."""
    return next((s for s in Structure.registry.values() if s.owns(key)), None)


class StructuredData(Data):
    """A PyG ``Data`` that can hold any :class:`Structure`."""

    def __getattr__(self, key: str) -> Any:
        structure = Structure.registry.get(key)
        if structure is None or key in self._store:
            return super().__getattr__(key)
        if not any(map(structure.owns, self._store)):
            raise ValueError(f'the mesh has no {key}; apply {structure.made_by} first')
        return structure.view(self)

    def __contains__(self, key: str) -> bool:
        return key in self._store  # PyG's version builds a list of all keys first.

    def __inc__(self, key: str, value: Any, *args: Any, **kwargs: Any) -> Any:
        if structure := owner(key):
            return structure.increment(self, key)
        return super().__inc__(key, value, *args, **kwargs)
