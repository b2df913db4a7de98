import torch
from torch.autograd import forward_ad
from torch_geometric.nn import MessagePassing

BACKENDS = ('auto', 'scatter')
_CALL_HOOKS = ('forward', 'forward_pre', 'backward', 'backward_pre')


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


def has_hooks(module: torch.nn.Module) -> bool:
    """Whether a hook or an explainer watches the module's calls or its messages."""
    return (
        torch.nn.modules.module._has_any_global_hook()
        or any(getattr(module, f'_{name}_hooks') for name in _CALL_HOOKS)
        or (isinstance(module, MessagePassing) and watches_messages(module))
    )


def watches_messages(layer: MessagePassing) -> bool:
    return bool(layer.explain) or any(
        getattr(layer, f'_{step}_forward{when}_hooks')
        for step in ('propagate', 'message', 'aggregate')
        for when in ('', '_pre')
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
