import torch


def fast_bfloat16(device: torch.device | str = 'cpu') -> bool:
    """Whether ``device`` multiplies bf16 matrices in hardware.

    They are then several times as fast as float32, and far slower otherwise.
    """
    device = torch.device(device)
    if device.type == 'cuda':
        return torch.cuda.is_bf16_supported(including_emulation=False)
    has = torch.cpu.get_capabilities()
    return device.type == 'cpu' and any(map(has.get, ('avx512_bf16', 'amx_bf16')))


def autocast(device: torch.device | str = 'cpu') -> torch.autocast:
    """A context that computes in bf16 where that is fast, else in float32."""
    return torch.autocast(
        torch.device(device).type, torch.bfloat16, fast_bfloat16(device)
    )
