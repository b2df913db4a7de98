import torch
from meshes import grid, soup, sphere

import torch_geometric_mesh.transforms as MT
from torch_geometric_mesh.data import Channels, as_mesh
from torch_geometric_mesh.geometry.rasterize import sample_lattice


def test_values_are_carried_to_the_stand_in_and_labels_back():
    mesh = as_mesh(soup(sphere(4)))
    mesh.x = mesh.centroids()
    mesh.y = (mesh.x[:, 2] > 0).long().where(mesh.x[:, 0] < 0.8, -1)
    mesh.channels = Channels({'height': mesh.x[:, 2]}, {'place': mesh.pos})
    out = MT.Simplify(500)(MT.Simplify(2000)(mesh))
    assert out.validate() and out.num_nodes == 500 and mesh.num_nodes == 5120
    assert (out.y[out.source_node] == mesh.y).float().mean() > 0.96
    assert (out.x - out.centroids()).norm(dim=1).mean() < 0.04  # A side is 0.24.
    assert torch.allclose(out.channel('height'), out.x[:, 2:])
    assert torch.allclose(out.channel('place'), out.centroids())


def test_a_mesh_within_the_budget_stays_as_it_is():
    data = sphere(2)
    out = MT.Simplify(320)(data)
    assert out.face.equal(data.face) and out.source_node.equal(torch.arange(320))


def test_texels_show_the_same_picture():
    def picture(mesh):
        places = torch.einsum(
            'sk,kfc->fsc',
            torch.tensor(sample_lattice(4) / 12).float(),
            mesh.pos[mesh.face],
        )
        return (places * 10).round()

    mesh = as_mesh(grid(24, 24))
    mesh.texels = picture(mesh).byte()
    out = MT.Simplify(100, evenness=1.0)(mesh)
    assert (out.texels - picture(out)).abs().mean() < 1.5


def test_random_shares():
    sizes = [MT.RandomSimplify(0.25, p=0.7)(sphere(2)).num_nodes for _ in range(30)]
    assert 79 <= min(sizes) < 120 and 4 <= sizes.count(320) <= 16
