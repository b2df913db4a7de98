import pytest
import scipy.sparse as sp
import torch
from meshes import (
    georeferenced,
    grid,
    join,
    moved,
    pear,
    soup,
    sphere,
    terraces,
    with_unused_vertex,
)
from scipy.sparse.csgraph import connected_components
from torch_geometric.data import Batch, Data
from torch_geometric.utils import coalesce, scatter

import torch_geometric_mesh.transforms as MT
from torch_geometric_mesh.geometry import face_areas_normals

BOTH = [MT.ShapePyramid(40, 10), MT.ScenePyramid()]


def assert_same(first, second, tolerance=2e-3):
    for a, b in zip(first.pyramid, second.pyramid):
        torch.testing.assert_close(a, b, atol=tolerance, rtol=tolerance)


@pytest.mark.parametrize('transform', BOTH)
def test_patches_are_connected_and_linked_where_their_faces_are(transform):
    mesh = transform(MT.FaceAdjacency()(pear()))
    faces, patches, regions = mesh.pyramid
    assert tuple(level.x.size(1) for level in mesh.pyramid) == transform.channels
    assert coalesce(faces.edge_index).equal(mesh.edge_index)
    a, b = faces.parent[mesh.edge_index]
    assert coalesce(patches.edge_index).equal(coalesce(torch.stack([a, b])[:, a != b]))
    inner = mesh.edge_index[:, a == b].numpy()
    graph = sp.coo_array(([1] * inner.shape[1], tuple(inner)), (320, 320))
    assert connected_components(graph)[0] == len(patches.x)
    for level, above in [(faces, patches), (patches, regions)]:
        total = scatter(level.share, level.parent)
        torch.testing.assert_close(total, torch.ones(len(above.x)))


def test_sizes_against_plain_sums():
    mesh = MT.ScenePyramid()(terraces())
    faces, patches, _ = mesh.pyramid
    area, normal = face_areas_normals(mesh.pos, mesh.face)
    total = scatter(area, faces.parent)
    close = {'atol': 1e-4, 'rtol': 1e-3}
    torch.testing.assert_close(patches.x[:, 0], total.sqrt(), **close)
    torch.testing.assert_close(faces.x[:, 15], normal[:, 2], **close)
    # The midpoints of a triangle's sides integrate a quadratic exactly.
    points = (mesh.pos[mesh.face] + mesh.pos[mesh.face.roll(1, 0)]).double() / 2
    mean, square = (
        scatter(area[:, None] * x.mean(0), faces.parent) / total[:, None]
        for x in (points, points**2)
    )
    radius = (square - mean**2).sum(1).sqrt().float()
    torch.testing.assert_close(patches.x[:, 1], radius, atol=2e-3, rtol=2e-3)


def test_a_sphere_is_convex_and_has_known_distances():
    faces, patches, _ = MT.ShapePyramid()(sphere(4)).pyramid
    radius = (4 * torch.pi) ** -0.5
    assert (faces.x[:, 10] > 0).all()
    geodesic, straight, inner = patches.x[:, [15, 18, 25]].mean(0).tolist()
    assert geodesic == pytest.approx(torch.pi / 2 * radius, rel=0.1)
    assert straight == pytest.approx(4 / 3 * radius, rel=0.05)
    assert inner == pytest.approx(-1 / (2 * radius), rel=0.1)


def test_a_faces_own_features_and_links_need_no_pose_or_unit():
    mesh = MT.RandomWarp(0.3)(pear())
    turned = MT.RandomRotate3D(180)(moved(mesh, 40.0, 1000))
    a, b = (BOTH[0](m).pyramid[0] for m in (mesh, turned))
    own = [*range(5), *range(8, 15)]  # The others are of the patch, which pose decides.
    torch.testing.assert_close(
        (a.x[:, own], a.edge_attr), (b.x[:, own], b.edge_attr), atol=1e-4, rtol=0
    )


def test_an_aligned_shape_has_one_pyramid_in_any_pose_but_has_a_hand():
    def describe(mesh):
        return BOTH[0](MT.AlignAxes()(mesh))

    mesh = MT.RandomWarp(0.3)(pear())
    turned = MT.RandomRotate3D(180)(moved(mesh, 40.0, 1000))
    assert_same(describe(mesh), describe(turned), 0.02)
    mirrored = describe(MT.RandomMirror(p=1)(mesh))
    hands = [
        m.pyramid[1].x[m.pyramid[0].parent, -1] for m in (describe(mesh), mirrored)
    ]
    assert torch.corrcoef(torch.stack(hands))[0, 1] < -0.5


@pytest.mark.parametrize('transform', BOTH)
def test_place_seams_unused_vertices_and_face_order_do_not_matter(transform):
    mesh = moved(pear())
    expected = transform(mesh)
    for other in (georeferenced(mesh), soup(mesh), with_unused_vertex(mesh, 5)):
        assert_same(transform(other), expected)
    order = torch.randperm(320)
    shuffled = transform(Data(pos=mesh.pos, face=mesh.face[:, order])).pyramid[0]
    assert shuffled.parent.equal(expected.pyramid[0].parent[order])


def test_seeds():
    def parent(seed):
        return MT.ScenePyramid(seed=seed)(terraces()).pyramid[0].parent

    assert parent(3).equal(parent(3)) and not parent(None).equal(parent(None))


@pytest.mark.parametrize('transform', BOTH)
def test_broken_meshes(transform, broken):
    faces, *_ = levels = transform(broken).pyramid
    assert len(faces.x) == broken.face.size(1)
    assert all(x.isfinite().all() for level in levels for x in level if x is not None)


def test_islands_do_not_multiply_the_patches():
    mesh = join(*(moved(grid(1, 1), 3.0 * i) for i in range(300)))
    assert [len(level.x) for level in BOTH[0](mesh).pyramid] == [600, 40, 10]


def test_a_batch_offsets_every_level():
    meshes = [BOTH[1](moved(m)) for m in (pear(), terraces())]
    batch = Batch.from_data_list(meshes)
    first, second = (mesh.pyramid for mesh in meshes)
    for i in range(2):
        expected = torch.cat([first[i].parent, second[i].parent + len(first[i + 1].x)])
        assert batch.pyramid[i].parent.equal(expected)
    assert batch.pyramid[2].edge_index.max() == len(batch.pyramid[2].x) - 1
    assert_same(batch[1], meshes[1], 0)
    with pytest.raises(ValueError, match='crop before'):
        meshes[0].subgraph(torch.arange(9))
