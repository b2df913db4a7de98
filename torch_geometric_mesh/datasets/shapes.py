from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

from ..data import MeshData
from ..io import read_mesh
from ..utils.files import PathLike
from ._download import download, fetching, new_folder, unpack
from ._holdout import held_out
from .base import MeshDataset
from .cache import Source

RELEASES = ('meshcnn', 'original')


class ShapeDataset(MeshDataset):
    """A shape benchmark that has a training and a test split. The validation split is
    held out from the training meshes.

    Args:
        val_fraction: The share of the training meshes that ``'val'`` takes from
            ``'train'``.
        seed: The seed that chooses the validation meshes.

    See :class:`MeshDataset` for the other arguments.
    """

    release = 'original'

    def __init__(
        self,
        root: PathLike,
        *args: Any,
        val_fraction: float = 0.1,
        seed: int = 0,
        **kwargs: Any,
    ) -> None:
        self.val_fraction, self.seed = val_fraction, seed
        super().__init__(root, *args, **kwargs)

    def official_sources(self, split: str) -> list[Source]:
        """Returns the meshes of ``'test'``, or of ``'train'`` including ``'val'``."""
        raise NotImplementedError

    def sources(self) -> list[Source]:
        if self.split == 'test':
            return self.official_sources('test')
        sources = self.official_sources('train')
        is_val = held_out(len(sources), self.val_fraction, self.seed)
        return [s for s, val in zip(sources, is_val) if val == (self.split == 'val')]

    def find(self, *patterns: str) -> Path | None:
        """Returns the first matching path in ``root``, or up to three folders down."""
        for pattern in patterns:
            for depth in range(4):
                found = Path(self.root).glob('[!.]*/' * depth + pattern)
                if path := min(found, default=None):
                    return path
        return None

    def __repr__(self) -> str:
        options = f'{len(self)}, split={self.split!r}, release={self.release!r}'
        return f'{type(self).__name__}({options})'


class ReleasedShapes(ShapeDataset):
    """A benchmark that exists in two releases. It is downloaded if ``root`` lacks it.

    Args:
        release: ``'original'``, or ``'meshcnn'`` for the simplified meshes of Hanocka
            et al., where a face takes the label of most of its edges. By default,
            whichever is in ``root``, or else MeshCNN's. Scores on one do not compare
            with scores on the other.

    See :class:`ShapeDataset` for the other arguments.
    """

    def __init__(
        self, root: PathLike, *args: Any, release: str | None = None, **kwargs: Any
    ) -> None:
        if release not in (None, *RELEASES):
            raise ValueError(f"'release' must be one of {RELEASES}, got {release!r}")
        self._wanted = RELEASES if release is None else (release,)
        super().__init__(root, *args, **kwargs)

    def locate(self, release: str) -> Path | None:
        """Returns the folder of a release, or ``None`` if it is not unpacked."""
        raise NotImplementedError

    def archives(self, release: str) -> tuple[str, dict[str, str]]:
        """Returns the folder name to unpack a release to, and its archives' addresses
        by file name."""
        raise NotImplementedError

    def release_sources(self, folder: Path, split: str) -> list[Source]:
        """Returns the meshes of the release in ``folder``, with labels from 1."""
        raise NotImplementedError

    def official_sources(self, split: str) -> list[Source]:
        present = [release for release in self._wanted if self.locate(release)]
        present = present or [
            release
            for release in self._wanted
            if all(
                Path(self.raw_dir, name).exists() for name in self.archives(release)[1]
            )
        ]
        if len(present) > 1:
            raise ValueError(
                f"{self.root} holds two releases; choose one with 'release'"
            )
        self.release = (present or self._wanted)[0]
        folder = self.locate(self.release) or self._fetch()
        return [
            source._replace(read=partial(_from_one, source, self.class_names))
            for source in self.release_sources(folder, split)
        ]

    def _fetch(self) -> Path:
        raw = Path(self.raw_dir)
        name, archives = self.archives(self.release)
        if not (raw / name).exists():
            with new_folder(raw / name) as scratch:
                for file, url in archives.items():
                    with fetching(url, raw):
                        _get(url, raw / file, scratch)
        if folder := self.locate(self.release):
            return folder
        raise FileNotFoundError(f'{raw / name} does not hold the expected meshes')


def _get(url: str, archive: Path, folder: Path) -> None:
    if archive.exists():
        unpack(archive, folder)
        return
    download(url, folder / f'.{archive.name}')
    unpack(folder / f'.{archive.name}', folder)
    (folder / f'.{archive.name}').unlink()
    if (folder / archive.name).exists():  # A shared folder comes as a zip of its own.
        unpack(folder / archive.name, folder)


def labelled_source(path: Path, labels: Path) -> Source:
    return Source(path, [labels], partial(read_mesh, path, labels))


def _from_one(source: Source, class_names: Sequence[str]) -> MeshData:
    """Reads a mesh whose labels count from 1, and renumbers them from 0."""
    mesh = source.read()
    if mesh.y.min() < 0 or mesh.y.max() > len(class_names):
        raise ValueError(
            f'{source.companions[0]}: a label is not in 1..{len(class_names)}'
        )
    mesh.y, mesh.class_names = mesh.y - 1, list(class_names)
    return mesh
