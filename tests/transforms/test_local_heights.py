import pytest
import torch
from meshes import terraces

import torch_geometric_mesh.transforms as MT
from torch_geometric_mesh.geometry import local_heights


@pytest.mark.parametrize('up', [0, 1, 2])
def test_against_all_pairs(up):
    pos = 10 * torch.rand(300, 3, dtype=torch.float64)
    pos[0] = 1e7  # A stray point must not need a grid that reaches it.
    plane = pos[:, [k for k in range(3) if k != up]]
    expected = []
    for cell in (0.5, 3):
        square = ((plane - plane.amin(0)) / cell).floor()
        near = (square[:, None] - square).abs().amax(2) <= 1
        rise = (pos[:, None, up] - pos[:, up]) * near
        expected += [rise.amax(1), -rise.amin(1)]
    found = local_heights(pos, (0.5, 3), up)
    torch.testing.assert_close(found, torch.stack(expected, 1).float())


def test_it_appends_to_x():
    mesh = terraces()
    mesh.x = torch.ones(mesh.num_nodes)
    x, z = MT.LocalHeights([100])(mesh).x, mesh.centroids()[:, 2]
    torch.testing.assert_close(x, torch.stack([mesh.x, z - z.min(), z.max() - z], 1))
    with pytest.raises(ValueError, match='positive lengths'):
        MT.LocalHeights([0])


def test_broken_meshes(broken):
    assert MT.LocalHeights()(broken).x.min() >= 0
