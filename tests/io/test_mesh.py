from pathlib import Path

import numpy as np
import pytest
import torch
import trimesh
from meshes import cube, georeferenced, grid
from plyfile import PlyData
from torch_geometric.data import Batch

import torch_geometric_mesh.transforms as MT
from torch_geometric_mesh.io import MESH_SUFFIXES, read_mesh, write_mesh

FULL = [('a.ply', False), ('a.ply', True), ('a.obj', False), ('a.off', False)]
FACES = [[0, 1, 2, 3], [4, 2, 1], [5, 0, 3, 6, 7], [1, 2, 2, 4], [7, 6, 5]]


@pytest.fixture
def polygons(save):
    rng = np.random.default_rng(0)
    pos = rng.normal(size=(9, 3)) * 100 + [513_000, 5_427_000, 250]
    text = 'mtllib in.mtl\n' + ''.join('v %r %r %r\n' % tuple(p) for p in pos.tolist())  # noqa: UP031
    text += ''.join(f'vt {u} {v}\n' for u, v in rng.random((8, 2)))
    for face, material in zip(FACES, 'abcab'):
        text += f'usemtl {material}\nf {" ".join(f"{i + 1}/{8 - i}" for i in face)}\n'
    save('in.mtl', 'newmtl a\nmap_Kd 100% a.png\nnewmtl b\nmap_Kd b.png\nnewmtl c\n')
    mesh = read_mesh(save('in.obj', text), labels=[3, -1, 0, 255, 3])
    mesh.class_names = ['low vegetation', '100% <b>', 'façade', 'd']
    assert np.array_equal(mesh.coordinates(), pos)
    return mesh


def faces_of(path):
    return [face.tolist() for face in PlyData.read(path)['face']['vertex_indices']]


@pytest.mark.filterwarnings('ignore:.*without its texture')
@pytest.mark.parametrize('name, ascii', FULL)
def test_round_trip(polygons, tmp_path, name, ascii):
    path = tmp_path / 'new' / name
    write_mesh(polygons, path, ascii=ascii)
    back = read_mesh(path)
    keys = ['face', 'polygon', 'corner', 'y', 'file_pos']
    if name != 'a.off':
        keys += ['uv', 'texture_id']
        assert back.texture_paths == polygons.texture_paths
    for key in keys:
        assert torch.equal(back[key], polygons[key]), key
    assert back.class_names == polygons.class_names


@pytest.mark.parametrize('ascii', [False, True])
def test_other_libraries_read_the_export(tmp_path, ascii):
    y, confidence = torch.arange(12) % 3 - 1, torch.rand(12)
    mesh = georeferenced(cube(), y=y, confidence=confidence)
    path = tmp_path / 'a.ply'
    write_mesh(mesh, path, ascii=ascii, palette=[(1, 2, 3), (250, 5, 6)])
    for line in ('list uchar int vertex_indices', 'uchar red', 'int label', 'double x'):
        assert f'property {line}\n'.encode() in path.read_bytes()
    face = PlyData.read(path)['face']
    assert face['label'].tolist() == y.tolist()
    assert face['confidence'].tolist() == confidence.tolist()
    other = trimesh.load(path, process=False)
    assert np.array_equal(other.vertices, mesh.file_pos)
    assert np.array_equal(other.faces, mesh.face.T)
    assert face['red'][:3].tolist() == [0, 1, 250]
    assert torch.equal(read_mesh(path).confidence, confidence)


def test_polygons_survive_a_mirror_and_a_crop(polygons, tmp_path):
    del polygons.class_names
    path = tmp_path / 'a.ply'
    write_mesh(MT.RandomMirror(p=1)(polygons), path)
    assert faces_of(path) == [face[:1] + face[:0:-1] for face in FACES]
    for missing, sizes in [(3, [4, 3, 3, 3, 4, 3]), (5, [4, 3, 3, 3, 4, 3])]:
        part = polygons.subgraph(torch.arange(9) != missing)
        write_mesh(part, path)
        assert list(map(len, faces_of(path))) == sizes
        assert read_mesh(path).num_nodes == 8


def test_a_failed_write_keeps_the_old_file(polygons, save, tmp_path):
    path = save('out/a.ply', 'old')
    polygons.class_names = ['a\nelement face 0']
    with pytest.raises(ValueError, match='line break'):
        write_mesh(polygons, path)
    polygons.y[0] = 1
    with pytest.raises(ValueError, match='polygon 0 have different labels'):
        write_mesh(polygons, path)
    assert list(path.parent.iterdir()) == [path]
    assert path.read_text() == 'old'


@pytest.mark.parametrize('suffix', ['.stl', '.glb'])
def test_stl_and_glb_keep_order_and_millimetres(tmp_path, suffix):
    mesh = georeferenced(grid(3, 2, noise=0.1))
    path = tmp_path / f'a{suffix}'
    write_mesh(mesh, path)
    back = read_mesh(path)
    error = back.coordinates()[back.face] - mesh.coordinates()[mesh.face]
    assert error.abs().max() < 1e-6
    assert len(back.weld.unique()) == 12
    for data in (cube(), georeferenced(grid(3, 2, noise=0.1))):  # STL: binary, text.
        write_mesh(data, path)
        path.write_bytes(path.read_bytes()[:-30])
        with pytest.raises(ValueError, match=rf'a\{suffix}: .*truncated'):
            read_mesh(path)


def test_an_untextured_mesh_does_not_cost_its_batch_the_uvs(polygons, tmp_path):
    write_mesh(cube(), tmp_path / 'cube.off')
    batch = Batch.from_data_list([read_mesh(tmp_path / 'cube.off'), polygons])
    assert torch.equal(batch[1].uv, polygons.uv)
    assert batch[1].texture_paths == polygons.texture_paths


def test_real_files_agree_with_trimesh(real_data):
    folders = ['loader_samples', 'photogrammetry', 'delft_3dfier', 'sum_helsinki_tiny']
    paths = [path for folder in folders for path in (real_data / folder).rglob('*')]
    paths = [path for path in paths if path.suffix.lower() in MESH_SUFFIXES]
    assert len(paths) >= 20
    for path in paths:
        mesh = read_mesh(path)
        other = trimesh.load(path, force='mesh', process=False, skip_materials=True)
        used = mesh.coordinates()[mesh.face.flatten()]
        assert mesh.num_nodes == len(other.faces), path
        box = np.stack([used.amin(0), used.amax(0)])
        np.testing.assert_allclose(box, other.bounds, atol=1e-4, err_msg=str(path))


def test_an_image_inside_a_glb_is_exported(real_data, tmp_path):
    mesh = read_mesh(real_data / 'loader_samples/trimesh/Duck.glb')
    tex = MT.TextureStats()(mesh).tex
    red, green, blue = tex[:, :3].median(0).values
    assert red > 0.9 and green > 0.7 and blue < 0.1
    write_mesh(mesh, tmp_path / 'duck.ply')
    assert torch.equal(MT.TextureStats()(read_mesh(tmp_path / 'duck.ply')).tex, tex)


@pytest.mark.parametrize('name', ['v1.ply', 'v1.obj', 'v1.off'])
def test_exports_of_the_first_release_still_open(name):
    mesh, source = (
        read_mesh(Path(__file__).with_name('exports') / name),
        georeferenced(cube()),
    )
    assert torch.equal(mesh.file_pos, source.file_pos) and torch.equal(
        mesh.face, source.face
    )
    assert mesh.y.tolist() == [-1] * 4 + [3] * 4 + [7] * 4
    assert mesh.class_names[3::4] == ['flat', 'slope']
