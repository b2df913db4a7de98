import torch
from meshes import grid
from sklearn.cluster import KMeans
from torch_geometric.utils import scatter

from torch_geometric_mesh.geometry import kmeans


def test_finds_separate_blobs():
    truth = torch.randint(6, (600,))
    pos = torch.cat([torch.eye(3), -torch.eye(3)])[truth] * 50 + torch.randn(600, 3)
    assert len(torch.stack([truth, kmeans(pos, 6)]).unique(dim=1).T) == 6


def test_inertia_is_within_three_percent_of_scikit_learn():
    pos = grid(120, 80, noise=0.4).pos.double()
    label = kmeans(pos, 60)
    inertia = (pos - scatter(pos, label, reduce='mean')[label]).square().sum()
    assert label.max() == 59
    assert inertia < 1.03 * KMeans(60, random_state=0).fit(pos).inertia_


def test_coincident_points_share_a_cluster():
    pos = torch.eye(3).repeat(10, 1)
    label = kmeans(pos, 20)
    assert sorted(label[:3].tolist()) == [0, 1, 2]
    assert torch.equal(label, label[:3].repeat(10))
