import copy
import os
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch_geometric.data import Dataset

from ..data import MeshData
from ..io import MESH_SUFFIXES, read_labelled_mesh
from ..io.discover import label_files
from ..utils.errors import naming
from ..utils.files import PathLike
from ._holdout import held_out, held_out_region
from .base import check_split
from .cache import MeshCache, Source
from .classes import Classes, ClassMap, label_counts

MAX_CLASSES = 1000

_FOLDERS = {
    'train': ['train', 'training'],
    'val': ['val', 'valid', 'validate', 'validation'],
    'test': ['test', 'testing'],
}


def list_meshes(root: PathLike) -> dict[str, list[Path]]:
    """The mesh files of each split that ``root`` has; ``'all'`` if it is flat."""
    root = Path(root).expanduser()
    if root.is_file():
        return {'all': [root]}
    if not root.is_dir():
        raise FileNotFoundError(f'{root}: there is no such file or folder')
    found = {
        split: [
            path
            for folder in sorted(root.iterdir())
            if folder.name.lower() in names
            for path in _meshes(folder.rglob('*'))
        ]
        for split, names in _FOLDERS.items()
    }
    loose = _meshes(root.iterdir())
    found = {split: paths for split, paths in found.items() if paths}
    if loose and found:
        raise ValueError(f'{loose[0]}: it belongs to no split; move it into a folder')
    if not loose and not found:
        raise ValueError(
            f'{root}: there is no mesh ({", ".join(MESH_SUFFIXES)}) in it or in train/'
        )
    return found or {'all': loose}


def _meshes(paths: Iterable[Path]) -> list[Path]:
    is_mesh = (p for p in paths if p.suffix.lower() in MESH_SUFFIXES and p.is_file())
    return sorted(path for path in is_mesh if not path.name.startswith('.'))


class _Survey(NamedTuple):
    """What a file's labels are, and each one's key, name and number of faces."""

    path: Path
    kind: str
    labels: list[tuple[str, str, int]]


def _survey(path: Path, mesh: MeshData) -> _Survey:
    return _Survey(path, mesh.label_kind, list(label_counts(mesh).values()))


def _found_classes(surveys: list[_Survey], check_names: bool) -> dict:
    """The name of every label in the files, in order of id or else of name."""
    found: dict[str, str] = {}
    kinds: dict[str, Path] = {}
    for path, kind, labels in surveys:
        kinds.setdefault(kind, path)
        if len(kinds) > 1:
            (a, first), (b, second) = kinds.items()
            raise ValueError(
                f'{second}: its labels would be {b}, but those of {first.name} '
                f"{a}; choose with the option 'labels'"
            )
        for key, name, _ in labels:
            known = found.setdefault(key, name)
            if check_names and key != known != name != key:
                raise ValueError(
                    f'{path}: it calls label {key} {name!r}, and another '
                    f"file {known!r}; name it with the option 'classes'"
                )
            found[key] = known if name == key else name
    order = sorted(found, key=lambda key: (int(key) if key.isdecimal() else -1, key))
    return {key: found[key] for key in order}


class MeshFolder(Dataset):
    """Your own labelled meshes, cached one to a file, so they need not fit in memory.

    ``root`` holds ``train/``, and perhaps ``val/`` and ``test/``, or the meshes
    themselves. Without ``val/``, a seeded share of the training meshes validates. Of
    a single mesh a region does: both splits then hold the mesh, each with the
    other's faces unlabelled.

    Args:
        root: The folder.
        split: ``'train'``, ``'val'`` or ``'test'``.
        transform: Applied at every access.
        pre_transform: Applied once and cached; it sees the files' own label ids.
        labels: Where labels come from; see :func:`io.read_labelled_mesh`.
        classes: A class name for each id or name in the files. By default, each one
            that the training and validation meshes have is a class.
        ignore: Ids or names that count as unlabelled, as negative ids do.
        val_fraction: The share that validates if there is no ``val/``.
        seed: Chooses it.
        cache_dir: (default: ``<root>/processed``)
        force_reload: Whether to rebuild the cache in any case.
        num_workers: Threads that process meshes. (default: all cores)
        log: Whether to show progress.

    Attributes:
        classes: The :class:`Classes` that turn ``y`` back into the files' ids.
    """

    def __init__(
        self,
        root: PathLike,
        split: str = 'train',
        transform: Callable | None = None,
        pre_transform: Callable | None = None,
        labels: str | None = None,
        classes: ClassMap | None = None,
        ignore: Iterable[int | str] = (),
        val_fraction: float = 0.15,
        seed: int = 0,
        cache_dir: PathLike | None = None,
        force_reload: bool = False,
        num_workers: int | None = None,
        log: bool = True,
    ) -> None:
        self.split = check_split(split)
        super().__init__(os.fspath(root), transform, pre_transform, log=log)
        files = {
            name: [_source(path, labels) for path in paths]
            for name, paths in list_meshes(root).items()
        }
        train, val = files.get('train', files.get('all', [])), files.get('val', [])
        test = files.get('test', []) if split == 'test' else []
        if not train or (split == 'test' and not test):
            raise ValueError(
                f'{root}: there is no mesh in {"test" if train else "train"}/'
            )

        self._cache = MeshCache(
            Path(cache_dir or self.processed_dir), pre_transform, None, labels
        )
        workers = torch.get_num_threads() if num_workers is None else num_workers
        self._cache.update(train + val + test, force_reload, workers, log)
        surveys = [
            _survey(source.path, self._raw(source)) for source in train + val + test
        ]
        found = _found_classes(surveys[: len(train + val)], check_names=classes is None)
        ignore = [*map(str, ignore)]
        ignore += [key for key, name in found.items() if name in ignore]
        self.classes = Classes.from_mapping(classes or found, ignore)
        if not 0 < len(self.classes) <= MAX_CLASSES:
            raise ValueError(
                f'{root}: the labels have {len(self.classes)} classes; 1 to '
                f'{MAX_CLASSES} are possible'
            )

        self._region = None
        faces = np.stack([self._count(survey) for survey in surveys])
        if not val and len(train) == 1 and split != 'test':
            if not faces[0].any():
                raise ValueError(f'{train[0].path}: no face has a label')
            if val_fraction:
                self._region = held_out_region(self._load(train[0]), val_fraction, seed)
                val = train if self._region.any() else []
        elif not val:
            is_val = held_out(len(train), val_fraction, seed, faces[: len(train)])
            val = [source for source, held in zip(train, is_val) if held]
            train = [source for source, held in zip(train, is_val) if not held]
        self._sources = {'train': train, 'val': val, 'test': test}[split]
        self._val = val

    def validation(self) -> 'MeshFolder':
        """The ``'val'`` split that goes with this one, without reading it all again."""
        out = copy.copy(self)
        out.split, out._sources, out._indices = 'val', self._val, None
        return out

    def _raw(self, source: Source) -> MeshData:
        return self._cache.load(source, mmap=True)

    def _load(self, source: Source) -> MeshData:
        mesh = self._raw(source)
        with naming(source.path):
            mesh.y = self.classes.encode(mesh)
        mesh.class_names = self.class_names
        del mesh.label_kind, mesh.labels_by_name
        if 'confidence' in mesh:  # Meshes batch only if they have the same keys.
            del mesh.confidence
        return mesh

    def _count(self, survey: _Survey) -> np.ndarray:
        faces = np.zeros(len(self.classes) + 1, np.int64)  # The last is for -1.
        with naming(survey.path):
            for key, name, count in survey.labels:
                faces[self.classes.find(key, name)] += count
        return faces[:-1]

    def len(self) -> int:
        return len(self._sources)

    def get(self, idx: int) -> MeshData:
        mesh = self._load(self._sources[idx])
        if self._region is not None:
            mesh.y = mesh.y.masked_fill(self._region != (self.split == 'val'), -1)
        return mesh

    @property
    def paths(self) -> list[Path]:
        """Each mesh's file."""
        return [self._sources[i].path for i in self.indices()]

    @property
    def class_names(self) -> list[str]:
        return self.classes.names

    @property
    def num_classes(self) -> int:
        return len(self.classes)


def _source(path: Path, labels: str | None) -> Source:
    return Source(
        path, label_files(path, labels), partial(read_labelled_mesh, path, labels)
    )
