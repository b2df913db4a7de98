"""The dense kernels under the fused attention paths. Rows are ``[N, H, D]``."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

_CHUNK = 1 << 19  # Scores held at a time: they stay in the processor's cache.


def dense_attention(
    query: Tensor, key: Tensor, value: Tensor, bias: Tensor | None = None
) -> Tensor:
    r""":math:`\mathrm{softmax}(Q K^\top / \sqrt{D} + B) V` for each head, in
    memory that is linear in ``N`` and ``M``. ``bias`` is a constant ``[N, M]``."""
    q, k, v = (x.transpose(0, 1) for x in (query, key, value))
    if q.is_cpu and q.dtype == torch.bfloat16:
        out = _RecomputedAttention.apply(q, k, v, bias)
    else:
        out = F.scaled_dot_product_attention(q[None], k[None], v[None], bias)[0]
    return out.transpose(0, 1)


class _RecomputedAttention(torch.autograd.Function):
    """Plain matrix products, which in bf16 on a CPU are twice as fast as torch's
    fused kernel. The weights are computed again in the backward pass."""

    @staticmethod
    def forward(
        ctx: Any, q: Tensor, k: Tensor, v: Tensor, bias: Tensor | None
    ) -> Tensor:
        ctx.save_for_backward(q, k, v, bias)
        k, v = (k * q.size(2) ** -0.5).contiguous(), v.contiguous()
        parts = [_weights(q, k, bias, rows) @ v for rows in _chunks(q, k)]
        return parts[0] if len(parts) == 1 else torch.cat(parts, dim=1)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        q, k, v, bias = ctx.saved_tensors
        scale = q.size(2) ** -0.5
        q, k, v, grad = (x.contiguous() for x in (q, k * scale, v, grad))
        grad_q = torch.empty_like(q)
        grad_k, grad_v = (torch.zeros_like(x, dtype=torch.float32) for x in (k, v))
        for rows in _chunks(q, k):
            weight = _weights(q, k, bias, rows)
            grad_v += weight.mT @ grad[:, rows]
            grad_score = torch.ops.aten._softmax_backward_data(
                grad[:, rows] @ v.mT, weight, -1, weight.dtype
            )
            grad_q[:, rows] = grad_score @ k
            grad_k.add_(grad_score.mT @ q[:, rows], alpha=scale)
        return grad_q, grad_k.to(k.dtype), grad_v.to(v.dtype), None


def _chunks(q: Tensor, k: Tensor) -> list[slice]:
    step = max(_CHUNK // max(k.size(0) * k.size(1), 1), 256)
    return [slice(start, start + step) for start in range(0, max(q.size(1), 1), step)]


def _weights(q: Tensor, k: Tensor, bias: Tensor | None, rows: slice) -> Tensor:
    score = q[:, rows] @ k.mT
    if bias is not None:
        score += bias[rows]
    return score.softmax(-1)


def supports_varlen(query: Tensor) -> bool:
    """Whether FlashAttention, which :func:`varlen_attention` needs, takes this."""
    return (
        query.is_cuda
        and query.dtype in (torch.float16, torch.bfloat16)
        and query.size(2) % 8 == 0
        and query.size(2) <= 256
        and torch.backends.cuda.is_flash_attention_available()
        and torch.cuda.get_device_capability(query.device) >= (8, 0)
    )


def varlen_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    query_sizes: Tensor,
    key_sizes: Tensor,
    max_queries: int,
    max_keys: int,
) -> Any:
    """Attention within all segments in one CUDA kernel."""
    from torch.nn.attention.varlen import varlen_attn

    query_ptr, key_ptr = (
        F.pad(sizes.cumsum(0), (1, 0)).int() for sizes in (query_sizes, key_sizes)
    )
    return varlen_attn(query, key, value, query_ptr, key_ptr, max_queries, max_keys)
