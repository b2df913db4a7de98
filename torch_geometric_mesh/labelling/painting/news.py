"""How the threads of a labelling session tell each other, and the page, of changes."""

import threading
import traceback
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

from ...utils.errors import Message, message_of


class News(threading.Condition):
    """The one lock of a session, which also guards its job.

    Attributes:
        version: Counts the changes to anything that a page shows.
        edits: Counts the user's edits.
        problems: The tasks that have failed, each with its cause.
    """

    def __init__(self) -> None:
        super().__init__()
        self.version = self.edits = 0
        self.problems: dict[str, str] = {}
        self.has_ended = False

    @contextmanager
    def changing(self) -> Iterator[None]:
        """Holds the lock for the block, and then wakes all waiting threads."""
        with self:
            try:
                yield
            finally:
                self.version += 1
                self.notify_all()

    @contextmanager
    def reporting(self, problem: str) -> Iterator[None]:
        """Turns an error in the block into a warning, which the page shows until the
        same task succeeds."""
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
