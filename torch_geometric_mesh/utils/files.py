import os
import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import BinaryIO

PathLike = str | os.PathLike[str]

_DEVICE = re.compile(
    r'(?i)con|prn|aux|nul|(com|lpt)[0-9¹²³]'
)  # Windows reserves these.


@contextmanager
def atomic_write(path: PathLike) -> Iterator[BinaryIO]:
    """Opens a file that takes the place of ``path`` only once it is whole."""
    path = Path(path).resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f'.{os.urandom(16).hex()}.partial')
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


def file_stems(names: Iterable[str]) -> list[str]:
    """A stem for each name that any system can store, and that differs from the others
    also where letter case is ignored. Letters and digits of any script stay."""
    stems: dict[str, str] = {}
    for name in names:
        letters = unicodedata.normalize('NFC', name)
        plain = (
            c if unicodedata.category(c)[0] in 'LMN' or c == '-' else ' '
            for c in letters
        )
        stem = '_'.join(''.join(plain).lstrip('- ').split()) or 'unnamed'
        stem = stem.encode()[:80].decode(errors='ignore')
        stem += '_' * bool(_DEVICE.fullmatch(stem))
        choices = (stem if n == 1 else f'{stem}-{n}' for n in count(1))
        stem = next(choice for choice in choices if choice.casefold() not in stems)
        stems[stem.casefold()] = stem
    return list(stems.values())


def short_names(paths: Sequence[Path]) -> list[str]:
    """The files' names or, if two are equal, their paths below a common folder."""
    if len({path.name for path in paths}) == len(paths):
        return [path.name for path in paths]
    root = os.path.commonpath([path.absolute().parent for path in paths])
    return [path.absolute().relative_to(root).as_posix() for path in paths]
