"""The one rule by which commands replace files."""

import hashlib
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path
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

    def _cause(self, path: Path) -> str | None:
        if sources := written_from(self.record, path):
            return None if self.source in sources else 'was made from another input'
        if path.name in self.record.get('files', {}):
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
                files = self.record.get('files', {}) | written
                self.record = {'format': 1, 'files': files, **details}
                with atomic_write(self.path) as file:
                    file.write(json.dumps(self.record).encode())


def _stamp(path: Path) -> tuple[int, int] | None:
    return (path.stat().st_ino, path.stat().st_mtime_ns) if path.exists() else None
