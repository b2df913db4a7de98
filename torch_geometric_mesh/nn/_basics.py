import torch

BACKENDS = ('auto', 'scatter')


def check_backend(backend: str) -> str:
    if backend not in BACKENDS:
        raise ValueError(f"'backend' must be one of {BACKENDS}, got {backend!r}")
    return backend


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
