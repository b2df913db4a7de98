import tracemalloc

import numpy as np
import pytest
import torch
from meshes import cube, grid
from PIL import Image

import torch_geometric_mesh.transforms as MT
from torch_geometric_mesh.data import as_mesh
from torch_geometric_mesh.io import read_mesh

RED, BLUE = [1.0, 0, 0, 0, 0, 0], [0, 0, 1.0, 0, 0, 0]
WHOLE = [[0, 0], [1, 0], [0, 1]]


def textured(paths, uv, ids=None):
    mesh = as_mesh(grid(len(uv), 1)).subgraph(torch.arange(len(uv)))
    mesh.uv, mesh.texture_paths = torch.tensor(uv).float(), list(map(str, paths))
    mesh.texture_id = torch.tensor(ids or [0] * len(uv))
    return mesh


def test_two_atlases_an_untextured_face_and_a_missing_image(save, tmp_path):
    for color in ('red', 'blue'):
        Image.new('RGB', (8, 8), color).save(tmp_path / f'{color}.png')
    save(
        'a.mtl',
        'newmtl r\nmap_Kd red.png\nnewmtl b\nmap_Kd blue.png\nnewmtl n\nKd 1 1 1',
    )
    text = 'mtllib a.mtl\nv 0 0 0\nv 1 0 0\nv 0 1 0\nvt 0 0\nvt 1 0\nvt 0 1\n'
    path = save('a.obj', text + ''.join(f'usemtl {m}\nf 1/1 2/2 3/3\n' for m in 'rbnr'))
    assert MT.TextureStats()(read_mesh(path)).tex.tolist() == [RED, BLUE, [0] * 6, RED]

    for name in ('blue.png', 'a.mtl'):
        (tmp_path / name).unlink()
        mesh = MT.FaceGeomFeatures(positions=False)(read_mesh(path))
        with pytest.raises(FileNotFoundError, match=name):
            MT.TextureStats()(mesh)


def test_v_points_up_and_a_tiny_face_takes_its_texel(tmp_path):
    image = Image.new('RGB', (8, 8), 'blue')
    image.paste('red', (0, 0, 8, 4))
    image.save(tmp_path / 'a.png')
    top, bottom = [[0, 0.6], [1, 0.6], [0, 1]], [[0, 0], [1, 0], [0, 0.4]]
    tiny, across = (
        [[0.51, 0.51], [0.52, 0.51], [0.51, 0.52]],
        [[0, 0], [1, 0.5], [0, 1]],
    )
    tex = MT.TextureStats()(
        textured([tmp_path / 'a.png'], [top, bottom, tiny, across])
    ).tex
    assert tex.tolist() == [RED, BLUE, RED, [0.5, 0, 0.5, 0.5, 0, 0.5]]


@pytest.mark.parametrize('mode', ['L', 'P', 'RGBA', 'I;16'])
def test_image_modes(tmp_path, mode):
    grey = Image.fromarray(np.full((4, 4), 51 * 257, np.uint16))
    image = (
        grey if mode == 'I;16' else Image.new('RGB', (4, 4), (51, 51, 51)).convert(mode)
    )
    image.save(tmp_path / 'a.png')
    tex = MT.TextureStats()(textured([tmp_path / 'a.png'], [WHOLE])).tex
    torch.testing.assert_close(tex[0, :3], torch.full((3,), 0.2))


def test_a_huge_atlas_loads_under_our_own_limit(tmp_path):
    image = Image.new('P', (16384, 16384))
    image.putpalette([0, 0, 255])
    image.save(tmp_path / 'a.png', compress_level=1)
    mesh, before = textured([tmp_path / 'a.png'], [WHOLE]), Image.MAX_IMAGE_PIXELS
    assert MT.TextureStats()(mesh).tex.tolist() == [BLUE]
    with pytest.raises(ValueError, match=r'a\.png: .*16384 x 16384'):
        MT.TextureStats(max_pixels=8192**2)(mesh)
    assert Image.MAX_IMAGE_PIXELS == before < 16384**2


def test_one_atlas_is_in_memory_at_a_time(tmp_path):
    paths = [tmp_path / f'{i}.jpg' for i in range(50)]
    for path in paths:
        Image.new('RGB', (1024, 1024), 'red').save(path)

    def peak(count):
        tracemalloc.start()
        MT.TextureStats()(textured(paths[:count], [WHOLE] * count, list(range(count))))
        size = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return size

    peak(1)  # Compiles.
    assert 3 * 1024**2 < peak(50) < 1.2 * peak(1)


def test_a_corrupt_image_is_named(save):
    with pytest.raises(ValueError, match=r'a\.png: cannot read'):
        MT.TextureStats()(textured([save('a.png', 'no image')], [WHOLE]))


def test_plain_data_has_no_texture():
    assert torch.equal(MT.TextureStats()(cube()).tex, torch.zeros(12, 6))
