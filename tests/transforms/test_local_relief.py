import pytest
import torch
from meshes import grid, pear

import torch_geometric_mesh.transforms as MT
from torch_geometric_mesh.data import as_mesh
from torch_geometric_mesh.geometry import face_areas_normals


def test_it_matches_a_dense_twin():
    mesh = MT.RandomWarp(0.1)(pear())
    pos, face = mesh.pos.double(), mesh.face
    (area, n), center = face_areas_normals(pos, face), pos[face].mean(0)
    corners = torch.zeros(len(area), len(pos)).double().scatter_(1, face.T, 1)
    step = corners @ corners.T * area.sqrt()
    step /= step.sum(1, keepdim=True)
    expected = []
    for mean in (step, step.matrix_power(4)):
        u, m = mean @ center - center, mean @ n
        r, size = (mean * torch.cdist(center, center) ** 2).sum(1).sqrt(), m.norm(dim=1)
        expected += [(u * m).sum(1) / size / r, (u * n).sum(1) / r]
        expected += [(1 - (n * m).sum(1) / size).sqrt(), (1 - size).sqrt()]
    transform = MT.LocalRelief([1, 4])
    x = transform(mesh).x
    assert x.shape == (mesh.num_nodes, transform.channels)
    assert torch.allclose(x[:, :8], torch.stack(expected, 1).float(), atol=2e-3)


def test_a_groove_is_positive_and_a_plane_is_zero():
    mesh = as_mesh(grid(20, 6))
    mesh.pos[:, 2] = (mesh.pos[:, 0] - 10).abs()
    x, away = MT.LocalRelief([2])(mesh).x, (mesh.centroids()[:, 0] - 10).abs()
    assert x[away < 1, 1:4].min() > 0.05 and x[away > 3, :4].abs().max() < 1e-3


def test_it_depends_on_neither_pose_nor_unit_and_keeps_other_columns():
    mesh = MT.RandomWarp(0.1)(pear())
    other = MT.RandomRotate3D(180)(mesh)
    other.pos, other.x = 30 * other.pos + 5, torch.ones(mesh.num_nodes, 2)
    x, moved = MT.LocalRelief()(mesh).x, MT.LocalRelief()(other).x
    assert moved[:, :2].eq(1).all()
    assert torch.allclose(moved[:, 2:14], x[:, :12], atol=2e-3)


@pytest.mark.parametrize('steps', [[0], [3, 1]])
def test_bad_steps(steps):
    with pytest.raises(ValueError, match="'steps' must be"):
        MT.LocalRelief(steps)


def test_broken_meshes(broken):
    assert MT.LocalRelief()(broken).x.isfinite().all()
