"""The ``tgmesh`` command: it parses arguments and calls the library."""

from .main import main

__all__ = ['main']
