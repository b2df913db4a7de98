from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import Any

import torch
from torch import Tensor

from ..utils.precision import fast_bfloat16

_MIN_SIDE = 32
_MATRIX_LR = 10 / 3
_MOMENTUM = 0.9
_QUINTIC = (3.4445, -4.775, 2.0315)


class Muon(torch.optim.AdamW):
    """Jordan et al.'s Muon for matrices of 32 x 32 or more, and AdamW for the rest.

    Muon steps along the momentum with its singular values set near 1. It is
    ``torch.optim.Muon`` on all matrices of one shape at once: for a small model on a
    CPU, taking them one by one costs more than the gradients do.

    Args:
        params: The parameters.
        lr: AdamW's learning rate; Muon's is 10/3 of it.
        weight_decay: Of both.
        interval: Each matrix takes one step for so many, on the sum of their gradients
            and as far as all of them. The shapes take turns.
    """

    def __init__(
        self,
        params: Iterable[Tensor],
        lr: float = 3e-3,
        weight_decay: float = 0.05,
        interval: int = 1,
    ) -> None:
        by_shape = defaultdict(list)
        for param in (p for p in params if p.requires_grad):
            is_matrix = param.dim() == 2 and min(param.shape) >= _MIN_SIDE
            by_shape[param.shape if is_matrix else None].append(param)
        groups = [
            {'params': p, 'muon': key is not None, 'interval': interval, 'calls': 0}
            for key, p in by_shape.items()
        ]
        super().__init__(groups, lr, (0.9, 0.98), weight_decay=weight_decay, fused=True)
        # Fused AdamW tells GradScaler that it unscales and skips overflows by itself,
        # which the matrices' step does not.
        self._step_supports_amp_scaling = False

    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        with torch.enable_grad():
            loss = None if closure is None else closure()
        for turn, group in enumerate(self.param_groups):
            if group['muon']:
                self._step_matrices(group, turn)
        super().step()
        return loss

    @torch.no_grad()
    def _step_matrices(self, group: dict[str, Any], turn: int) -> None:
        """Uses up the group's gradients, so that AdamW passes it over."""
        params, state = group['params'], self.state[group['params'][0]]
        grad = torch.stack(
            [torch.zeros_like(p) if p.grad is None else p.grad for p in params]
        )
        for param in params:
            param.grad = None
        if not state:
            state.update(step=torch.zeros(()), momentum=torch.zeros_like(grad))
        if 'waiting' in state:
            grad += state.pop('waiting')
        # Not state['step'], which loading moves to the device of a fused optimizer.
        group['calls'] += 1
        interval = group['interval']
        if (group['calls'] + turn) % interval:
            state['waiting'] = grad
            return
        decay, lr = _MOMENTUM**interval, _MATRIX_LR * group['lr'] * interval
        momentum = state['momentum'].lerp_(grad, 1 - decay)
        update = _orthogonal(grad.lerp_(momentum, decay))
        rows, columns = params[0].shape
        torch._foreach_mul_(params, 1 - lr * group['weight_decay'])
        torch._foreach_add_(
            params, update.unbind(), alpha=-lr * max(1, rows / columns) ** 0.5
        )


def _orthogonal(matrices: Tensor) -> Tensor:
    """Five Newton-Schulz steps on ``[B, M, N]``."""
    is_tall = matrices.size(1) > matrices.size(2)
    x = matrices.mT if is_tall else matrices
    x = x / (x.norm(dim=(1, 2), keepdim=True) + 1e-9)
    x = x.bfloat16() if fast_bfloat16(x.device) else x
    a, b, c = _QUINTIC
    for _ in range(5):
        gram = x @ x.mT
        x = x.baddbmm(gram.baddbmm(gram, gram, beta=b, alpha=c), x, beta=a)
    return (x.mT if is_tall else x).to(matrices.dtype)
