"""How the threads of a labelling session tell each other, and the page, of changes."""

import threading
import traceback
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

from ..utils.errors import Message, message_of


class News(threading.Condition):
    """The one lock of a session, which also guards its job.

    Attributes:
        version: Counts the changes of all that a page shows.
        edits: Counts the user's.
        problems: The tasks that have failed, with the causes.
    """

    def __init__(self) -> None:
        super().__init__()
        self.version = self.edits = 0
        self.problems: dict[str, str] = {}
        self.has_ended = False

    @contextmanager
    def changing(self) -> Iterator[None]:
        """Holds the lock, and then wakes all who wait."""
        with self:
            try:
                yield
            finally:
                self.version += 1
                self.notify_all()

    @contextmanager
    def reporting(self, problem: str) -> Iterator[None]:
        """Turns an error into a warning, which the page shows until a success."""
        try:
            yield
        except Exception as error:
            if problem not in self.problems:
                text = Message(f'{problem}: ', message_of(error))
                warnings.warn(UserWarning(text), stacklevel=1)
                if not isinstance(error, ValueError | OSError):
                    traceback.print_exception(error)
            with self.changing():
                self.problems[problem] = message_of(error)
        else:
            with self.changing():
                self.problems.pop(problem, None)
