from dataclasses import dataclass, field

import torch
import torch.nn.functional as F
from torch import Tensor

_TINY = 1e-30


@dataclass
class Calibration:
    r"""Turns a network's probabilities :math:`q` into the chance that each class is
    the true one.

    .. math::
        p = \mathrm{softmax}(\log q / T + b)

    Attributes:
        temperature: :math:`T`, which undoes label smoothing and overconfidence.
        bias: :math:`b` for each class, which undoes the classes' weights in the loss;
            empty for none.
    """

    temperature: float = 1.0
    bias: list[float] = field(default_factory=list)

    def __call__(self, probabilities: Tensor) -> Tensor:
        """``[N, C]`` -> ``[N, C]``"""
        logits = probabilities.clamp(min=_TINY).log_().div_(self.temperature)
        if self.bias:
            logits += torch.tensor(self.bias)
        return logits.sub_(logits.logsumexp(1, keepdim=True)).exp_()

    @classmethod
    def fit(
        cls, probabilities: Tensor, y: Tensor, class_weight: Tensor
    ) -> 'Calibration':
        """Fits the temperature, and how much of the class weights to undo, so that
        confidence best predicts whether each predicted class is right.

        Args:
            probabilities: The network's output at nodes that were not trained on, ``[N,
                C]``. If ``N`` is 0, only the class weights are undone.
            y: Their true classes, ``[N]``.
            class_weight: The classes' weights in the loss, ``[C]``.
        """
        prior = -class_weight.double().log()
        if not len(y):
            return cls(1.0, prior.tolist())
        logits = probabilities.double().clamp(min=_TINY).log()
        chosen = F.one_hot(logits.argmax(1), logits.size(1)).bool()
        is_right = (logits.argmax(1) == y).double()
        # As in Platt's scaling, so that a flawless score gives no infinite certainty.
        target = (is_right * len(y) + 1) / (len(y) + 2)
        # The logarithm of the temperature, and the undone share of the weights minus 1.
        values = torch.zeros(2, dtype=torch.float64, requires_grad=True)
        optimizer = torch.optim.LBFGS([values], line_search_fn='strong_wolfe')

        def closure() -> Tensor:
            scaled = logits / values[0].exp() + (1 + values[1]) * prior
            others = scaled.masked_fill(chosen, -1e9).logsumexp(1)
            loss = F.binary_cross_entropy_with_logits(scaled[chosen] - others, target)
            loss = loss + 1e-4 * values.square().sum()
            optimizer.zero_grad()
            loss.backward()
            return loss

        optimizer.step(closure)
        log_temperature, share = values.detach()
        return cls(float(log_temperature.exp()), ((1 + share) * prior).tolist())
