import pytest
import torch
import torch.nn.functional as F
import torch_geometric.transforms as T
from checks import assert_backends_agree
from meshes import grid, join, moved, sphere
from torch_geometric.data import Batch

import torch_geometric_mesh.transforms as MT
from torch_geometric_mesh.nn import HDMSA, HKSSE, HDBlock, MeshFormer

prepare = T.Compose(
    [MT.HeatKernelSignature(), MT.LaplacianEigenvectors(), MT.GeodesicRadius(40)]
)


def run(model, data):
    return model(data.pos, data.tokens, data.hks, data.eigenvectors)


@pytest.fixture(scope='module')
def batch():
    # One mesh is large enough to be tiled, and one has two components.
    meshes = [
        grid(3, 3),
        grid(100, 8, noise=0.1),
        join(sphere(1), moved(sphere(0), 5.0)),
    ]
    return Batch.from_data_list([MT.GeodesicRadius(800)(mesh) for mesh in meshes])


@pytest.mark.parametrize('layer', [HDMSA, HDBlock])
@pytest.mark.parametrize('scale', [0, 2, 3, None])
def test_scatter_equals_fused(batch, device, layer, scale):
    tokens = batch.clone().to(device).tokens
    x = torch.randn(len(tokens.group), 4, device=device).double()
    assert_backends_agree(lambda backend: layer(4, 2, scale, backend), x, tokens)


def test_a_token_sees_its_range_and_no_more(batch):
    x = torch.randn(len(batch.token_group), 8, requires_grad=True)
    layer = HDMSA(8, 2, scale=1)
    out = layer(x, batch.tokens)
    source, target = edge_index = batch.tokens.edge_index(1)
    seen = torch.autograd.grad(out[300].sum(), x)[0].any(1).nonzero().view(-1)
    assert torch.equal(seen, source[target == 300])
    torch.testing.assert_close(layer(x, edge_index), out)


@pytest.mark.parametrize('multi_scale', [False, True])
@pytest.mark.parametrize('encoding', [None, 'eigenvectors', 'hks'])
def test_each_ablation_uses_what_it_names(multi_scale, encoding):
    model = MeshFormer(3, 16, multi_scale=multi_scale, encoding=encoding).eval()
    data = prepare(grid(8, 8, noise=0.2))
    for key in ('hks', 'eigenvectors', 'token_level'):
        changed = data.clone()
        changed[key] = torch.zeros_like(data[key])
        is_used = multi_scale if key == 'token_level' else key == encoding
        assert torch.allclose(run(model, changed), run(model, data)) != is_used


@pytest.mark.parametrize('parallel', [False, True])
def test_place_unit_and_batch_mates_do_not_matter(device, parallel):
    model, data = (
        MeshFormer(3, 16, parallel=parallel).eval().to(device),
        grid(8, 8, noise=0.2),
    )
    both = Batch.from_data_list([prepare(sphere(1)), prepare(moved(data, 500.0, 1000))])
    expected = run(model, prepare(data).to(device))
    torch.testing.assert_close(
        run(model, both.to(device))[80:], expected, atol=1e-3, rtol=0
    )


@pytest.mark.parametrize('encoding', ['hks', 'eigenvectors'])
def test_broken_meshes_give_finite_gradients(broken, encoding):
    model = MeshFormer(3, 16, encoding=encoding)
    out = run(model, prepare(broken))
    out.square().sum().backward()
    assert out.shape == (broken.face.size(1), 3)
    assert all(p.grad.isfinite().all() for p in model.parameters())


@pytest.mark.parametrize('bf16', [False, True])
def test_it_overfits_one_mesh(device, bf16):
    data, model = (
        prepare(grid(20, 5, noise=0.1)).to(device),
        MeshFormer(2, 16).to(device),
    )
    y = ((data.centroids()[:, 0] - 10).abs() > 5).long()
    optimizer = torch.optim.Adam(model.parameters(), 1e-2)
    for _ in range(60):
        with torch.autocast(device, torch.bfloat16, bf16):
            out = run(model, data)
        optimizer.zero_grad()
        F.cross_entropy(out.float(), y).backward()
        optimizer.step()
    assert (out.argmax(1) == y).float().mean() > 0.93


def test_wrong_inputs_are_named():
    data = MT.GeodesicRadius(8, ratios=(0.5, 1))(grid(2, 2))
    with pytest.raises(ValueError, match='HeatKernelSignature'):
        MeshFormer(2)(data.pos, data.tokens)
    with pytest.raises(ValueError, match='no range 2'):
        MeshFormer(2, encoding=None)(data.pos, data.tokens)
    with pytest.raises(ValueError, match=r'\[5, 16\], got \[5, 3\]'):
        HKSSE(8)(torch.randn(5, 8), torch.rand(5, 3))
