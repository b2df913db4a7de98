"""The kernels of the fused attention paths. Queries, keys and values have the shape
``[N, H, D]``: nodes, heads, and channels of a head."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.autograd.function import once_differentiable

_CHUNK = 1 << 19  # Scores held at a time: they stay in the processor's cache.
_WORTH_COMPILING = 1 << 23  # From this many multiplications, a product runs in bf16.

_aten = torch.ops.aten


class Tile(NamedTuple):
    """A run of consecutive queries, and the keys that they attend to. ``hidden`` is an
    optional uint8 mask ``[queries, keys]`` that is 1 for the pairs to leave out."""

    queries: slice
    keys: slice | Tensor
    hidden: Tensor | None = None


@torch.compiler.disable
def tiled_attention(
    query: Tensor, key: Tensor, value: Tensor, tiles: Sequence[Tile]
) -> Tensor:
    r""":math:`\mathrm{softmax}(Q K^\top / \sqrt{D}) V` within each tile.

    The tiles must cover the queries in order, and give each query a key. Memory is
    linear in the numbers of queries and keys.
    """
    if query.is_cpu:
        with torch.autocast('cpu', enabled=False):
            return _TiledAttention.apply(query, key, value, tiles)
    return _stock_attention(query, key, value, tiles)


def _stock_attention(
    query: Tensor, key: Tensor, value: Tensor, tiles: Sequence[Tile]
) -> Tensor:
    parts = []
    for rows, keys, hidden in tiles:
        q, k, v = map(_heads_first, (query[rows], key[keys], value[keys]))
        seen = None if hidden is None else hidden == 0
        parts.append(F.scaled_dot_product_attention(q, k, v, seen)[0])
    return torch.cat([part.transpose(0, 1) for part in parts])


def _heads_first(rows: Tensor) -> Tensor:
    return rows.transpose(0, 1)[None]


def _cut(
    tiles: Sequence[Tile], query: Tensor, key: Tensor, value: Tensor
) -> Iterator[tuple[Tensor, Tensor, Tensor, Any]]:
    """Yields each tile's queries, keys and values (``[1, H, n, D]``) and its additive
    mask, in the type that is fastest on a CPU. The next tile overwrites their
    memory."""
    # All tiles share these buffers, which then stay in the cache.
    most = max((len(t.keys) for t in tiles if isinstance(t.keys, Tensor)), default=0)
    gathered = key.new_empty(2, most, *key.shape[1:])
    most = max((t.hidden.numel() for t in tiles if t.hidden is not None), default=0)
    wide = torch.promote_types(query.dtype, torch.float32)
    biases = query.new_empty(most, dtype=wide)
    for rows, keys, hidden in tiles:
        q = query[rows]
        if isinstance(keys, slice):
            k, v = key[keys], value[keys]
        else:
            k = torch.index_select(key, 0, keys, out=gathered[0, : len(keys)])
            v = torch.index_select(value, 0, keys, out=gathered[1, : len(keys)])
        # A CPU compiles bf16 products for each new shape, which takes longer than a
        # small or narrow one does in float32.
        pays = q.size(2) >= 64 and q.numel() * len(k) >= _WORTH_COMPILING
        dtype = q.dtype if q.dtype == torch.bfloat16 and pays else wide
        q, k, v = (_heads_first(x.to(dtype)) for x in (q, k, v))
        bias = None
        if hidden is not None:
            bias = biases[: hidden.numel()].view_as(hidden).copy_(hidden).mul_(-1e30)
        yield q, k, v, bias


class _TiledAttention(torch.autograd.Function):
    """Attention over all tiles as one autograd operator, which saves no copy of a tile.

    Tiles in bf16 use plain matrix products, which are twice as fast in that type as
    torch's fused attention kernel. Other tiles use the fused kernel.
    """

    @staticmethod
    def forward(
        ctx: Any, query: Tensor, key: Tensor, value: Tensor, tiles: Sequence[Tile]
    ) -> Tensor:
        out = torch.empty_like(query)
        ctx.tiles, ctx.log_sums = tiles, []
        for tile, (q, k, v, bias) in zip(tiles, _cut(tiles, query, key, value)):
            target, log_sum = _heads_first(out[tile.queries]), None
            if q.dtype == torch.bfloat16:
                v = v.contiguous()
                for rows, weight in _weights(q, _scaled(k), bias):
                    target[:, :, rows] = weight @ v
            else:
                target[:], log_sum = _aten._scaled_dot_product_flash_attention_for_cpu(
                    q, k, v, attn_mask=bias
                )
            ctx.log_sums.append(log_sum)
        ctx.save_for_backward(query, key, value, out)
        return out

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad_out: Tensor) -> tuple[Tensor | None, ...]:
        query, key, value, out = ctx.saved_tensors
        grad_out = grad_out.contiguous()
        grad_query = torch.empty_like(query)
        shared = any(isinstance(tile.keys, Tensor) for tile in ctx.tiles)
        total = torch.promote_types(key.dtype, torch.float32) if shared else key.dtype
        grad_key, grad_value = (torch.zeros_like(x, dtype=total) for x in (key, value))
        cuts = _cut(ctx.tiles, query, key, value)
        for tile, log_sum, (q, k, v, bias) in zip(ctx.tiles, ctx.log_sums, cuts):
            grad = _heads_first(grad_out[tile.queries].to(q.dtype))
            if log_sum is None:
                parts = _product_gradients(grad, q, k, v, bias)
            else:
                result = _heads_first(out[tile.queries].to(q.dtype))
                parts = _aten._scaled_dot_product_flash_attention_for_cpu_backward(
                    grad, q, k, v, result, log_sum, 0.0, False, attn_mask=bias
                )
            grad_query[tile.queries], *rest = (x[0].transpose(0, 1) for x in parts)
            for whole, part in zip((grad_key, grad_value), rest):
                if isinstance(tile.keys, slice):
                    whole[tile.keys].add_(part)
                else:
                    whole.flatten(1).index_add_(0, tile.keys, part.flatten(1).to(total))
        return grad_query, grad_key.to(key.dtype), grad_value.to(value.dtype), None


def _scaled(k: Tensor) -> Tensor:
    return k.contiguous() * k.size(3) ** -0.5


def _weights(
    q: Tensor, k: Tensor, bias: Tensor | None
) -> Iterator[tuple[slice, Tensor]]:
    step = max(_CHUNK // (k.size(1) * k.size(2)), 256)
    for start in range(0, q.size(2), step):
        rows = slice(start, start + step)
        score = q[:, :, rows] @ k.mT
        if bias is not None:
            score += bias[rows]
        yield rows, score.softmax(-1)


def _product_gradients(
    grad: Tensor, q: Tensor, k: Tensor, v: Tensor, bias: Tensor | None
) -> tuple[Tensor, Tensor, Tensor]:
    grad, q, k, v = grad.contiguous(), q.contiguous(), _scaled(k), v.contiguous()
    grad_q = torch.empty_like(q)
    grad_k, grad_v = (torch.zeros_like(x, dtype=torch.float32) for x in (k, v))
    for rows, weight in _weights(q, k, bias):
        grad_v += weight.mT @ grad[:, :, rows]
        grad_weight = grad[:, :, rows] @ v.mT
        grad_score = _aten._softmax_backward_data(grad_weight, weight, -1, weight.dtype)
        grad_q[:, :, rows] = grad_score @ k
        grad_k.add_(grad_score.mT @ q[:, :, rows], alpha=q.size(3) ** -0.5)
    return grad_q, grad_k, grad_v


def supports_varlen(query: Tensor) -> bool:
    """Whether FlashAttention, which :func:`varlen_attention` needs, supports the
    device, type and head size of ``query``."""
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
