"""An append-only file of JSON lines, which one process holds at a time."""

import base64
import json
import os
import warnings
import zlib
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock, Timeout

from ...utils.arrays import Array
from ...utils.errors import Message, Option

Entry = dict[str, Any]

_HEADER = b'{"tgmesh label": 1}\n'


class Journal:
    """Opens or creates the file, and reads its ``entries``. A last line that a crash
    has cut short is dropped, since its entry was never reported as saved."""

    def __init__(self, path: Path) -> None:
        self.path = path
        path.parent.mkdir(parents=True, exist_ok=True)
        self._lock = FileLock(path.with_name(f'.{path.name}.lock'), thread_local=False)
        try:
            self._lock.acquire(timeout=0)
        except Timeout:
            cause = f'{path.parent}: another run is labelling in it; use its page, or '
            raise FileExistsError(Message(cause, 'change ', Option('out'))) from None
        try:
            self.entries = self._read()
        except BaseException:
            self.close()
            raise

    def _read(self) -> list[Entry]:
        content = self.path.read_bytes() if self.path.exists() else b''
        if _HEADER.startswith(content):
            self.path.touch()
            self._size = 0
            self._write(_HEADER)
            return []
        header, *lines, torn = content.split(b'\n') + [b''] * (b'\n' not in content)
        if header.rstrip() != _HEADER.rstrip():
            raise ValueError(
                f'{self.path}: it is not a journal of this version of tgmesh'
            )
        self._size = len(content) - len(torn)
        if torn:
            text = f'{self.path}: its last line was cut short, and is left out'
            warnings.warn(text, stacklevel=2)
        entries = []
        for number, line in enumerate(lines, 2):
            try:
                entries.append(json.loads(line))
            except ValueError as error:
                raise damaged(self.path, number) from error
        return entries

    def append(self, entry: Entry) -> None:
        """Returns once the entry is on the disk, or raises an ``OSError``."""
        self._write(json.dumps(entry).encode() + b'\n')

    def _write(self, line: bytes) -> None:
        # Opened each time, so that a file that was deleted meanwhile is noticed.
        with self.path.open('r+b') as file:
            file.truncate(self._size)  # A write that failed may have left a part.
            file.seek(self._size)
            file.write(line)
            file.flush()
            os.fsync(file.fileno())
        self._size += len(line)

    def close(self) -> None:
        self._lock.release()


def damaged(path: Path, line: int) -> ValueError:
    return ValueError(f'{path}: line {line} is damaged; delete it to keep the rest')


def packed(values: Array) -> str:
    """Encodes integers as text: their differences as int32, compressed with zlib, in
    base64."""
    steps = np.diff(values.astype('<i4'), prepend=np.int32(0))
    return base64.b64encode(zlib.compress(steps.tobytes(), 1)).decode()


def unpacked(text: str) -> Array:
    steps = np.frombuffer(zlib.decompress(base64.b64decode(text)), '<i4')
    return steps.cumsum(dtype=np.int32)
