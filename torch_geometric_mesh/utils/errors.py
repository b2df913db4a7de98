"""Messages that name a file, or an option that the user can change."""

import os
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import NamedTuple

_file: ContextVar[object] = ContextVar('file', default=None)


class Option(NamedTuple):
    """An option that a message mentions, perhaps with the value to give it. It is
    spelled as an argument in Python, and as a flag by the command."""

    name: str
    value: object = None

    def __str__(self) -> str:
        if self.value is None:
            return f"the option '{self.name}'"
        return f'{self.name}={self.value!r}'


class Message(str):
    """The text of an error or a warning that keeps its options as data, so that the
    command can spell them as flags::

        raise ValueError(Message('it exists; replace it with ', Option('overwrite')))
    """

    parts: tuple[str | Option, ...]

    def __new__(cls, *parts: str | Option) -> 'Message':
        flat = tuple(p for part in parts for p in getattr(part, 'parts', [part]))
        message = super().__new__(cls, ''.join(map(str, flat)))
        message.parts = flat
        return message

    def spelled(self, spell: Callable[[Option], str]) -> str:
        return ''.join(spell(p) if isinstance(p, Option) else p for p in self.parts)


def message_of(problem: BaseException) -> Message:
    """Returns the text of an error or a warning, with any options that it names."""
    if isinstance(problem, OSError) and problem.filename:
        return Message(f'{problem.filename}: {problem.strerror}')
    if len(problem.args) == 1 and isinstance(problem.args[0], Message):
        return problem.args[0]
    return Message(str(problem))


@contextmanager
def naming(path: str | os.PathLike[str]) -> Iterator[None]:
    """Puts the file's name in front of any ``ValueError`` raised inside, and of
    any :func:`warn`."""
    token = _file.set(path)
    try:
        yield
    except ValueError as error:
        if str(error).startswith(f'{path}: '):
            raise
        raise ValueError(Message(f'{path}: ', message_of(error))) from error
    finally:
        _file.reset(token)


def warn(text: str) -> None:
    """Issues a warning that names the file of any enclosing :func:`naming`."""
    path = _file.get()
    warnings.warn(text if path is None else Message(f'{path}: ', text), stacklevel=3)


def raise_together(errors: Sequence[Exception]) -> None:
    """Raises the errors of several files, if there are any, as one line."""
    if len(errors) > 1:
        first, *rest = map(message_of, errors)
        names = [message.partition(': ')[0] for message in rest]
        others = ', '.join(names[:5] + ['...'] * (len(names) > 5))
        text = Message(first, f' ({len(rest)} more failed: {others})')
        raise ValueError(text) from errors[0]
    if errors:
        raise errors[0]
