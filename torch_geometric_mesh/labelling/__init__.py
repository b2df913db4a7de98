"""From a few labelled faces to all of them."""

from .complete import complete
from .completer import Completer, Completion
from .doubts import Doubt
from .label import Labelling, label

__all__ = ['Completer', 'Completion', 'Doubt', 'Labelling', 'complete', 'label']
