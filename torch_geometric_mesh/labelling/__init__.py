"""From a few labelled faces to all of them."""

from .complete import complete
from .completer import Completer, Completion
from .doubts import Doubt

__all__ = ['Completer', 'Completion', 'Doubt', 'complete']
