import numpy as np
import pytest
from matplotlib.path import Path

from torch_geometric_mesh.geometry import texture_statistics

rng = np.random.default_rng(0)
IMAGE = rng.integers(256, size=(23, 31, 3), dtype=np.uint8)


def test_equals_a_test_of_every_pixel():
    uv = rng.random((200, 1, 2)) * 0.5 + rng.random((200, 3, 2)) * 0.5
    row, column = np.indices(IMAGE.shape[:2]).reshape(2, -1)
    centers = np.stack([(column + 0.5) / 31, 1 - (row + 0.5) / 23], 1)
    for triangle, found in zip(uv, texture_statistics(IMAGE, uv).numpy()):
        pixels = IMAGE.reshape(-1, 3)[Path(triangle).contains_points(centers)] / 255
        if len(pixels) == 0:
            u, v = triangle.mean(0)
            pixels = IMAGE[None, int((1 - v) * 23), int(u * 31)] / 255
        np.testing.assert_allclose(found, [*pixels.mean(0), *pixels.std(0)], atol=1e-6)


def test_the_image_repeats():
    uv = rng.random((50, 3, 2))
    shifted = texture_statistics(IMAGE, uv + [3, -2])
    np.testing.assert_allclose(shifted, texture_statistics(IMAGE, uv), atol=1e-6)


def test_a_face_of_countless_repeats_gets_the_whole_image():
    found = texture_statistics(IMAGE, np.array([[[0, 0], [9e5, 0], [0, 9e5]]]))
    np.testing.assert_allclose(found[0, :3], IMAGE.mean((0, 1)) / 255, atol=0.02)


def test_nan_is_refused():
    with pytest.raises(ValueError, match='finite'):
        texture_statistics(IMAGE, np.full((1, 3, 2), np.nan))
