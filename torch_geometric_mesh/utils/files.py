import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

PathLike = str | os.PathLike[str]


@contextmanager
def atomic_write(path: PathLike) -> Iterator[BinaryIO]:
    """Opens a file that takes the place of ``path`` only once it is whole."""
    path = Path(path).resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f'.{uuid.uuid4().hex}.partial')
    try:
        with partial.open('wb') as file:
            yield file
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def beside(path: Path, name: str) -> str:
    """The absolute path of a file that ``path`` refers to by ``name``.

    Exporters write backslashes, and folders that exist only on their machine;
    a file of that name next to ``path`` then stands in, in whatever letter case.
    """
    named = path.parent / name.strip().strip('"').replace('\\', '/')
    for candidate in (named, path.parent / named.name):
        if os.path.exists(candidate):
            return os.path.realpath(candidate)
    for folder in filter(os.path.isdir, (named.parent, path.parent)):
        alike = [n for n in os.listdir(folder) if n.casefold() == named.name.casefold()]
        if len(alike) == 1:
            return os.path.realpath(folder / alike[0])
    return os.path.realpath(named)


def one_line(text: str) -> str:
    """Keeps a user's text from starting a new line of a header."""
    if len(text.splitlines()) > 1 or text.endswith(('\n', '\r')):
        raise ValueError(f'the name {text!r} holds a line break')
    return text
