import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from torch_geometric_mesh.geometry.triangulate import triangulate


@pytest.mark.parametrize('count', [20, 2000])  # Many are cut by compiled code.
def test_the_triangles_of_stars_fill_their_outlines(count):
    rng = np.random.default_rng(0)
    size, points, areas = rng.integers(3, 12, count), [], []
    for n, turn in zip(size, Rotation.random(count, 0)):
        x, y = rng.uniform(0.1, 1, n) * [
            f(np.arange(n) * 2 * np.pi / n) for f in (np.cos, np.sin)
        ]
        points.append(turn.apply(np.c_[x, y, 0 * x]))
        areas.append((x @ np.roll(y, -1) - y @ np.roll(x, -1)) / 2)
    pos = np.concatenate(points)
    polygon, corner = triangulate(pos, np.arange(len(pos)), size)
    a, b, c = pos[(np.cumsum(size) - size)[polygon] + corner.T]
    area = np.linalg.norm(np.cross(b - a, c - a), axis=1) / 2
    assert np.bincount(polygon, area) == pytest.approx(areas)
