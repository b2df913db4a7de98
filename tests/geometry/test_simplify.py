import numpy as np
import pytest
import torch
import trimesh
from meshes import cube, grid, join, pear, sphere

from torch_geometric_mesh.data import as_mesh
from torch_geometric_mesh.geometry import face_areas_normals, simplify


def subdivided(data, times):
    pos, face = data.pos.double().numpy(), data.face.T.numpy()
    for _ in range(times):
        pos, face = trimesh.remesh.subdivide(pos, face)
    return torch.from_numpy(pos).float(), torch.from_numpy(face.T)


def triangles(face):
    return set(map(frozenset, face.T.tolist()))


@pytest.mark.parametrize('by', ['count', 'tolerance'])
@pytest.mark.parametrize('data', [sphere(2), grid(8, 8, noise=0.15)])
def test_a_subdivided_mesh_returns_to_its_original(data, by):
    pos, face = subdivided(data, 2)
    limit = {'num_faces': data.face.size(1)} if by == 'count' else {'tolerance': 1e-5}
    out = simplify(pos, face, **limit)
    assert triangles(out.face) == triangles(data.face)
    assert out.source.bincount().tolist() == [16] * data.face.size(1)


def test_a_closed_surface_stays_closed_and_outward():
    data = sphere(3)
    for count in (400, 50, 1):
        face = simplify(data.pos, data.face, count).face
        assert max(count - 1, 4) <= face.size(1) <= max(count, 12)
        mesh = trimesh.Trimesh(data.pos, face.T)
        assert mesh.is_volume and mesh.euler_number == 2


def test_corners_and_borders_stay_whatever_the_winding():
    for data, faces in ((cube(), 12), (grid(6, 9), 2)):
        pos, face = subdivided(data, 2)
        face[:, ::3] = face[:, ::3].flip(0)
        out = simplify(pos, face, tolerance=1e-5).face
        before, after = (face_areas_normals(pos, f)[0].sum() for f in (face, out))
        assert out.size(1) == faces and after == pytest.approx(before)


def test_evenness_spreads_the_faces_over_a_plane():
    data = grid(40, 40)
    face = simplify(data.pos, data.face, 400, evenness=1e-3).face
    area = face_areas_normals(data.pos, face)[0]
    assert area.max() < 4 * area.mean()


def test_the_source_is_the_nearest_face():
    data = pear()
    out = simplify(data.pos, data.face, data.face.size(1) // 6)
    corners = data.pos[out.face.T].double().numpy()
    gaps = np.stack(
        [
            np.linalg.norm(
                trimesh.triangles.closest_point(corners, [p] * len(corners)) - p, axis=1
            )
            for p in data.pos[data.face].double().mean(0).numpy()
        ]
    )
    found = gaps[np.arange(len(gaps)), out.source]
    assert (found < gaps.min(1) + 1e-6).mean() > 0.99


def test_sheets_that_nearly_touch_stay_apart():
    low, high = grid(10, 10, noise=0.2), grid(10, 10, noise=0.2, seed=1)
    data = join(low, high)
    out = simplify(data.pos, data.face, 60)
    is_high = out.face[0, out.source] >= len(low.pos)
    assert is_high.equal(data.face[0] >= len(low.pos))


def test_broken_meshes(broken):
    mesh = as_mesh(broken)
    out = simplify(mesh.pos, mesh.welded_face, 2)
    assert len(out.source) == mesh.num_nodes
    assert 0 <= out.source.min() <= out.source.max() < out.face.size(1)
