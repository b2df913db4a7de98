import numpy as np
import pytest
import scenes
import torch
from meshes import BROKEN, cube, grid, join, moved, plain, soup, sphere
from torch_geometric.data import Data

import torch_geometric_mesh.transforms as MT
from torch_geometric_mesh.data import MeshData
from torch_geometric_mesh.geometry import face_adjacency, face_areas_normals, find_sites


def normals(mesh):
    return face_areas_normals(mesh.pos, mesh.face)[1]


def shuffled(data, share):
    flip = torch.rand(data.face.size(1)) < share
    return Data(pos=data.pos, face=data.face.flip(0).where(flip, data.face))


def cap():
    ball = sphere()
    return Data(pos=ball.pos, face=ball.face[:, ball.pos[ball.face[0], 0] < -0.5])


def converted(mesh):
    return plain(mesh.vertices, mesh.faces)


def with_tower(ground):
    """The walls meet the ground in edges that three faces share."""
    tower = scenes.box((2, 2, 0), (3, 3, 2), [(0, 0, -1)])
    return join(ground, converted(tower))


WELL_STORED = {
    'shapes': ('shape', lambda: join(cube(), moved(sphere(1), 2.0))),
    'one-sided scan': ('shape', cap),
    'bowl of land': ('scene', lambda: converted(scenes.hillside())),
    'city model': ('scene', lambda: with_tower(grid(6, 6))),
    'room': ('scene', lambda: converted(scenes.room())),
    'room without ceiling': ('scene', lambda: converted(scenes.room(ceiling=False))),
    'building': ('scene', cube),
}


@pytest.mark.parametrize('share', [0, 0.5, 1])
@pytest.mark.parametrize('name', WELL_STORED)
def test_any_windings_become_the_well_stored_ones(name, share):
    kind, make = WELL_STORED[name]
    data = make()
    out = MT.RepairSurface(kind)(shuffled(data, share))
    assert out.source_node.tolist() == list(range(data.face.size(1)))
    torch.testing.assert_close(normals(out), normals(data))


@pytest.mark.parametrize('kind', ['shape', 'scene'])
def test_a_plane_and_a_moebius_strip_ignore_their_windings(kind):
    strip = grid(20, 2)
    turn, across = strip.pos[:, 0] % 20 * np.pi / 10, strip.pos[:, 1] - 1
    across = across.where(strip.pos[:, 0] < 20, -across)
    radius = 3 + across * (turn / 2).cos()
    height = across * (turn / 2).sin() + 0.0
    strip.pos = torch.stack([radius * turn.cos(), radius * turn.sin(), height], 1)
    wall = grid(3, 3)
    wall.pos = wall.pos.roll(1, 1)
    for data in (strip, wall):
        a, b = (MT.RepairSurface(kind)(shuffled(data, share)) for share in (0.5, 1))
        torch.testing.assert_close(normals(a), normals(b))


@pytest.mark.parametrize('unit', [1e-3, 1e3])
@pytest.mark.parametrize('gap', [1e-6, 1e-3])
def test_a_soup_with_gaps_gets_its_neighbours_back(unit, gap):
    data = grid(30, 30, noise=0.1)
    loose = soup(data)
    pos = (loose.pos.double() + gap * torch.randn_like(loose.pos)) * unit
    out = MT.RepairSurface('scene')(MeshData.from_coordinates(pos, loose.face))
    assert face_adjacency(out.welded_face).equal(face_adjacency(data.face))


@pytest.mark.parametrize('make', [lambda: grid(5, 5), sphere])
def test_close_sheets_stay_apart(make):
    data = join(make(), moved(make(), [0, 0, 1e-3]))
    assert MT.RepairSurface()(data).weld.tolist() == list(range(len(data.pos)))


def test_a_two_sided_mesh_keeps_one_side_with_its_labels_and_texture():
    data = cube()
    data.face = torch.cat([data.face.flip(0), data.face], 1)
    data.y = torch.cat([torch.full((12,), -1), torch.arange(12)])
    data.uv = data.pos[data.face.T, :2]
    out = MT.RepairSurface()(data)
    assert out.source_node.tolist() == 2 * list(range(12))
    assert out.y.tolist() == list(range(12))
    assert normals(out).equal(normals(cube()))
    assert out.uv.equal(out.coordinates()[out.face.T, :2].float())
    assert MT.RepairSurface()(out).source_node.equal(out.source_node)


@pytest.mark.parametrize('size', [0.1, 100])
def test_a_far_floater_sets_no_scale_and_takes_a_near_face(size):
    ball, stray = sphere(), BROKEN['one face']
    pos = torch.cat([ball.pos, stray.pos * size + torch.tensor([1e6, 0, 0])]).double()
    out = MT.RepairSurface()(MeshData.from_coordinates(pos, join(ball, stray).face))
    torch.testing.assert_close(out.pos, ball.pos)
    assert len(out.source_node) == 1281
    assert out.centroids()[out.source_node[-1], 0] > 0.95


def test_two_sites_are_both_kept():
    far, near = moved(grid(4, 4), [3000, 0, 0]), moved(cube(), [2, 2, 3])
    data = join(grid(9, 9), near, far)
    assert find_sites(data.pos, data.face).tolist() == [0] * 174 + [1] * 32
    assert MT.RepairSurface('scene')(data).num_nodes == 206


@pytest.mark.parametrize('kind', ['shape', 'scene'])
@pytest.mark.parametrize('name', BROKEN)
def test_every_face_of_a_broken_mesh_has_a_stand_in(name, kind):
    out = MT.RepairSurface(kind)(MT.Upright()(BROKEN[name]))
    out.validate()
    assert len(out.source_node) == BROKEN[name].face.size(1)
    assert out.source_node.unique().tolist() == list(range(out.num_nodes))
