"""NoMeFormer with its clusters padded to the longest, on the same weights."""

import torch
import torch.nn.functional as F
from torch_geometric.utils import to_dense_batch


def _attend(layer, query, key, value, mask=None):
    q, k, v = (
        x.unflatten(2, (layer.heads, -1)).transpose(1, 2) for x in (query, key, value)
    )
    mask = None if mask is None else mask[:, None, None]
    return F.scaled_dot_product_attention(q, k, v, mask).transpose(1, 2).flatten(2)


def _finish(block, x, attended):
    x = block.norm1(x + block.attention.out(attended))
    return block.norm2(x + block.mlp(x))


def _global(block, x, tokens):
    layer = block.attention
    parts = layer.query(x), layer.key(tokens), layer.value(tokens)
    return _finish(block, x, _attend(layer, *(part[None] for part in parts))[0])


def _dense(model, x, cluster):
    cluster, order = cluster.sort(stable=True)
    h, mask = to_dense_batch(model.embed(x[order]), cluster)
    return F.pad(h, (0, 0, 1, 0)), F.pad(mask, (1, 0), value=True), order.argsort()


def padded(model, x, cluster):
    """The usual way: one [clusters, longest, channels] tensor, and a key mask."""
    h, mask, undo = _dense(model, x, cluster)
    for block in model.blocks:
        token = block.token.to(h.dtype).expand(len(h), 1, -1)
        h = torch.cat([token, h[:, 1:]], dim=1)
        layer = block.local_block.attention
        attended = _attend(layer, layer.query(h), layer.key(h), layer.value(h), mask)
        h = _finish(block.local_block, h, attended)
        h = _global(block.global_block, h.flatten(0, 1), h[:, 0]).view_as(h)
    return model.head(h[:, 1:][mask[:, 1:]])[undo]


def padded_attention(model, x, cluster):
    """A leaner way: only the local attention is padded, not the linear layers."""
    dense, mask, undo = _dense(model, x, cluster)
    slots = mask.flatten().nonzero().view(-1)
    is_token = slots % mask.size(1) == 0
    tokens = is_token.nonzero().view(-1)
    h = dense.flatten(0, 1)[slots]

    def pad(rows):
        out = rows.new_zeros(mask.numel(), rows.size(1)).index_copy_(0, slots, rows)
        return out.unflatten(0, mask.shape)

    for block in model.blocks:
        h = h.index_copy(0, tokens, block.token.to(h.dtype).expand(len(tokens), -1))
        layer = block.local_block.attention
        parts = (pad(linear(h)) for linear in (layer.query, layer.key, layer.value))
        attended = _attend(layer, *parts, mask).flatten(0, 1).index_select(0, slots)
        h = _finish(block.local_block, h, attended)
        h = _global(block.global_block, h, h[tokens])
    return model.head(h[~is_token])[undo]
