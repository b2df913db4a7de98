from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.optim.adamw import adamw

from ..utils.precision import fast_bfloat16

_MIN_SIDE = 32  # A matrix with fewer rows or columns is left to AdamW.
_MATRIX_LR = 10 / 3  # Muon's learning rate, as a multiple of AdamW's.
_MOMENTUM = 0.9
# Less counts as 0. A dead unit's momentum would decay into denormal numbers, on which
# some CPUs are many times slower.
_LEAST_MOMENTUM = 1e-12
# The coefficients of x, x^3 and x^5. Each polynomial is the closest to 1 on the range
# that the one before leaves, widened by 2% for rounding. Together they take any value
# from 0.007 to 1 into the range from 0.6 to 1.4.
_POLYNOMIALS = (
    (8.0599, -22.7327, 16.1643),
    (3.74, -2.6885, 0.5004),
    (2.9206, -2.1103, 0.4396),
)
# A product needs this many multiplications before bf16 repays its slower call.
_LEAST_BFLOAT16 = 1_500_000


class Muon(torch.optim.Optimizer):
    """Jordan et al.'s Muon for matrices of 32 x 32 or more, and AdamW for the rest.

    Muon steps along the momentum with its singular values set near 1. Unlike
    ``torch.optim.Muon``, this takes all matrices of one shape at once, and needs three
    Newton-Schulz iterations instead of five, since each has coefficients of its own
    (Amsel et al., "The Polar Express"). For a small model on a CPU, the usual way
    costs more than the gradients do.

    Args:
        params: The parameters.
        lr: AdamW's learning rate; Muon's is 10/3 of it.
        weight_decay: The weight decay of both.
        interval: Each matrix is updated only once in this many steps, from the sum of
            their gradients and with that many times the learning rate. Matrices of
            different shapes are updated in different steps, to even out the cost.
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
        groups: list[dict[str, Any]] = [
            {'params': p, 'muon': key is not None, 'interval': interval, 'calls': 0}
            for key, p in by_shape.items()
        ]
        matrices = [group for group in groups if group['muon']]
        for group, turn in zip(matrices, _deal(matrices, [0] * interval)):
            group['calls'] = turn
        # With 'fused', loading puts each count of steps on its parameter's device.
        fixed = {'betas': (0.9, 0.98), 'eps': 1e-8, 'fused': True, 'muon': False}
        super().__init__(groups, {'lr': lr, 'weight_decay': weight_decay, **fixed})

    def owners(self, count: int) -> list[int]:
        """Assigns each parameter group to one of ``count`` processes, so that all have
        about as much to update in every step."""
        groups, owners = self.param_groups, [count - 1] * len(self.param_groups)
        others = sum(_cost(group) for group in groups if not group['muon'])
        turns = defaultdict(list)
        for number, group in enumerate(groups):
            if group['muon']:
                turns[group['calls'] % group['interval']].append(number)
        for numbers in turns.values():
            dealt = _deal([groups[n] for n in numbers], [0] * (count - 1) + [others])
            for number, owner in zip(numbers, dealt):
                owners[number] = owner
        return owners

    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        with torch.enable_grad():
            loss = None if closure is None else closure()
        with torch.no_grad():
            for group in self.param_groups:
                if used := [p for p in group['params'] if p.grad is not None]:
                    if group['muon']:
                        self._step_matrices(group)
                    else:
                        self._step_others(group, used)
        return loss

    def _step_others(self, group: dict[str, Any], params: list[Tensor]) -> None:
        states = [self.state[param] for param in params]
        for param, state in zip(params, states):
            if not state:
                state['step'] = param.new_zeros((), dtype=torch.float32)
                state['exp_avg'] = torch.zeros_like(param)
                state['exp_avg_sq'] = torch.zeros_like(param)
        grads: list[Any] = [param.grad for param in params]
        means, squares, steps = (
            [state[key] for state in states]
            for key in ('exp_avg', 'exp_avg_sq', 'step')
        )
        options = {key: group[key] for key in ('lr', 'weight_decay', 'eps', 'fused')}
        options['beta1'], options['beta2'] = group['betas']
        options['amsgrad'] = options['maximize'] = False
        adamw(params, grads, means, squares, [], steps, **options)

    def _step_matrices(self, group: dict[str, Any]) -> None:
        params, state = group['params'], self.state[group['params'][0]]
        grad = torch.stack(
            [torch.zeros_like(p) if p.grad is None else p.grad for p in params]
        )
        if not state:
            state['momentum'] = torch.zeros_like(grad)
        if 'waiting' in state:
            grad += state.pop('waiting')
        group['calls'] += 1
        interval = group['interval']
        if group['calls'] % interval:
            state['waiting'] = grad
            return
        decay, lr = _MOMENTUM**interval, _MATRIX_LR * group['lr'] * interval
        momentum = state['momentum'].lerp_(grad, 1 - decay).hardshrink(_LEAST_MOMENTUM)
        state['momentum'] = momentum
        update = _orthogonal(grad.lerp_(momentum, decay))
        rows, columns = params[0].shape
        torch._foreach_mul_(params, 1 - lr * group['weight_decay'])
        torch._foreach_add_(
            params, update.unbind(), alpha=-lr * max(1, rows / columns) ** 0.5
        )


def _cost(group: dict[str, Any]) -> float:
    """Estimates the microseconds that a group's step takes on one core."""
    params = group['params']
    if not group['muon']:
        return 100 + 5 * len(params)
    return 150 + len(params) * params[0].numel() * min(params[0].shape) / 10_000


def _deal(groups: Sequence[dict[str, Any]], loads: Sequence[float]) -> list[int]:
    """Assigns each group, the costliest first, to the slot with the least load so far,
    and returns each group's slot. ``loads`` are the slots' loads at the start."""
    loads, places = list(loads), [0] * len(groups)
    for number in sorted(range(len(groups)), key=lambda n: -_cost(groups[n])):
        places[number] = loads.index(min(loads))
        loads[places[number]] += _cost(groups[number])
    return places


def _orthogonal(matrices: Tensor) -> Tensor:
    """Returns the matrices ``[B, M, N]`` with their singular values moved near 1, and
    their singular vectors unchanged."""
    is_tall = matrices.size(1) > matrices.size(2)
    is_large = matrices.numel() * min(matrices.shape[1:]) >= _LEAST_BFLOAT16
    x = matrices
    if (is_large or not x.is_cpu) and fast_bfloat16(x.device):
        x = x.bfloat16()
    for number, (a, b, c) in enumerate(_POLYNOMIALS):
        gram = x.mT.bmm(x) if is_tall else x.bmm(x.mT)
        if number == 0:
            # This bounds the largest singular value more tightly than the norm of x.
            size = torch.linalg.vector_norm(gram, dim=(1, 2), keepdim=True).add_(1e-18)
            x, gram = x * size.rsqrt(), gram.div_(size)
        gram = gram.baddbmm(gram, gram, beta=b, alpha=c)
        x = x.baddbmm(x, gram, beta=a) if is_tall else x.baddbmm(gram, x, beta=a)
    return x.to(matrices.dtype)
