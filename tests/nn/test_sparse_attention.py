from functools import partial

import pytest
import torch
from checks import assert_backends_agree
from torch.autograd import gradcheck, gradgradcheck
from torch_geometric.explain.algorithm.utils import set_masks

from torch_geometric_mesh.nn import SegmentPattern, SparseAttention
from torch_geometric_mesh.nn.functional import (
    Tile,
    _stock_attention,
    tiled_attention,
    varlen_attention,
)


def test_equals_torchs_masked_cross_attention(device):
    layer = SparseAttention(8, heads=2).to(device)
    source, target = torch.randn(7, 8, device=device), torch.randn(5, 8, device=device)
    seen = torch.rand(5, 7, device=device) < 0.5
    seen[:, 0] = True
    twin = torch.nn.MultiheadAttention(8, 2, device=device)
    twin.in_proj_weight.data = torch.cat(
        [layer.query.weight, layer.key.weight, layer.value.weight]
    )
    twin.out_proj = layer.out
    expected = twin(target, source, source, attn_mask=~seen)[0]
    torch.testing.assert_close(
        layer((source, target), seen.nonzero().T.flip(0)), expected
    )


def test_a_query_without_edges_is_finite():
    out = SparseAttention(4)(torch.randn(3, 4), torch.tensor([[0], [1]]))
    assert out[1].any() and not out[[0, 2]].any()


@pytest.mark.parametrize('depth', [3, 16])
def test_fused_edges_equal_scatter(device, depth):
    # In any order, with repeats and loops; the last nodes have no edge.
    edge_index = torch.randint(25, (2, 200), device=device)
    x = 5 * torch.randn(30, 2 * depth, device=device).double()
    for edges in (edge_index, edge_index[:, :0]):
        assert_backends_agree(lambda b: SparseAttention(2 * depth, 2, b), x, edges)


def test_fused_edges_between_two_sets_keep_no_messages():
    layer, edge_index = SparseAttention(16, 2), torch.randint(5, (2, 1000))
    edge_index[0] += 3
    pair, sizes = (torch.randn(8, 16), torch.randn(5, 16)), []
    with torch.autograd.graph.saved_tensors_hooks(
        lambda x: sizes.append(x.numel()), id
    ):
        layer(pair, edge_index)
    assert max(sizes) == 2000
    results = []
    for layer.backend in ('auto', 'scatter'):
        out = layer(pair, edge_index)
        results.append([out, *torch.autograd.grad(out.sin().sum(), layer.parameters())])
    torch.testing.assert_close(*results, atol=1e-4, rtol=1e-4)
    layer.backend = 'auto'
    with pytest.raises(IndexError):
        layer(pair, edge_index.flip(0))


def test_edges_have_second_forward_and_batched_derivatives():
    layer, edge_index = SparseAttention(4, 2).double(), torch.randint(4, (2, 9))
    x = torch.randn(4, 4).double().requires_grad_()
    forward = partial(layer, edge_index=edge_index)
    assert gradcheck(forward, x, check_forward_ad=True, check_batched_grad=True)
    assert gradgradcheck(forward, x)
    torch.testing.assert_close(torch.func.vmap(forward)(x[None])[0], forward(x))


def test_hooks_explainers_and_subclasses_get_their_messages():
    class Silent(SparseAttention):
        def message(self, value_j):
            return 0 * value_j

    x, edge_index = torch.randn(3, 4), torch.tensor([[0, 1], [1, 2]])
    hooked, masked = SparseAttention(4), SparseAttention(4)
    assert hooked(x, edge_index).any()
    hooked.register_message_forward_hook(lambda *call: 0 * call[-1])
    set_masks(masked, torch.zeros(2), edge_index, apply_sigmoid=False)
    for layer in (hooked, masked, Silent(4)):
        assert not layer(x, edge_index).any()


def test_segment_edges():
    pattern = SegmentPattern(torch.tensor([2, 0, 1]), torch.tensor([1, 1, 2]))
    assert pattern.edge_index.tolist() == [[0, 0, 2, 3], [0, 1, 2, 2]]


def test_fused_segments_equal_scatter(device):
    pattern = SegmentPattern(torch.tensor([5, 1, 0, 40], device=device))
    x = torch.randn(46, 8, device=device).double()
    assert_backends_agree(lambda backend: SparseAttention(8, 2, backend), x, pattern)


@pytest.mark.parametrize('dtype', [torch.bfloat16, torch.float16])
def test_half_precision_kernels_follow_float64(device, dtype):
    # Segments below and above the sizes at which the kernels change and chunk.
    pattern = SegmentPattern(torch.tensor([3, 300, 900], device=device))
    *inputs, grad = torch.randn(4, 1203, 2, 64, device=device).to(dtype)
    results = []
    for precision in (dtype, torch.float64):
        qkv = [x.to(precision).requires_grad_() for x in inputs]
        out = pattern.attend(*qkv)
        results.append([out, *torch.autograd.grad(out, qkv, grad.to(precision))])
    for found, expected in zip(*results):
        assert found.dtype == dtype
        assert (found - expected).norm() < 0.02 * expected.norm()


def test_the_path_for_other_devices_equals_the_cpus():
    hidden = 1 - torch.eye(4, 3, dtype=torch.uint8)
    hidden[:, 1] = 0
    tiles = [
        Tile(slice(0, 2), slice(1, 5)),
        Tile(slice(2, 6), torch.tensor([0, 2, 4]), hidden),
    ]
    qkv = torch.randn(6, 2, 8), torch.randn(5, 2, 8), torch.randn(5, 2, 8)
    torch.testing.assert_close(
        _stock_attention(*qkv, tiles), tiled_attention(*qkv, tiles)
    )


def test_the_variable_length_call_fits_torchs_operator():
    query, key = (torch.empty(n, 2, 16, device='meta').bfloat16() for n in (9, 4))
    sizes = torch.tensor([4, 5]), torch.tensor([1, 3])
    out = varlen_attention(query, key, key, *(s.to('meta') for s in sizes), 5, 3)
    assert out.shape == query.shape


def test_bad_use_is_named():
    with pytest.raises(ValueError, match='must divide'):
        SparseAttention(8, heads=3)
    with pytest.raises(ValueError, match='backend'):
        SparseAttention(8, backend='padded')
    with pytest.raises(ValueError, match='pattern is for'):
        SparseAttention(8)(torch.randn(5, 8), SegmentPattern(torch.tensor([4])))
