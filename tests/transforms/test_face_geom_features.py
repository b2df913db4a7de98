import math

import pytest
import torch
import torch_geometric.transforms as T
from meshes import CUBE_POS, CUBE_QUADS, cube, grid, plain, sphere, with_unused_vertex
from scipy.sparse.csgraph import connected_components
from torch_geometric.data import Batch
from torch_geometric.utils import to_scipy_sparse_matrix

import torch_geometric_mesh.transforms as MT
from torch_geometric_mesh.io import read_mesh

features = T.Compose([MT.KMeansClusters(4), MT.FaceGeomFeatures()])


def test_two_faces_worked_by_hand():
    data = plain([[0, 0, 0], [6, 0, 0], [0, 6, 0], [0, 0, 6]], [[0, 1, 2], [0, 2, 3]])
    x = MT.FaceGeomFeatures()(MT.KMeansClusters(1)(data)).x
    corners = [-1, -2, -1, 5, -2, -1, -1, 4, -1]
    torch.testing.assert_close(
        x[0], torch.tensor([18, 0, 0, 1, 0, 0, math.pi / 2, *corners])
    )


def test_appends_without_touching_its_input():
    data = MT.FaceGeomFeatures(positions=False)(cube())
    assert data.x.shape == (12, 7)
    more = features(data)
    assert more.x.shape == (12, 23) and torch.equal(more.x[:, 7:14], data.x)
    assert data.x.shape == (12, 7) and 'cluster' not in data
    assert MT.FaceGeomFeatures(cat=False)(more).x.shape == (12, 16)


def test_without_clusters_it_says_so():
    with pytest.warns(UserWarning, match='KMeansClusters'):
        x = MT.FaceGeomFeatures()(cube()).x
    assert (x[:, 7:].abs() == 0.5).all()


@pytest.mark.parametrize('at', [0, 20, 49])
def test_an_unused_vertex_changes_nothing(at):
    data = grid(6, 6, noise=0.2)
    for position in [(50.0, -70.0, 90.0), data.pos[30].tolist()]:
        assert torch.equal(
            features(with_unused_vertex(data, at, position)).x, features(data).x
        )


def test_uv_islands_do_not_cut_a_cube(save):
    text = ''.join(
        'v {} {} {}\n'.format(*CUBE_POS[i]) for quad in CUBE_QUADS for i in quad
    )
    text += ''.join(f'vt {i / 24} {i % 2}\n' for i in range(24))
    text += ''.join(
        'f' + ''.join(f' {4 * q + k}/{4 * q + k}' for k in range(1, 5)) + '\n'
        for q in range(6)
    )
    mesh = MT.FaceAdjacency()(features(read_mesh(save('cube.obj', text))))
    assert connected_components(to_scipy_sparse_matrix(mesh.edge_index))[0] == 1
    torch.testing.assert_close(mesh.x, features(cube()).x)


def test_a_batch_gives_what_its_meshes_give():
    parts = [MT.KMeansClusters(3)(data) for data in (cube(), sphere(1))]
    alone = torch.cat([MT.FaceGeomFeatures()(part).x for part in parts])
    torch.testing.assert_close(
        MT.FaceGeomFeatures()(Batch.from_data_list(parts)).x, alone
    )


@pytest.mark.parametrize(
    'stock',
    [
        T.RandomRotate(90),
        T.RandomScale((2, 3)),
        T.RandomJitter(0.01),
        T.Center(),
        T.NormalizeScale(),
    ],
)
def test_features_follow_stock_transforms(stock):
    mesh = stock(MT.KMeansClusters(4)(sphere(1)))
    assert mesh.validate()
    x = MT.FaceGeomFeatures()(mesh).x
    a, b, c = mesh.pos[mesh.face]
    torch.testing.assert_close(
        x[:, :1] * x[:, 1:4], torch.linalg.cross(b - a, c - a) / 2
    )
