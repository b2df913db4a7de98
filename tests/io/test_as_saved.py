"""Files as people and other programs save them give the clean file's result."""

import re
from itertools import combinations

import pytest
import torch
from meshes import cube
from PIL import Image

import torch_geometric_mesh.transforms as MT
from torch_geometric_mesh.io import (
    MESH_SUFFIXES,
    read_labelled_mesh,
    read_mesh,
    write_mesh,
)

HABITS = {
    'tabs': lambda text: text.replace(' ', '\t'),
    'wide': lambda text: text.replace(' ', '   '),
    'indented': lambda text: re.sub('\n(?=.)', '\n  ', text),
    'trailing spaces': lambda text: text.replace('\n', ' \n'),
    'blank lines': lambda text: text.replace('\n', '\n\n'),
    'no last line end': lambda text: text.rstrip('\n'),
    'crlf': lambda text: text.replace('\n', '\r\n'),
    'byte-order mark': lambda text: '\ufeff' + text,
}


def habits(text):
    """The text with each habit, and with each pair of them."""
    for chosen in [*combinations(HABITS, 1), *combinations(HABITS, 2)]:
        changed = text
        for name in chosen:
            changed = HABITS[name](changed)
        yield chosen, changed


@pytest.mark.parametrize('suffix', ['.obj', '.ply', '.off'])
def test_meshes(tmp_path, save, suffix):
    mesh = cube()
    mesh.pos, mesh.y = mesh.pos * 0.1 - 7, torch.arange(12) // 4
    mesh.class_names = ['a', 'b', 'c']
    write_mesh(mesh, tmp_path / f'a{suffix}', ascii=True)
    for chosen, text in habits((tmp_path / f'a{suffix}').read_text()):
        found = read_mesh(save(f'b{suffix.upper()}', text))
        assert found.file_pos.equal(mesh.pos.double()), chosen
        assert found.face.equal(mesh.face) and found.y.equal(mesh.y), chosen
        assert found.class_names == mesh.class_names, chosen


@pytest.mark.parametrize('name', ['a.txt', 'a.TXT', 'a.csv', 'a.SEG'])
@pytest.mark.parametrize('heading, gap', [('', '\n'), ('label\n', ',\n'), ('', ', ')])
def test_labels(tmp_path, save, name, heading, gap):
    write_mesh(cube(), tmp_path / 'a.off')
    for chosen, text in habits(heading + gap.join(map(str, range(12))) + '\n'):
        save(name, text)
        assert read_labelled_mesh(tmp_path / 'a.off').y.tolist() == [*range(12)], chosen


@pytest.mark.parametrize(
    'name', ['my maps/a b.png', 'my maps\\a b.png', '"my maps/A B.PNG"', 'C:\\x\\c.Png']
)
def test_texture_paths(tmp_path, save, name):
    for path in (save('my maps/a b.png', b''), tmp_path / 'c.png'):
        Image.new('RGB', (1, 1), 'red').save(path)
    corners = 'v 0 0 0\nv 1 0 0\nv 0 1 0\nvt 0 0\n'
    path = save('a.obj', f'mtllib A.mtl\n{corners}usemtl m\nf 1/1 2/1 3/1\n')
    save('a.MTL', f'\ufeffnewmtl m\r\n\tmap_Kd {name} \r\n')
    assert MT.TextureStats()(read_mesh(path)).tex[0, :3].tolist() == [1, 0, 0]


RGB = ('red', 'green', 'blue')
ROWS = '0 0 0 {0}\n1 0 0 {0}\n0 1 0 {1}\n1 1 0 {1}\n'
PLY = 'ply\nformat ascii 1.0\nelement vertex 4\n{}element face 2\n'.format(
    ''.join(f'property float {name}\n' for name in [*'xyz', *RGB])
)


@pytest.mark.parametrize('colors', [('1 0 0', '0 0 1'), ('255 0 0', '0 0 255')])
@pytest.mark.parametrize(
    'name, text',
    [
        ('a.obj', re.sub('(?m)^(?=.)', 'v ', ROWS) + 'f 1 2 3\nf 2 4 3\n'),
        ('a.off', f'COFF\n4 2 0\n{ROWS}3 0 1 2\n3 1 3 2\n'),
        (
            'a.ply',
            f'{PLY}property list uchar int vertex_indices\nend_header\n{ROWS}'
            '3 0 1 2\n3 1 3 2\n',
        ),
    ],
)
def test_vertex_colours_are_labels_only_when_asked(save, name, text, colors):
    path = save(name, text.format(*colors))
    assert 'y' not in read_mesh(path) and read_mesh(path).file_pos.sum() == 4
    mesh = read_mesh(path, 'color')
    assert [mesh.class_names[i] for i in mesh.y] == ['#ff0000', '#0000ff']


def test_every_real_mesh_reads(real_data):
    paths = [p for p in real_data.rglob('*') if p.suffix.lower() in MESH_SUFFIXES]
    assert len(paths) > 1300 and all(read_mesh(path).validate() for path in paths)
