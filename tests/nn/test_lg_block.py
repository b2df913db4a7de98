import pytest
import torch
from checks import assert_backends_agree

from torch_geometric_mesh.nn import LGBlock


def stock_layer(block):
    """The same weights in torch's own post-norm encoder layer."""
    layer = torch.nn.TransformerEncoderLayer(8, 2, 16, dropout=0.0)
    parts = block.attention.query, block.attention.key, block.attention.value
    layer.self_attn.in_proj_weight.data = torch.cat([part.weight for part in parts])
    layer.self_attn.out_proj = block.attention.out
    layer.linear1, layer.linear2 = block.mlp[0], block.mlp[2]
    return layer


def test_equals_a_loop_over_clusters():
    block, x, cluster = LGBlock(8, 2), torch.randn(30, 8), torch.randint(4, (30,))
    local, across = stock_layer(block.local_block), stock_layer(block.global_block)
    h, tokens = torch.empty_like(x), torch.empty(4, 8)
    for c in range(4):
        out = local(torch.cat([block.token, x[cluster == c]]))
        tokens[c], h[cluster == c] = out[0], out[1:]
    h = across.norm1(h + across.self_attn(h, tokens, tokens)[0])
    expected = across.norm2(h + across.linear2(across.linear1(h).relu()))
    torch.testing.assert_close(block(x, cluster), expected)


@pytest.mark.parametrize('use_global', [True, False])
def test_scatter_equals_fused(device, use_global):
    x = torch.randn(60, 8, device=device).double()
    cluster = torch.randint(-2, 5, (60,), device=device) * 1000
    batch = torch.randint(3, (60,), device=device)
    assert_backends_agree(
        lambda backend: LGBlock(8, 2, backend, use_global=use_global), x, cluster, batch
    )


def test_the_order_of_faces_and_the_names_of_clusters_do_not_matter():
    block, x, cluster = LGBlock(8, 2), torch.randn(50, 8), torch.randint(5, (50,))
    order = torch.randperm(50)
    torch.testing.assert_close(
        block(x[order], 90 - 7 * cluster[order]), block(x, cluster)[order]
    )


def test_no_mesh_sees_its_batch_mates_even_with_equal_ids():
    block, x = LGBlock(8, 2), torch.randn(20, 8)
    cluster, batch = torch.arange(20) % 2, torch.arange(20) // 10
    x[10:] = torch.nan
    torch.testing.assert_close(
        block(x, cluster, batch)[:10], block(x[:10], cluster[:10])
    )


def test_one_oversized_cluster_pads_nothing():
    def saved_numbers(cluster):
        sizes = []
        with torch.autograd.graph.saved_tensors_hooks(
            lambda x: sizes.append(x.numel()), id
        ):
            LGBlock(16, 2)(torch.randn(2000, 16), cluster)
        return sum(sizes)

    ids = torch.arange(2000)
    assert saved_numbers(ids.clamp(max=49)) == saved_numbers(ids % 50)


def test_no_faces_and_wrong_shapes():
    assert LGBlock(8)(torch.empty(0, 8), torch.empty(0).long()).shape == (0, 8)
    with pytest.raises(ValueError, match=r"'cluster' must have shape \[3\]"):
        LGBlock(8)(torch.empty(3, 8), torch.zeros(2).long())
