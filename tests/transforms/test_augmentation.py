import pytest
import torch
from meshes import grid, moved, plain, soup, sphere, tetrahedron
from scipy.spatial.transform import Rotation

import torch_geometric_mesh.transforms as MT
from torch_geometric_mesh.data import as_mesh


def test_rotation_angles_fill_their_ranges():
    axes = plain(torch.eye(3), [[0, 1, 2]])
    turns = [MT.RandomRotate3D((10, 0, 45))(axes).pos.T for _ in range(200)]
    assert torch.stack(turns).det().allclose(torch.ones(200))
    angles = Rotation.from_matrix(torch.stack(turns)).as_euler('xyz', degrees=True)
    assert angles.max(0) == pytest.approx([10, 0, 45], abs=1.5)
    assert angles.min(0) == pytest.approx([-10, 0, -45], abs=1.5)


def test_jitter_is_gaussian_and_keeps_seams_closed():
    data = soup(grid(60, 60))
    mesh = MT.GaussianJitter(0.01)(data)
    noise = mesh.pos - data.pos
    assert noise.std() == pytest.approx(0.01, rel=0.05)
    assert (noise.abs() > 0.02).float().mean() == pytest.approx(0.0455, abs=0.01)
    assert torch.equal(mesh.pos, mesh.pos[mesh.weld])


@pytest.mark.parametrize('axis', range(3))
def test_mirror_keeps_normals_outward_and_uvs_on_their_corners(axis):
    data = sphere(1)
    data.uv = data.face.T[..., None].expand(-1, -1, 2).float()
    mesh = MT.FaceGeomFeatures(positions=False)(MT.RandomMirror(axis, p=1)(data))
    assert torch.equal(mesh.pos[:, axis], -data.pos[:, axis])
    assert ((mesh.x[:, 1:4] * mesh.centroids()).sum(1) > 0.9).all()
    assert torch.equal(mesh.uv[..., 0].long(), mesh.face.T)
    assert torch.equal(MT.RandomMirror(axis, p=0)(data).pos, data.pos)


def test_a_crop_is_whole_neighbouring_clusters_with_labels():
    mesh = MT.KMeansClusters(100)(grid(500, 2))
    mesh.face_id = torch.arange(2000)
    mesh.y = torch.where(mesh.face_id < 300, 1, -1)
    for _ in range(10):
        crop = MT.RandomClusterCrop(10)(mesh)
        assert crop.num_clusters == 10 and (crop.y == 1).any()
        assert (
            torch.isin(mesh.cluster, mesh.cluster[crop.face_id]).sum() == crop.num_nodes
        )
        assert crop.pos[:, 0].max() - crop.pos[:, 0].min() < 100


def test_repr_shows_every_option():
    assert repr(MT.RandomMirror(1, 0.25)) == 'RandomMirror(axis=1, p=0.25)'


def test_stretch_has_a_factor_for_each_axis():
    axes = plain(torch.eye(3), [[0, 1, 2]])
    logs = torch.stack(
        [MT.RandomStretch(0.2)(axes).pos.diag().log() for _ in range(400)]
    )
    torch.testing.assert_close(logs.T.cov(), 0.04 * torch.eye(3), atol=0.01, rtol=0)


def test_dropped_faces_leave_the_others_features():
    mesh = MT.FaceGeomFeatures(positions=False)(sphere(1))
    mesh.face_id = torch.arange(80)
    rest = MT.RandomFaceDrop(0.75)(mesh)
    assert rest.num_nodes == 20 and torch.equal(rest.x, mesh.x[rest.face_id])


def test_normalize_area():
    data = grid(2, 8)
    data.pos = data.pos * 1000 + 7
    pos = MT.NormalizeArea()(data).pos
    torch.testing.assert_close(
        pos[[0, -1]], torch.tensor([[-0.25, -1, 0], [0.25, 1, 0]])
    )


def test_alignment_undoes_any_pose_and_never_mirrors():
    data = tetrahedron()
    aligned = MT.AlignAxes()(data).pos
    assert (aligned.std(0).diff() < 0).all()
    signs = set()
    for _ in range(40):
        posed = MT.RandomRotate3D(180)(moved(data, 5.0))
        torch.testing.assert_close(
            MT.AlignAxes()(posed).pos, aligned, atol=1e-4, rtol=0
        )
        signs.add(
            tuple((MT.AlignAxes(True)(posed).pos[0] / aligned[0]).round().tolist())
        )
    assert signs == {(1, 1, 1), (1, -1, -1), (-1, 1, -1), (-1, -1, 1)}
    assert (aligned[1:] - aligned[0]).det() > 0


def test_heat_kernel_noise_has_both_its_parts():
    data = grid(20, 20)
    data.hks = torch.full((800, 4), 10.0)
    logs = torch.stack(
        [MT.HeatKernelNoise(0.05, 0.1)(data).hks.log() for _ in range(300)]
    )
    assert logs[0].std() == pytest.approx(0.05, rel=0.1)
    assert logs.mean((1, 2)).std() == pytest.approx(0.1 * 2.303, rel=0.15)
    assert (data.hks == 10).all()


@pytest.mark.parametrize(
    'transform', [MT.AlignAxes(), MT.NormalizeArea(), MT.RandomFaceDrop()]
)
def test_broken_meshes_stay_valid(broken, transform):
    assert transform(broken).validate()


def test_a_crop_is_a_ball_around_a_labelled_face_or_half_of_it():
    mesh = as_mesh(grid(30, 30, noise=0.05))
    mesh.face_id = torch.arange(1800)
    mesh.y = torch.where(mesh.face_id == 777, 0, -1)
    place = mesh.centroids()
    ball = (place - place[777]).norm(dim=1).topk(100, largest=False)[1].sort()[0]
    assert MT.RandomCrop(100)(mesh).face_id.equal(ball)
    strip = MT.RandomCrop(100, strip=1)(mesh).face_id
    assert len(strip) == 50 and torch.isin(strip, ball).all() and 777 in strip


def test_a_warp_is_smooth_and_in_proportion():
    mesh, moves = sphere(), []
    for scale in (1, 1000):
        torch.manual_seed(0)
        moves.append(
            MT.RandomWarp(0.1)(moved(mesh, scale=scale)).pos / scale - mesh.pos
        )
    torch.testing.assert_close(*moves, atol=1e-4, rtol=0)
    across_edges = moves[0][mesh.face[0]] - moves[0][mesh.face[1]]
    assert 0.01 < moves[0].std() < 0.1 and across_edges.std() < moves[0].std() / 2


def test_features_scale_together():
    mesh = as_mesh(sphere(0))
    mesh.x = torch.rand(20, 4) + 1
    ratio = MT.RandomFeatureScale()(mesh).x / mesh.x
    assert ratio.std() < 1e-6 < (ratio.mean() - 1).abs()
