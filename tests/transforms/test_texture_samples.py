from itertools import permutations

import numpy as np
import pytest
import torch
from meshes import grid
from PIL import Image

import torch_geometric_mesh.transforms as MT
from torch_geometric_mesh.geometry import texture_samples
from torch_geometric_mesh.nn import TextureEncoder


def test_known_places_and_an_untextured_face(tmp_path):
    row, column = np.indices((120, 120), np.uint8)
    Image.fromarray(np.stack([column, row, 0 * row + 9], 2)).save(tmp_path / 'a.png')
    mesh = grid(1, 1)
    mesh.uv = torch.tensor([[0, 1], [1, 1], [0, 0]]).repeat(2, 1, 1) + 1e-3
    mesh.uv[..., 1] -= 2e-3
    mesh.texture_id, mesh.texture_paths = (
        torch.tensor([0, -1]),
        [str(tmp_path / 'a.png')],
    )
    texels = MT.TextureSamples(2)(mesh).texels
    expected = [[20, 20, 9], [20, 80, 9], [40, 40, 9], [80, 20, 9]]
    assert sorted(texels[0].tolist()) == expected and not texels[1].any()


@pytest.mark.parametrize('resolution', [1, 3, 4])
def test_the_encoder_ignores_the_order_of_corners(resolution, device):
    image = np.random.default_rng(0).integers(256, size=(64, 64, 3), dtype=np.uint8)
    uv, encoder = torch.rand(20, 3, 2), TextureEncoder(8, resolution).to(device)
    first, *others = (
        encoder(texture_samples(image, uv[:, order], resolution).to(device))
        for order in permutations(range(3))
    )
    for other in others:
        torch.testing.assert_close(other, first, atol=1e-4, rtol=1e-4)


def test_the_encoder_tells_the_same_pixels_in_another_pattern():
    texels = torch.randint(256, (1, 16, 3), dtype=torch.uint8)
    a, b = TextureEncoder(8)(torch.cat([texels, texels[:, torch.randperm(16)]]))
    assert (a - b).abs().max() > 0.01


def test_jitter_scales_or_blacks_out():
    mesh = grid(1, 1)
    mesh.texels = torch.full((2, 16, 3), 100, dtype=torch.uint8)
    assert not MT.TextureJitter(drop=1)(mesh).texels.any()
    assert MT.TextureJitter(0, 0, 0)(mesh).texels.equal(mesh.texels)
    assert (MT.TextureJitter(1, 0, 0)(mesh).texels.unique() != 100).tolist() == [True]
