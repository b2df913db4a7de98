import pytest
import torch
import torch_geometric.transforms as T
from meshes import cube, georeferenced, grid, soup, tetrahedron
from torch_geometric.data import Batch, Data

import torch_geometric_mesh.transforms as MT
from torch_geometric_mesh.data import Channels, MeshData, Structure, as_mesh

prepare = T.Compose([MT.KMeansClusters(3), MT.FaceAdjacency()])


def assert_same(a, b):
    assert set(a.keys()) == set(b.keys())
    for key, value in a:
        assert torch.equal(value, b[key]) if torch.is_tensor(value) else value == b[key]


@pytest.mark.parametrize('order', [('pos', 'face'), ('face', 'pos')])
def test_batching_offsets_and_unbatching(order):
    parts = []
    for source in (cube(), grid(2, 3), tetrahedron()):
        mesh = MeshData()
        for key in order:
            mesh[key] = source[key]
        parts.append(prepare(mesh))
    batch = Batch.from_data_list(parts)

    assert batch.batch.tolist() == [0] * 12 + [1] * 12 + [2] * 4
    assert torch.equal(batch.face[:, 12:24], parts[1].face + 8)
    assert torch.equal(batch.weld[20:], parts[2].weld + 20)
    assert torch.equal(batch.cluster[12:24], parts[1].cluster + parts[0].num_clusters)
    assert torch.equal(batch.edge_index[:, -12:], parts[2].edge_index + 24)
    assert batch.validate()
    for before, after in zip(parts, batch.to_data_list()):
        assert_same(before, after)
    assert_same(batch[1:][0], parts[1])


def test_saves_and_loads_without_unpickling_code(tmp_path):
    mesh = prepare(georeferenced(cube(), texture_paths=['a.png']))
    torch.save(mesh, tmp_path / 'mesh.pt')
    loaded = torch.load(tmp_path / 'mesh.pt', weights_only=True)
    assert isinstance(loaded, MeshData)
    assert_same(mesh, loaded)


def test_subgraph_knows_levels_when_vertices_and_faces_are_as_many():
    mesh = prepare(tetrahedron())
    mesh.y = torch.tensor([10, 11, 12, 13])
    mesh.vertex_heat = torch.tensor([0.0, 1.0, 2.0, 3.0])
    mesh.weight = torch.tensor([5, 6, 7, 8])
    part = mesh.subgraph(torch.tensor([2]))
    assert (part.y.tolist(), part.weight.tolist(), part.num_nodes) == ([12], [7], 1)
    assert part.vertex_heat.tolist() == [1, 2, 3]
    assert torch.equal(part.pos[part.face], mesh.pos[mesh.face[:, 2:3]])
    assert part.cluster.tolist() == [0]
    assert part.edge_index.numel() == 0


def test_subgraph_keeps_seams_closed_and_takes_masks():
    mesh = MT.FaceAdjacency()(soup(cube()))
    mesh.edge_attr = mesh.edge_index.T.clone()
    part = mesh.subgraph(torch.arange(12) >= 4)
    assert part.validate()
    assert torch.equal(part.edge_attr.T - 4, part.edge_index)
    assert torch.equal(MT.FaceAdjacency()(part).edge_index, part.edge_index)
    assert_same(part, mesh.subgraph(torch.arange(4, 12)))


def test_coordinates_are_exact_until_moved():
    mesh = georeferenced(grid(3, 3, noise=0.1))
    assert mesh.pos.dtype == torch.float32
    assert torch.equal(mesh.coordinates(), mesh.file_pos)
    mesh.pos = mesh.pos + 2
    torch.testing.assert_close(mesh.coordinates(), mesh.file_pos + 2, atol=1e-6, rtol=0)


def test_float64_stays_on_the_cpu():
    mesh = georeferenced(cube()).to('meta')
    assert mesh.pos.is_meta and mesh.origin.is_cpu and mesh.file_pos.is_cpu


def test_plain_data_moves_vertex_values_to_faces():
    data = grid(1, 1)
    data.y, data.x = torch.tensor([7, 7, 3, 3]), torch.tensor([[0.0], [3], [6], [9]])
    mesh = as_mesh(data)
    assert mesh.y.tolist() == [3, 7]
    assert mesh.x.flatten().tolist() == [5, 4]
    data.y = torch.tensor([4])
    assert as_mesh(data).subgraph(torch.tensor([1, 0])).y.tolist() == [4]


def test_plain_data_with_vertex_edges_is_refused():
    with pytest.raises(ValueError, match='links vertices'):
        as_mesh(T.FaceToEdge(remove_faces=False)(cube()))
    with pytest.raises(ValueError, match="'pos' and 'face'"):
        as_mesh(Data(pos=torch.zeros(3, 3)))


@pytest.mark.parametrize(
    'transform', [T.FaceToEdge(), T.SamplePoints(5), T.FixedPoints(5)]
)
def test_validate_catches_stock_transforms_that_take_nodes_for_vertices(transform):
    mesh = as_mesh(grid(1, 3))
    mesh.pos, mesh.weld = mesh.pos[:6], mesh.weld[:6]
    mesh.face = mesh.face.clamp(max=5)
    assert mesh.validate()
    with pytest.raises(ValueError, match='invalid MeshData'):
        transform(mesh).validate()


def test_labels_belong_to_faces_when_vertices_are_as_many():
    data = tetrahedron()
    data.y = torch.arange(4)
    assert as_mesh(data).y.tolist() == [0, 1, 2, 3]


def test_channels_survive_crops_batches_and_saving(tmp_path):
    mesh, bare = as_mesh(grid(2, 1)), as_mesh(cube())
    height = mesh.pos[:, 0].to(torch.uint16)
    mesh.channels = Channels({'id': torch.arange(4)}, {'x': height})
    bare.channels = Channels()
    torch.save(mesh.subgraph(torch.tensor([3, 0])), tmp_path / 'a.pt')
    part = torch.load(tmp_path / 'a.pt', weights_only=True)
    assert part.channels.vertex['x'].dtype == torch.uint16
    torch.testing.assert_close(part.channel('x'), part.centroids()[:, :1])
    both = Batch.from_data_list([part, mesh])
    assert both.channel('id').flatten().tolist() == [3, 0, 0, 1, 2, 3]
    mixed = Batch.from_data_list([bare, mesh])
    assert 'id' in mixed[1].channels
    with pytest.raises(ValueError, match="no property 'id'; it has none"):
        mixed.channel('id')


def test_a_structure_declares_its_own_batching(monkeypatch):
    monkeypatch.setattr(Structure, 'registry', {})

    class Landmarks(Structure):
        name, made_by = 'landmarks', 'FindLandmarks'
        increment = classmethod(lambda cls, data, key: data.num_vertices)
        view = classmethod(lambda cls, data: data.pos[data.landmarks_vertex])

    first, second = as_mesh(cube()), as_mesh(tetrahedron())
    with pytest.raises(ValueError, match='apply FindLandmarks'):
        _ = first.landmarks
    first.landmarks_vertex, second.landmarks_vertex = torch.tensor([[7], [3]])
    found = Batch.from_data_list([first, second]).landmarks
    assert found.tolist() == [[1, 1, 1], [0, 0, 3]]
