"""Helpers that the layers share, and the checks that decide whether a fused path
runs."""

from typing import Any

import torch
from torch import Tensor
from torch.autograd import forward_ad
from torch_geometric.nn import MessagePassing
from torch_geometric.nn.aggr import SumAggregation

BACKENDS = ('auto', 'scatter')
_MESSAGE_STEPS = ('propagate', 'message', 'aggregate', 'update')
_MESSAGE_HOOKS = [
    f'_{step}_forward{when}_hooks'
    for step in ('propagate', 'message', 'aggregate')
    for when in ('', '_pre')
]


def check_backend(backend: str) -> str:
    if backend not in BACKENDS:
        raise ValueError(f"'backend' must be one of {BACKENDS}, got {backend!r}")
    return backend


def is_eager(x: object) -> bool:
    """Whether ``x`` is an ordinary tensor that nothing traces or transforms, so that a
    compiled loop may read its memory."""
    return (
        not (torch.compiler.is_compiling() or torch.jit.is_tracing())
        and type(x) is torch.Tensor
        and x.layout == torch.strided
        and forward_ad._current_level < 0
        and not torch._C._are_functorch_transforms_active()
        and not torch._C._functorch.is_legacy_batchedtensor(x)
    )


def is_plain(x: Tensor) -> bool:
    """Whether ``x`` is an eager CPU tensor of float32 or float64, outside autocast."""
    is_exact = x.dtype in (torch.float32, torch.float64)
    return (
        is_eager(x) and x.is_cpu and is_exact and not torch.is_autocast_enabled('cpu')
    )


def has_stock_parts(block: torch.nn.Module, classes: list[type]) -> bool:
    """Whether the modules inside ``block`` have exactly these classes, depth first,
    and no hook or explainer watches any of them. Only then may a fused operator read
    their weights instead of calling them."""
    parts = _parts(block)
    return (
        list(map(type, parts)) == classes
        and not torch.nn.modules.module._has_any_global_hook()
        and not any(map(is_watched, parts))
    )


def _parts(module: torch.nn.Module) -> list[Any]:
    # This runs at every call of a block, and ``module.modules()`` is slower.
    out = []
    for child in module._modules.values():
        if child is not None:
            out += [child, *_parts(child)]
    return out


def is_watched(module: torch.nn.Module) -> bool:
    """Whether a hook or an explainer watches the module's calls or its messages."""
    return bool(
        module._forward_hooks
        or module._forward_pre_hooks
        or module._backward_hooks
        or module._backward_pre_hooks
        or (isinstance(module, MessagePassing) and _watches_messages(module))
    )


def _watches_messages(layer: MessagePassing) -> bool:
    return bool(layer.explain) or any(getattr(layer, name) for name in _MESSAGE_HOOKS)


class FusedMessagePassing(MessagePassing):
    """A layer that sums its messages, and has a compiled loop that need not store
    them."""

    backend: str

    def propagate(self, *args: Any, **kwargs: Any) -> Any:
        # PyG generates this method for each class that lacks its own. That is slow,
        # and leaves a file in the temporary folder.
        return super().propagate(*args, **kwargs)

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        cls.propagate = cls.propagate  # type: ignore[method-assign]

    def _may_skip_messages(self, stock: type) -> bool:
        """Whether the compiled loop of the class ``stock`` computes what ``propagate``
        would: no subclass, hook or explainer changes or watches the messages."""
        return (
            self.backend == 'auto'
            and self.flow == 'source_to_target'
            and type(self.aggr_module) is SumAggregation
            and all(getattr(type(self), s) is getattr(stock, s) for s in _MESSAGE_STEPS)
            and not _watches_messages(self)
        )


def glorot(module: torch.nn.Module) -> None:
    """Resets the linear layers (Glorot, zero bias) and norms inside ``module``."""
    for layer in module.modules():
        if isinstance(layer, torch.nn.Linear):
            torch.nn.init.xavier_uniform_(layer.weight)
            if layer.bias is not None:
                torch.nn.init.zeros_(layer.bias)
        elif isinstance(layer, torch.nn.LayerNorm):
            layer.reset_parameters()


def mlp(in_channels: int, hidden: int, out_channels: int) -> torch.nn.Sequential:
    """Two linear layers with a ReLU between them."""
    return torch.nn.Sequential(
        torch.nn.Linear(in_channels, hidden),
        torch.nn.ReLU(inplace=True),
        torch.nn.Linear(hidden, out_channels),
    )
