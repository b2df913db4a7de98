"""What a file holds beside its geometry comes through reading and writing."""

import numpy as np
import pytest
import torch
import torch_geometric.transforms as T
from meshes import cube, georeferenced, sphere
from plyfile import PlyData, PlyElement

import torch_geometric_mesh.transforms as MT
from torch_geometric_mesh.data import as_mesh
from torch_geometric_mesh.data.channels import Channels
from torch_geometric_mesh.io import read_mesh, write_mesh
from torch_geometric_mesh.io.formats import read_polygons

pytestmark = pytest.mark.filterwarnings('error::UserWarning')

RGB = ('red', 'green', 'blue')
FULL = ['a.ply', 'text.ply', 'a.vtp', 'text.vtp', 'a.glb', 'a.gltf']


def ply(path, source, vertex=(), face=(), **options):
    def element(name, columns):
        rows = np.empty(
            len(next(iter(columns.values()))),
            [(k, v.dtype, v.shape[1:]) for k, v in columns.items()],
        )
        for key, values in columns.items():
            rows[key] = values
        return PlyElement.describe(rows, name)

    vertex = dict(zip('xyz', source.pos.numpy().T)) | dict(vertex)
    face = {'vertex_indices': source.face.T.int().numpy()} | dict(face)
    PlyData([element('vertex', vertex), element('face', face)], **options).write(path)
    return path


@pytest.fixture(params=[{'text': True}, {'byte_order': '>'}])
def scan(request, tmp_path):
    rng = np.random.default_rng(0)
    vertex = dict(zip(RGB, rng.integers(0, 256, (3, 8), np.uint8)))
    vertex |= {'intensity': np.arange(8, dtype='u2'), 'time': rng.random(8) + 1e9}
    face = dict(zip(RGB, rng.integers(0, 256, (3, 12), np.uint8)))
    face |= {'label': np.arange(12, dtype='i1'), 'confidence': rng.random(12, 'f4')}
    face['flow'] = rng.random((12, 2), 'f4')
    return read_mesh(ply(tmp_path / 'in.ply', cube(), vertex, face, **request.param))


def same(found, expected):
    assert found.keys() == expected.keys()
    for name, value in expected.items():
        assert found[name].dtype == value.dtype, name
        assert np.array_equal(found[name], value), name


def rewritten(mesh, path, **options):
    write_mesh(mesh, path, ascii=path.stem == 'text', **options)
    return read_mesh(path)


def test_properties_keep_their_names_and_types(scan):
    found = {k: (v.dtype, *v.shape) for k, v in scan.channels.vertex.items()}
    assert found == {
        'color': (torch.uint8, 8, 3),
        'intensity': (torch.uint16, 8),
        'time': (torch.float64, 8),
    }
    assert scan.channels.face['label'].dtype == torch.int8
    assert scan.channels.face['flow'].shape == (12, 2)


@pytest.mark.parametrize('name', FULL)
def test_a_users_values_outlast_any_number_of_results(scan, tmp_path, name):
    mesh = rewritten(scan, tmp_path / name)
    same(mesh.channels.face, scan.channels.face)
    names = {'label': 'original_label', 'confidence': 'original_confidence'}
    expected = {names.get(k, k): v for k, v in scan.channels.face.items()}
    for _ in range(3):
        y, confidence = mesh.y, mesh.confidence = torch.randperm(12), torch.rand(12)
        mesh = rewritten(
            mesh, tmp_path / name, palette=torch.randint(255, (12, 3)).tolist()
        )
        assert mesh.y.equal(y) and mesh.confidence.equal(confidence)
        same(mesh.channels.face, expected)
        same(mesh.channels.vertex, scan.channels.vertex)


def test_other_programs_find_the_users_colours_under_another_name(scan, tmp_path):
    scan.class_names = ['Böschung &#38;']  # plyfile takes only ASCII.
    write_mesh(scan, tmp_path / 'a.ply', palette=[(9, 8, 7)] * 12)
    assert read_mesh(tmp_path / 'a.ply').class_names == scan.class_names
    vertex = PlyData.read(tmp_path / 'a.ply')['vertex']
    assert vertex['red'].tolist() == [9] * 8
    assert np.array_equal(vertex['original_red'], scan.channels.vertex['color'][:, 0])


@pytest.mark.parametrize('name', [*FULL, 'a.obj', 'a.off'])
def test_comments_come_back_and_class_colours_are_no_channel(tmp_path, name):
    mesh, comments = georeferenced(cube(), y=torch.arange(12)), ['é <a> -- # "b"', 'c']
    back = rewritten(mesh, tmp_path / name, comments=comments)
    assert not back.channels.face and not back.channels.vertex
    assert read_polygons(tmp_path / name).comments[:2] == comments
    with pytest.raises(ValueError, match='line break'):
        write_mesh(mesh, tmp_path / name, comments=['a\nb'])


@pytest.mark.parametrize('name', ['a.obj', 'a.off'])
def test_obj_and_off_keep_vertex_colours_and_name_the_rest(scan, tmp_path, name):
    lost = 'confidence, face colours, flow, intensity, time'
    with pytest.warns(UserWarning, match=f'without its {lost};'):
        back = rewritten(scan, tmp_path / name)
    same(back.channels.vertex, {'color': scan.channels.vertex['color']})
    assert back.y.equal(scan.y)


def test_off_keeps_face_colours_and_stl_names_all(tmp_path):
    colors = {'color': torch.randint(256, (12, 3), dtype=torch.uint8)}
    mesh = georeferenced(cube(), channels=Channels(face=colors))
    same(rewritten(mesh, tmp_path / 'a.off').channels.face, colors)
    mesh.y = torch.arange(12)
    with pytest.warns(UserWarning, match='without its labels, face colours'):
        write_mesh(mesh, tmp_path / 'a.stl')


@pytest.mark.parametrize(
    'names, values',
    [
        (RGB, np.float32([1, 0.5, 0])),
        (RGB, np.uint16([65535, 32896, 0])),
        ('rgb', np.float32([255, 128, 0])),
        ([f'diffuse_{name}' for name in RGB], np.uint8([255, 128, 0])),
    ],
)
def test_ways_to_store_a_colour(tmp_path, names, values):
    path = ply(tmp_path / 'a.ply', cube(), zip(names, np.tile(values, (8, 1)).T))
    same(
        read_mesh(path).channels.vertex,
        {'color': torch.tensor([[255, 128, 0]] * 8).byte()},
    )
    assert read_mesh(path, 'color').class_names == ['#ff8000']


@pytest.mark.parametrize('name', FULL)
def test_attributes_are_written_or_named(tmp_path, name):
    mesh = MT.FaceAdjacency()(cube())
    mesh.wet, mesh.vertex_id = torch.arange(12) > 5, torch.arange(8) + 2**40
    mesh.x, mesh.site, mesh.edge_cost = torch.rand(12, 2).half(), 'A', torch.ones(36)
    with pytest.warns(UserWarning, match='without its site, edge_cost$'):
        back = rewritten(mesh, tmp_path / name)
    same(back.channels.face, {'wet': mesh.wet.byte(), 'x': mesh.x.float()})
    assert back.channels.vertex['vertex_id'].tolist() == mesh.vertex_id.tolist()


def test_a_polygon_has_one_value(tmp_path):
    mesh = as_mesh(cube())
    mesh.polygon = torch.arange(12) // 2
    mesh.corner = torch.tensor([[0, 1, 2], [0, 2, 3]]).repeat(6, 1)
    mesh.depth, mesh.part = torch.arange(12.0), torch.arange(12)
    with pytest.warns(UserWarning, match='part of all but the first triangle'):
        back = rewritten(mesh, tmp_path / 'a.ply')
    assert back.channels.face['depth'][:3].tolist() == [0.5, 0.5, 2.5]


@pytest.mark.parametrize(
    'transform', [T.RandomRotate((90, 90), 0), MT.RandomMirror(p=1), T.Compose([])]
)
def test_normals_follow_a_transform(tmp_path, transform):
    ball = sphere(2)
    path = ply(tmp_path / 'a.ply', ball, zip(('nx', 'ny', 'nz'), ball.pos.numpy().T))
    back = rewritten(transform(read_mesh(path)), tmp_path / 'b.ply')
    normals = torch.stack([back.channels.vertex[f'n{axis}'] for axis in 'xyz'], 1)
    untouched = isinstance(transform, T.Compose)
    assert (normals - back.pos).abs().max() <= (1e-7 if untouched else 0.05)


@pytest.mark.filterwarnings('error')
def test_writing_names_what_the_mesh_has_no_place_for(save, tmp_path):
    text = 'v 0 0 0\nv 1 0 0\nv 0 1 0\nusemtl a\nf 1 2 3\nusemtl b\nf 3 2 1\n'
    with pytest.warns(UserWarning, match="without its lines, 'material' names"):
        write_mesh(read_mesh(save('a.obj', text + 'l 1 2\n')), tmp_path / 'b.ply')
    write_mesh(read_mesh(save('a.obj', text), 'material'), tmp_path / 'b.obj')
    write_mesh(read_mesh(tmp_path / 'b.obj'), tmp_path / 'b.ply')
