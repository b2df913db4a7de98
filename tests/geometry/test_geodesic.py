import igl
import numpy as np
import potpourri3d
import pytest
import torch
from meshes import grid, join, moved, sphere, with_unused_vertex

from torch_geometric_mesh.geometry import farthest_points, geodesic_distance
from torch_geometric_mesh.io import read_mesh


def mean_error(found, exact):
    found, exact = np.asarray(found), np.asarray(exact)
    return np.abs(found[exact > 1e-3] / exact[exact > 1e-3] - 1).mean()


def test_sphere_against_arcs_and_potpourri3d():
    data, sources = sphere(4), list(range(0, 2562, 60))  # More than one batch of them.
    pos = data.pos.double()
    found = geodesic_distance(pos, data.face, sources)
    assert found.dtype == torch.float64 and not found[range(43), sources].any()
    assert mean_error(found, (pos[sources] @ pos.T).clamp(-1, 1).acos()) < 0.03
    peer = potpourri3d.compute_distance(pos.numpy(), data.face.T.numpy(), sources[-1])
    assert mean_error(found[-1], peer) < 0.002


def test_a_real_shape_against_exact_geodesics(real_data):
    mesh = read_mesh(real_data / 'labeled_psb/FourLeg/381.off')
    pos, face = mesh.file_pos.numpy(), mesh.face.T.contiguous().numpy()
    exact = igl.exact_geodesic(pos, face, VS=np.array([7]), VT=np.arange(len(pos)))
    assert mean_error(geodesic_distance(mesh.pos, mesh.face, [7])[0], exact) < 0.03


def test_heat_reaches_the_far_end_of_a_long_strip():
    data = grid(5000, 2)
    assert geodesic_distance(data.pos, data.face, [1])[0, -2] == pytest.approx(
        5000, rel=0.03
    )


def test_a_flat_grid_is_within_one_cell_of_euclid():
    data, middle = grid(40, 40), 20 * 41 + 20
    exact = (data.pos - data.pos[middle]).norm(dim=1)
    found = geodesic_distance(data.pos, data.face, [middle])[0]
    assert (found - exact).abs().max() < 1 and mean_error(found, exact) < 0.03


def test_sheets_a_millimetre_apart_are_infinitely_far():
    data = join(grid(4, 4), moved(grid(4, 4), (0, 0, 0.001)))
    finite = geodesic_distance(data.pos, data.face, [0, 49]).isfinite()
    assert finite.tolist() == [[True] * 25 + [False] * 25, [False] * 25 + [True] * 25]


@pytest.mark.parametrize('scale', [1e-6, 1e6])
def test_distances_scale_with_the_mesh(scale):
    data = grid(8, 8, noise=0.2)
    found = geodesic_distance(data.pos * scale, data.face, [3]) / scale
    torch.testing.assert_close(
        found, geodesic_distance(data.pos, data.face, [3]), atol=1e-4, rtol=0
    )


def test_unused_vertices_and_bad_sources():
    data = with_unused_vertex(grid(1, 1), 0)
    found = geodesic_distance(data.pos, data.face, [0, 1])
    assert found[0].tolist() == [0] + [torch.inf] * 4 and found[1, 0] == torch.inf
    with pytest.raises(ValueError, match='out of range'):
        geodesic_distance(data.pos, data.face, [5])


def test_farthest_points_equal_the_obvious_loop():
    pos = torch.randn(300, 3)
    chosen = [int((pos - pos.mean(0)).norm(dim=1).argmax())]
    while len(chosen) < 40:
        chosen.append(int(torch.cdist(pos, pos[chosen]).amin(1).argmax()))
    assert farthest_points(pos, 40).tolist() == chosen
    assert len(farthest_points(pos[:3].repeat(4, 1), 40)) == 3
