import torch
import torch.nn.functional as F
from torch import Tensor


def masked_cross_entropy(
    logits: Tensor,
    y: Tensor,
    weight: Tensor | None = None,
    label_smoothing: float = 0.0,
) -> Tensor:
    """Cross-entropy over the labelled faces; 0, not NaN, if there are none."""
    weight = torch.ones_like(logits[0]) if weight is None else weight.to(logits)
    # With faces last, a CPU vectorises over them, and not over the few classes.
    total = F.cross_entropy(
        logits.T[None],
        y[None],
        weight,
        ignore_index=-1,
        reduction='sum',
        label_smoothing=label_smoothing,
    )
    return total / (weight[y] * (y >= 0)).sum().clamp(min=1e-12)
