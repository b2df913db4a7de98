"""Properties that hold on seeded random meshes, with all the defects that brings."""

import numpy as np
import pytest
import torch
import torch_geometric.transforms as T
from checks import assert_backends_agree
from scipy.spatial.transform import Rotation
from torch_geometric.data import Batch

import torch_geometric_mesh.transforms as MT
from torch_geometric_mesh import nn
from torch_geometric_mesh.data import MeshData
from torch_geometric_mesh.io import read_mesh, write_mesh

PREPARE = T.Compose(
    [
        MT.KMeansClusters(4),
        MT.FaceGeomFeatures(),
        MT.HeatKernelSignature(),
        MT.GeodesicRadius(12),
        MT.ShapePyramid(12, 4),
    ]
)


@pytest.fixture(params=range(8))
def rng(request):
    return np.random.default_rng(request.param)


def random_mesh(rng):
    """Random triples of random points: non-manifold, unoriented and partly unused."""
    vertices, faces = rng.integers(4, 30), rng.integers(1, 60)
    face = rng.random((vertices, faces)).argsort(0)[:3]
    y = torch.from_numpy(rng.integers(-1, 5, faces))
    return MeshData.from_coordinates(rng.normal(size=(vertices, 3)), face, y=y)


@pytest.mark.parametrize('name', ['a.obj', 'a.off', 'a.ply', 'text.ply'])
def test_write_then_read(rng, name, tmp_path):
    mesh = random_mesh(rng)
    points = mesh.file_pos * 10.0 ** rng.integers(-20, 20) + rng.choice([0, 5.4e6])
    mesh = MeshData.from_coordinates(points, mesh.face, y=mesh.y)
    write_mesh(mesh, tmp_path / name, ascii=name == 'text.ply')
    found = read_mesh(tmp_path / name)
    assert all(found[key].equal(mesh[key]) for key in ('file_pos', 'face', 'y'))


def intrinsic(mesh):
    mesh = MT.HeatKernelSignature()(MT.FaceGeomFeatures(positions=False)(mesh))
    return torch.cat([mesh.x[:, [0, 4, 5, 6]], mesh.hks], 1)


def test_rigid_motion(rng):
    mesh, turn = random_mesh(rng), Rotation.from_rotvec(rng.normal(size=3))
    points = turn.apply(mesh.file_pos.numpy()) + rng.normal(0, 1e6, 3)
    moved = MeshData.from_coordinates(points, mesh.face)
    torch.testing.assert_close(intrinsic(moved), intrinsic(mesh), atol=2e-3, rtol=2e-3)


def test_face_order(rng):
    mesh = MT.KMeansClusters(4)(random_mesh(rng))
    order = torch.from_numpy(rng.permutation(mesh.num_nodes))
    steps = T.Compose([MT.FaceGeomFeatures(), MT.FaceAdjacency()])
    first, second, block = steps(mesh), steps(mesh.subgraph(order)), nn.LGBlock(16)
    torch.testing.assert_close(
        block(second.x, second.cluster), block(first.x, first.cluster)[order]
    )
    pairs = order[second.edge_index].T.tolist()
    assert sorted(pairs) == first.edge_index.T.tolist()


def test_batching(rng):
    meshes = [PREPARE(random_mesh(rng)) for _ in range(3)]
    models = [
        (nn.NoMeFormer(3, 'LG2', 16, 1), lambda d: (d.x, d.cluster, d.batch)),
        (nn.MeshFormer(3, 16), lambda d: (d.pos, d.tokens, d.hks)),
        (nn.SurfaceFormer(3, MT.ShapePyramid.channels), lambda d: (d.pyramid,)),
    ]
    for model, inputs in models:
        alone = torch.cat([model.eval()(*inputs(mesh)) for mesh in meshes])
        together = model(*inputs(Batch.from_data_list(meshes)))
        torch.testing.assert_close(together, alone, atol=1e-4, rtol=1e-4)


def test_scatter_against_fused(rng):
    batch = Batch.from_data_list([PREPARE(random_mesh(rng)) for _ in range(2)])
    faces, _, regions = batch.pyramid
    cases = [
        (nn.LGBlock, batch.num_nodes, batch.cluster, batch.batch),
        (nn.HDBlock, len(batch.token_group), batch.tokens),
        (nn.SurfaceConv, len(faces.x), faces.edge_index, faces.edge_attr.double()),
        (nn.PairAttention, len(regions.x), regions.edge_index, regions.edge_attr),
    ]
    for layer, rows, *inputs in cases:
        x = torch.randn(rows, 8, dtype=torch.float64)
        assert_backends_agree(lambda b, f=layer: f(8, backend=b), x, *inputs)
