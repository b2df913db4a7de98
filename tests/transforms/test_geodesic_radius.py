import pytest
import torch
import torch_geometric.transforms as T
from meshes import grid, join, moved, plain, soup, sphere, with_unused_vertex
from torch_geometric.data import Batch

import torch_geometric_mesh.transforms as MT
from torch_geometric_mesh.geometry import geodesic_distance


def test_ranges_follow_each_sources_own_largest_distance():
    mesh = MT.GeodesicRadius(70)(grid(30, 10, noise=0.1))
    tokens, vertex = mesh.tokens, mesh.token_group[:, 0]
    distance = geodesic_distance(mesh.pos.double(), mesh.face, vertex)
    for scale, ratio in enumerate([1 / 8, 1 / 4, 1 / 2, 1]):
        expected = distance[:, vertex] <= ratio * distance.amax(1, keepdim=True)
        assert torch.equal(tokens.edge_index(scale), expected.nonzero().T.flip(0))
        assert torch.equal(expected, expected.T) == (ratio == 1)
    assert torch.equal(tokens.nearest[:, 0], distance.argmin(0))
    assert (mesh.face[:, tokens.home] == vertex).any(0).all()
    assert mesh.token_level.nbytes == 70 * 70


def test_tokens_are_even_where_vertices_are_not():
    data = grid(200, 20)
    data.pos[:, 0] = data.pos[:, 0] ** 2 / 400  # Half of them lie in the first quarter.
    mesh = MT.GeodesicRadius(80)(data)
    assert 15 <= (mesh.pos[mesh.token_group[:, 0], 0] < 25).sum() <= 27


def test_interpolation_reproduces_a_smooth_field():
    mesh = MT.GeodesicRadius(300)(soup(sphere(3)))
    found = mesh.tokens.to_faces(mesh.pos[mesh.token_group[:, 0]])
    assert (found - mesh.centroids()).norm(dim=1).max() < 0.1


def test_a_flipped_face_a_self_edge_and_a_fin():
    clean = grid(12, 12, noise=0.1)
    dirty = join(clean, plain([[6, 6, 0.5]], torch.empty(0, 3).long()))
    dirty.face[:, 50] = dirty.face[:, 50].flip(0)
    dirty.face = torch.cat(
        [dirty.face, torch.tensor([[3, 3, 4], [84, 85, 169]]).T], dim=1
    )
    before, after = (geodesic_distance(d.pos, d.face, [0]) for d in (clean, dirty))
    torch.testing.assert_close(after[:, :169], before, atol=0.2, rtol=0)
    tokens = MT.GeodesicRadius(500)(dirty).tokens
    assert tokens.masks(0)[0].diag().all() and tokens.masks(3)[0].all()


def test_near_sheets_are_out_of_range():
    mesh = MT.GeodesicRadius(60)(join(grid(5, 5), moved(grid(5, 5), (0, 0, 0.001))))
    sheet = (mesh.pos[mesh.token_group[:, 0], 2] > 0).float()
    source, target = mesh.tokens.edge_index(3)
    assert torch.equal(sheet[source], sheet[target])
    assert mesh.tokens.to_faces(sheet[:, None]).flatten().tolist() == pytest.approx(
        [0] * 50 + [1] * 50
    )


def test_islands_without_a_token_take_the_nearest():
    mesh = MT.GeodesicRadius(2)(
        join(*(moved(grid(1, 1), (x, 0, 0)) for x in (0.0, 5.0, 50.0)))
    )
    x = mesh.tokens.to_faces(mesh.pos[mesh.token_group[:, 0]])[:, 0]
    assert (x[:4] < 2).all() and (x[4:] > 49).all()


@pytest.mark.parametrize('at', [0, 20, 49])
def test_an_unused_vertex_changes_nothing(at):
    data, values = grid(6, 6, noise=0.2), torch.randn(20, 2)
    a, b = (
        MT.GeodesicRadius(20)(d).tokens for d in (data, with_unused_vertex(data, at))
    )
    assert torch.equal(a.level, b.level) and torch.equal(a.home, b.home)
    assert torch.equal(a.to_faces(values), b.to_faces(values))


def test_batches_and_survives_augmentation():
    steps = T.Compose(
        [MT.GeodesicRadius(30), MT.RandomRotate3D(), T.RandomScale((2, 3))]
    )
    first, second = steps(grid(2, 3)), steps(sphere(2))
    batch, values = Batch.from_data_list([first, second]), torch.randn(42, 2)
    assert batch.validate() and batch.tokens.batch.tolist() == [0] * 12 + [1] * 30
    edges = [first.tokens.edge_index(2), second.tokens.edge_index(2) + 12]
    assert torch.equal(batch.tokens.edge_index(2), torch.cat(edges, dim=1))
    assert torch.equal(
        batch.tokens.to_faces(values)[12:], second.tokens.to_faces(values[12:])
    )
    assert torch.equal(
        batch[1].token_level, MT.GeodesicRadius(30)(sphere(2)).token_level
    )


def test_bad_use_is_named():
    with pytest.raises(ValueError, match='ascend'):
        MT.GeodesicRadius(8, ratios=(1, 0.5))
    with pytest.raises(ValueError, match='crop before'):
        MT.GeodesicRadius(8)(grid(2, 2)).subgraph(torch.tensor([0]))
