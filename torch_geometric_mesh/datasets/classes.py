from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from ..data import MeshData
from ..io.palette import label_names
from ..io.polygons import MAX_NAMED_ID
from ..utils.files import one_line

ClassMap = Mapping[int | str, str]


def label_counts(mesh: MeshData) -> dict[int, tuple[str, str, int]]:
    """For each label in a mesh: what identifies it across files, its name, and its
    number of faces."""
    names, by_name = mesh.get('class_names', []), mesh.get('labels_by_name')
    ids, counts = np.unique(mesh.y.numpy(force=True), return_counts=True)
    return {
        i: (name if by_name else str(i), name, count)
        for i, name, count in zip(
            ids.tolist(), label_names(ids.tolist(), names), counts
        )
        if i >= 0
    }


@dataclass
class Classes:
    """One table between a user's labels and a model's classes ``0..C-1``.

    Attributes:
        names: Each class's name.
        ids: Its number in label files: the user's own or, where the user's labels
            are names, its place in ``names``.
        lookup: The class, or -1, for each label in the user's files, as text.
    """

    names: list[str]
    ids: list[int]
    lookup: dict[str, int]

    def __post_init__(self) -> None:
        # Found now, not when the first prediction is written.
        for i, name in zip(self.ids, self.names):
            limit = 2**31 - 1 if one_line(name) == str(i) else MAX_NAMED_ID
            if i > limit:
                raise ValueError(f'the class {name!r} has id {i}; the limit is {limit}')

    @classmethod
    def from_mapping(
        cls, classes: ClassMap, ignore: Iterable[int | str] = ()
    ) -> 'Classes':
        """Gives each id or name in the files a class name; equal ones are merged."""
        skipped = dict.fromkeys(map(str, ignore), -1)
        named = {str(k): name for k, name in classes.items() if str(k) not in skipped}
        first = {name: key for key, name in reversed(named.items())}
        names = list(dict.fromkeys(named.values()))
        numeric = all(key.isdecimal() for key in named)
        ids = [int(first[name]) if numeric else i for i, name in enumerate(names)]
        return cls(names, ids, {k: names.index(v) for k, v in named.items()} | skipped)

    def __len__(self) -> int:
        return len(self.names)

    def __str__(self) -> str:
        pairs = zip(map(str, self.ids), self.names)
        return ', '.join(i if i == name else f'{i}={name}' for i, name in pairs)

    @property
    def names_by_id(self) -> list[str]:
        """``class_names`` for a mesh whose ``y`` holds :attr:`ids`."""
        named = {i: name for i, name in zip(self.ids, self.names) if name != str(i)}
        return [named.get(i, str(i)) for i in range(max(named, default=-1) + 1)]

    def find(self, key: str, name: str) -> int:
        """The class, or -1, of a label in the user's files."""
        found = self.lookup.get(key, self.lookup.get(name))
        if found is None:
            raise ValueError(
                f'the label {key} is none of the known ones '
                f'({", ".join(self.lookup)}); train with it in '
                "the option 'classes' or the option 'ignore'"
            )
        return found

    def encode(self, mesh: MeshData) -> Tensor:
        """The class of each face of a mesh that holds the user's labels."""
        labels = label_counts(mesh)
        table = [-1, *(self.find(key, name) for key, name, _ in labels.values())]
        place = torch.bucketize(mesh.y, mesh.y.new_tensor([*labels]), right=True)
        return mesh.y.new_tensor(table).index_select(0, place)

    def decode(self, y: Tensor) -> Tensor:
        """The user's id for each class in ``y``."""
        return y.new_tensor([*self.ids, -1])[y]
