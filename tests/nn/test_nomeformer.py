import pytest
import torch
import torch.nn.functional as F
import torch_geometric.transforms as T
from meshes import georeferenced, grid, moved, sphere
from torch_geometric.data import Batch

import torch_geometric_mesh.transforms as MT
from torch_geometric_mesh.io import read_mesh, write_mesh
from torch_geometric_mesh.nn import FeatureScaler, NoMeFormer

prepare = T.Compose([MT.KMeansClusters(6), MT.TextureStats(), MT.FaceGeomFeatures()])


def small(variant='LG4'):
    return NoMeFormer(3, variant, channels=16, num_layers=2, feature_channels=16)


def run(model, data):
    return model(data.x, data.cluster, data.batch, data.tex)


def test_defaults_are_the_papers():
    model = NoMeFormer(11)
    attention = model.blocks[0].global_block.attention
    assert (len(model.blocks), attention.channels, attention.heads) == (6, 256, 2)


@pytest.mark.parametrize('variant', NoMeFormer.VARIANTS)
def test_a_variant_sees_what_the_paper_gives_it(variant):
    x, tex = (
        torch.randn(8, 16, requires_grad=True),
        torch.rand(8, 6, requires_grad=True),
    )
    out = small(variant)(x, torch.arange(8) // 4, tex=tex)[0, 0]
    grad = torch.cat(torch.autograd.grad(out, [x, tex], materialize_grads=True), dim=1)
    assert grad[0].count_nonzero() == {'1': 7, '2': 16, '3': 22, '4': 22}[variant[-1]]
    assert grad[1].any()
    assert grad[4:].any() == variant.startswith('LG')


def test_broken_meshes_give_finite_gradients(broken):
    augment = [MT.RandomRotate3D(), MT.RandomMirror(p=1), MT.FaceAdjacency()]
    data, model = T.Compose([*augment, prepare])(broken), small()
    model.fit_statistics(data.x, data.tex)
    out = run(model, data)
    out.square().sum().backward()
    assert out.shape == (broken.face.size(1), 3) and data.x.isfinite().all()
    assert all(p.grad.isfinite().all() for p in model.parameters())


def test_a_mesh_is_the_same_beside_a_far_larger_one(device):
    model = small().eval().to(device)
    little, large = (
        prepare(grid(5, 5, 0.1)),
        prepare(moved(grid(50, 50, 0.1), scale=100)),
    )
    both = run(model, Batch.from_data_list([large, little]).to(device))
    torch.testing.assert_close(both[5000:], run(model, little.to(device)))


def test_map_coordinates_change_nothing(tmp_path):
    model, data, results = small().eval(), moved(grid(20, 20, 0.2), scale=0.1), []
    for offset in [(0, 0, 0), (513_000, 5_427_000, 250)]:
        source = georeferenced(data, offset)
        write_mesh(source, tmp_path / 'a.obj')
        mesh = prepare(read_mesh(tmp_path / 'a.obj'))
        mesh.y = run(model, mesh).argmax(1)
        write_mesh(mesh, tmp_path / 'b.ply')
        back = read_mesh(tmp_path / 'b.ply')
        assert torch.equal(back.coordinates(), source.file_pos)
        results.append((mesh.x, back.y))
    torch.testing.assert_close(*results)


@pytest.mark.parametrize('bf16', [False, True])
def test_it_overfits_one_mesh(device, bf16):
    data, model = prepare(sphere(2)).to(device), small('LG2').to(device)
    y = data.centroids().abs().argmax(1)
    model.fit_statistics(data.x)
    optimizer = torch.optim.Adam(model.parameters(), 3e-3)
    for _ in range(200):
        with torch.autocast(device, torch.bfloat16, bf16):
            out = run(model, data)
        optimizer.zero_grad()
        F.cross_entropy(out.float(), y).backward()
        optimizer.step()
    assert (out.argmax(1) == y).float().mean() > 0.9


def test_wrong_inputs_are_named():
    cluster = torch.zeros(4).long()
    with pytest.raises(ValueError, match='TextureStats'):
        small('L3')(torch.randn(4, 16), cluster)
    with pytest.raises(ValueError, match=r'\[F, 16\], got \[4, 7\]'):
        small('L2')(torch.randn(4, 7), cluster)


def test_scaler_tames_heavy_tails_and_constant_columns():
    x = torch.stack(
        [(4 * torch.randn(999)).exp(), torch.zeros(999), torch.full((999,), 7)], 1
    )
    scaler = FeatureScaler(3)
    scaler.fit(x)
    out = scaler(x)
    torch.testing.assert_close(out.mean(0), torch.zeros(3), atol=1e-4, rtol=0)
    assert out[:, 0].std() == pytest.approx(1, abs=0.01) and out.abs().max() < 8
