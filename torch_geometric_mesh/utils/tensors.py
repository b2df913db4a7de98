"""Saves tensors and plain values, and loads them without running code from the file."""

import os
import pickle
from typing import Any

import torch

from .files import PathLike, atomic_write


def save_tensors(content: Any, path: PathLike) -> None:
    """Writes the file atomically. A full disk raises an ``OSError``."""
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
    """Loads a file onto the CPU. ``what`` names the expected kind of file in errors."""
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
            message = f'{path}: the file is truncated, or is not a {what}'
            raise ValueError(message) from error
