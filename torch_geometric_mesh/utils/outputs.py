"""The one rule by which commands replace files."""

import hashlib
import json
import os
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Self

from .errors import Message, Option
from .files import PathLike, atomic_write

RECORD = '.tgmesh.json'


def file_digest(path: PathLike) -> str:
    with open(path, 'rb') as file:
        return hashlib.file_digest(file, 'sha256').hexdigest()[:32]


def read_record(path: Path) -> dict[str, Any]:
    """What :meth:`Outputs.writing` has recorded. A damaged record proves nothing."""
    try:
        record = json.loads(path.read_bytes())
        return record if record['format'] == 1 and record['files'] else {}
    except (OSError, ValueError, KeyError, TypeError):
        return {}


def written_from(record: dict[str, Any], path: Path) -> set[str]:
    """The sources from which we wrote these very bytes: none, once they are changed."""
    digest = file_digest(path) if record else None
    entries = record.get('files', {}).values()
    return {entry['source'] for entry in entries if entry['digest'] == digest}


class Outputs:
    """Files that are made from one source, and the record that proves it.

    A file is replaced unasked only if we wrote it, from this source, and it is
    unchanged since. The record lies beside the files and holds digests of contents,
    so it stays true when their folder is moved or copied::

        outputs = Outputs(out / f'site{RECORD}', file_digest('site.obj'), overwrite)
        outputs.check(out / 'site.ply')  # Before the work.
        with outputs.writing(out / 'site.ply'):
            write_mesh(mesh, out / 'site.ply')

    Args:
        record: The file that holds the proof.
        source: Any text that tells this source from others.
        overwrite: Whether to replace any file.
    """

    def __init__(self, record: Path, source: str, overwrite: bool = False) -> None:
        self.path, self.source, self.overwrite = record, source, overwrite
        self.record = read_record(record)

    @classmethod
    def single(cls, path: Path, source: str, overwrite: bool = False) -> Self:
        """The checked outputs of one file, such as a page, with a hidden record."""
        outputs = cls(path.with_name(f'.{path.name}{RECORD}'), source, overwrite)
        outputs.check(path)
        return outputs

    @classmethod
    def first_free(cls, path: Path, source: str) -> tuple[Path, Self]:
        """:meth:`single` for a file whose name the user has not chosen. If ``a.csv``
        may not be replaced, it gives ``a.2.csv``, and so on."""
        name = path
        for number in count(2):
            with suppress(FileExistsError, IsADirectoryError):
                outputs = cls.single(name, source)
                break
            name = path.with_stem(f'{path.stem}.{number}')
        return name, outputs

    def check(self, *paths: Path) -> None:
        """Refuses the first of ``paths`` that may not be written."""
        for path in paths:
            if path.is_dir():
                raise IsADirectoryError(f'{path}: it is a folder')
            folder = next(filter(Path.exists, path.absolute().parents))
            if not folder.is_dir():
                raise NotADirectoryError(f'{folder}: it is no folder')
            if not os.access(folder, os.W_OK):
                raise PermissionError(f'{folder}: the folder cannot be written to')
            if path.exists() and not self.overwrite and (cause := self._cause(path)):
                way = '; write elsewhere, or replace it with ', Option('overwrite')
                raise FileExistsError(Message(f'{path}: it {cause}', *way))

    def _name(self, path: Path) -> str:
        return Path(os.path.relpath(path, self.path.parent)).as_posix()

    def _cause(self, path: Path) -> str | None:
        if sources := written_from(self.record, path):
            return None if self.source in sources else 'was made from another input'
        if self._name(path) in self.record.get('files', {}):
            return 'has been changed since it was written'
        return 'exists, and may be your own'

    @contextmanager
    def writing(self, *paths: Path, **details: Any) -> Iterator[None]:
        """Checks ``paths``, which lie beside the record, and records those that are
        written inside. ``details`` are kept in the record."""
        self.check(*paths)
        before = [*map(_stamp, paths)]
        try:
            yield
        finally:
            written = {
                path.name: {'digest': file_digest(path), 'source': self.source}
                for path, stamp in zip(paths, before)
                if _stamp(path) != stamp
            }
            if written:
                self._save(self.record.get('files', {}) | written, details)

    def _save(self, files: dict[str, Any], details: dict[str, Any]) -> None:
        self.record = {'format': 1, 'files': files, **details}
        with atomic_write(self.path) as file:
            file.write(json.dumps(self.record).encode())

    @contextmanager
    def replacing_all(self, inputs: Iterable[Path]) -> Iterator[Path]:
        """Gives an empty folder, whose files then take the place of all recorded ones.

        Nothing is touched unless all may be written. Recorded files that are not made
        again are removed if they are unchanged. ``inputs`` are never touched.
        """
        folder = self.path.parent
        folder.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory('.partial', '.', folder) as staging:
            yield Path(staging)
            made = (p for p in sorted(Path(staging).rglob('*')) if p.is_file())
            new = {p.relative_to(staging).as_posix(): file_digest(p) for p in made}
            old = {k: v['digest'] for k, v in self.record.get('files', {}).items()}
            there = {
                k: file_digest(folder / k) for k in old | new if (folder / k).is_file()
            }
            kept = {*map(identity, filter(Path.exists, inputs))} if there else set()
            # A file that is there already, such as a texture, stays whoever's it is.
            changed = [name for name in new if there.get(name) != new[name]]
            for name in changed:
                if name in there and identity(folder / name) in kept:
                    raise ValueError(
                        f'{folder / name}: it is an input; choose another folder'
                    )
                is_ours = name in there and there[name] == old.get(name)
                if not (
                    is_ours and self.record['files'][name]['source'] == self.source
                ):
                    self.check(folder / name)
            for name in sorted((old.keys() & there.keys()) - new.keys()):
                _remove(folder, name, there[name] == old[name], kept)
            for name in changed:
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
                Path(staging, name).replace(folder / name)
        ours = {*changed, *(name for name in new if old.get(name) == new[name])}
        self._save(
            {k: {'digest': new[k], 'source': self.source} for k in sorted(ours)}, {}
        )


def identity(path: Path) -> tuple[int, int]:
    """What two names of one file share."""
    stat = path.stat()
    return stat.st_dev, stat.st_ino


def _remove(
    folder: Path, name: str, unchanged: bool, kept: set[tuple[int, int]]
) -> None:
    """Removes an outdated file, and the subfolders that this leaves empty."""
    path = folder / name
    # A record comes with a folder that was sent, and could name any file.
    if not path.resolve().is_relative_to(folder.resolve()) or identity(path) in kept:
        return
    if not unchanged:
        warnings.warn(
            f'{path}: it is outdated, but is kept since you have changed it',
            stacklevel=2,
        )
        return
    path.unlink()
    with suppress(OSError):
        for parent in Path(name).parents[:-1]:
            (folder / parent).rmdir()


def _stamp(path: Path) -> tuple[int, int] | None:
    return (path.stat().st_ino, path.stat().st_mtime_ns) if path.exists() else None
