"""Files of tensors and plain values, from which loading runs no code."""

import os
import pickle
from typing import Any

import torch

from .files import PathLike, atomic_write


def save_tensors(content: Any, path: PathLike) -> None:
    """Writes the file whole or not at all. A full disk is an ``OSError``."""
    try:
        with atomic_write(path) as file:
            torch.save(content, file)
    except (RuntimeError, OSError) as error:
        # torch hides the failed write behind an error of its own.
        cause = error if isinstance(error, OSError) else error.__context__
        if not isinstance(cause, OSError):
            raise
        raise OSError(cause.errno, cause.strerror, os.fspath(path)) from error


def load_tensors(path: PathLike, what: str, mmap: bool = False) -> Any:
    """Reads a file onto the CPU; ``what`` says what it should be, for the error."""
    with open(path, 'rb') as file:
        try:
            return torch.load(
                path if mmap else file, 'cpu', weights_only=True, mmap=mmap
            )
        except (
            pickle.UnpicklingError,
            RuntimeError,
            EOFError,
            LookupError,
            OSError,
        ) as error:
            raise ValueError(f'{path}: the file is truncated or no {what}') from error
