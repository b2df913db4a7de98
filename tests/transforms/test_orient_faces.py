import torch
from meshes import cube, grid, join, moved, sphere
from torch_geometric.data import Data

import torch_geometric_mesh.transforms as MT


def reversed_at(mesh, mask):
    return Data(pos=mesh.pos, face=torch.where(mask, mesh.face[[0, 2, 1]], mesh.face))


def test_each_closed_part_ends_up_pointing_outward():
    mesh = join(sphere(1), moved(cube(), 9.0))
    for mask in (torch.rand(92) < 0.5, torch.arange(92) >= 80, torch.ones(92).bool()):
        assert MT.OrientFaces()(reversed_at(mesh, mask)).face.equal(mesh.face)


def test_a_flat_sheet_follows_its_majority_and_takes_its_uvs_along():
    mesh = grid(4, 4)
    wrong = reversed_at(mesh, torch.arange(32) < 5)
    wrong.uv = wrong.pos[wrong.face.T, :2]
    out = MT.OrientFaces()(wrong)
    assert out.face.equal(mesh.face) and out.uv.equal(mesh.pos[mesh.face.T, :2])


def test_broken_meshes_keep_their_faces(broken):
    assert MT.OrientFaces()(broken).face.sort(0)[0].equal(broken.face.sort(0)[0])
