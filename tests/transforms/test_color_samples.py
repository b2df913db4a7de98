import torch
from meshes import grid
from PIL import Image

import torch_geometric_mesh.transforms as MT
from torch_geometric_mesh.data import Channels, as_mesh


def test_vertex_colours_give_the_texels_of_the_same_picture_as_a_texture(tmp_path):
    ramp = torch.arange(256, dtype=torch.uint8).expand(256, 256)
    image = torch.stack([ramp, ramp.T.flip(0), 0 * ramp], 2)
    Image.fromarray(image.numpy()).save(tmp_path / 'a.png')
    mesh = as_mesh(grid(2, 2))
    mesh.uv, mesh.texture_id = mesh.pos[mesh.face.T, :2] / 2, 0 * mesh.face[0]
    mesh.texture_paths = [str(tmp_path / 'a.png')]
    expected = MT.TextureSamples()(mesh).texels

    color = (mesh.pos * 127.5).byte()
    color[:, 2] = 9  # Marks the faces that took the vertices' colours.
    mesh.channels, mesh.texture_id = (
        Channels(vertex={'color': color}),
        -(torch.arange(8) % 2),
    )
    found = MT.ColorSamples()(mesh).texels
    torch.testing.assert_close(
        found[..., :2].int(), expected[..., :2].int(), atol=2, rtol=0
    )
    assert found[:, 0, 2].tolist() == [0, 9] * 4
