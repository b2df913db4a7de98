from collections.abc import Iterable, Iterator
from contextlib import contextmanager

import torch
from torch import Tensor


class MovingAverage:
    """An exponential moving average of parameters. A ``decay`` of 0 turns it off.

    The decay is lower in the first steps, so that the first weights are soon forgotten.
    """

    def __init__(self, parameters: Iterable[Tensor], decay: float) -> None:
        self.decay = decay
        self._live = [p for p in parameters if p.requires_grad and decay]
        self.values = [p.detach().clone() for p in self._live]

    @torch.no_grad()
    def update(self, step: int) -> None:
        if self.values:
            decay = min(self.decay, step / (step + 9))
            torch._foreach_lerp_(self.values, self._live, 1 - decay)

    @contextmanager
    def applied(self) -> Iterator[None]:
        """Replaces the parameters by their averages for the length of the block."""
        self.swap()
        try:
            yield
        finally:
            self.swap()

    @torch.no_grad()
    def swap(self) -> None:
        """Exchanges the parameters and their averages."""
        for live, other in zip(self._live, self.values):
            kept = live.clone()
            live.copy_(other)
            other.copy_(kept)
