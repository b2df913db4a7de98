import pytest
import torch
from meshes import cube, grid, plain
from torch_geometric.data import Batch

import torch_geometric_mesh.transforms as MT


@pytest.mark.parametrize('faces', [1, 5, 50_000])
def test_one_setting_serves_every_size(faces):
    data = grid(250, 100, noise=0.1)
    data.face = data.face[:, :faces]
    sizes = MT.KMeansClusters(300)(data).cluster.bincount()
    assert sizes.sum() == faces and sizes.min() > 0
    assert len(sizes) == 300 if faces > 300 else len(sizes) <= faces


def test_a_face_joins_most_of_its_vertices():
    near, far = [[0, 0, 0], [1, 0, 0], [0, 1, 0]], [[50, 0, 0], [51, 0, 0], [50, 1, 0]]
    data = plain(near + far, [[0, 1, 2], [3, 4, 5], [3, 0, 1], [0, 3, 4]])
    a, b, c, d = MT.KMeansClusters(2)(data).cluster.tolist()
    assert a == c != b == d


def test_faces_per_cluster():
    assert MT.KMeansClusters(faces_per_cluster=100)(grid(40, 40)).num_clusters == 32


def test_only_its_own_seed_counts():
    data = grid(30, 30, noise=0.2)
    first = MT.KMeansClusters(200)(data).cluster
    torch.manual_seed(1)
    assert torch.equal(MT.KMeansClusters(200)(data).cluster, first)
    assert not torch.equal(MT.KMeansClusters(200, seed=1)(data).cluster, first)


def test_bad_use_is_named():
    with pytest.raises(ValueError, match='not both'):
        MT.KMeansClusters(3, faces_per_cluster=3)
    with pytest.raises(ValueError, match='positive'):
        MT.KMeansClusters(0)
    with pytest.raises(ValueError, match='before batching'):
        MT.KMeansClusters()(Batch.from_data_list([cube(), cube()]))
