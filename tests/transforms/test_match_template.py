import pytest
import torch
from meshes import sphere

import torch_geometric_mesh.transforms as MT
from torch_geometric_mesh.data import as_mesh
from torch_geometric_mesh.geometry import face_areas_normals


def lump():
    """A shape without any symmetry."""
    data = sphere(3)
    x, y, z = data.pos.T
    radius = 1 + 0.5 * x * y + 0.4 * z**3 + 0.5 * x.clamp(min=0) ** 4 + 0.3 * y**3
    data.pos = data.pos * radius[:, None] * torch.tensor([1.0, 1.4, 0.7])
    return as_mesh(data)


def test_places_depend_on_neither_pose_nor_unit_and_undo_a_bend():
    match = MT.MatchTemplate.of(lump())
    other = MT.RandomRotate3D(180)(MT.RandomWarp(0.1)(lump()))
    other.pos = 40 * other.pos + 7
    out = match(other)
    assert out.pos.equal(other.pos)
    assert (out.vertex_place - match(lump()).vertex_place).norm(dim=1).mean() < 0.06


def test_each_node_gets_the_place_of_its_faces():
    mesh = MT.ShapePyramid(64, 8)(MT.MatchTemplate.of(lump())(lump()))
    place, features = mesh.vertex_place[mesh.face].mean(0), MT.TemplateFeatures()
    faces, patches, regions = features(mesh).pyramid
    widths = [level.x.size(1) for level in (faces, patches, regions)]
    assert widths == [15, 38 + features.channels, 15 + features.channels]
    own = faces.parent == 5
    assert torch.allclose(patches.x[5, 38:41], faces.share[own] @ place[own], atol=1e-5)
    assert not MT.TemplateFeatures(drop=1)(mesh).pyramid[1].x[:, 38:].any()


def test_directions_are_those_on_the_template_whatever_the_pose():
    upright = lump()
    mesh = MT.RandomRotate3D(180)(upright)
    mesh.vertex_place = upright.pos
    mesh = MT.ShapePyramid(64, 8)(mesh)
    old, before = mesh.pyramid, mesh.pyramid[0].edge_attr.clone()
    faces, patches, regions = new = MT.TemplateDirections()(mesh).pyramid
    gained = tuple(b.x.size(1) - a.x.size(1) for a, b in zip(old, new))
    assert gained == MT.TemplateDirections.channels

    normal = face_areas_normals(upright.pos, upright.face)[1].float()
    center, own = upright.centroids(), faces.parent == 5
    assert torch.allclose(faces.x[:, 15:], torch.cat([normal, center], 1), atol=1e-5)
    assert torch.allclose(patches.x[5, 38:], faces.share[own] @ normal[own], atol=1e-5)
    way = center[faces.edge_index[0]] - center[faces.edge_index[1]]
    expected = before.clone()
    expected[:, [3, 4, 7]] = 2 / 3 * way / way.norm(dim=1, keepdim=True)
    assert torch.allclose(faces.edge_attr, expected, atol=1e-5)
    assert regions.edge_attr.equal(old[2].edge_attr) and old[0].edge_attr.equal(before)


@pytest.mark.parametrize('step', [MT.TemplateFeatures(), MT.TemplateDirections()])
def test_the_features_name_the_missing_step(step):
    with pytest.raises(ValueError, match='apply MatchTemplate'):
        step(MT.ShapePyramid()(lump()))


def test_a_mirror_swaps_classes_and_places():
    mesh = lump()
    mesh.y, mesh.vertex_place = torch.arange(mesh.num_nodes) % 5 - 1, mesh.pos
    out = MT.RandomSwapSides([0, 2, 1, -1], p=1)(mesh)
    assert out.y[:5].tolist() == [-1, 0, 2, 1, -1]
    assert out.pos[:, 0].equal(-mesh.pos[:, 0]) and out.vertex_place.equal(out.pos)


def test_broken_meshes(broken):
    for template, mesh in ((lump(), broken), (as_mesh(broken), lump())):
        mesh = MT.MatchTemplate.of(template)(mesh)
        assert mesh.vertex_place.isfinite().all()
        for level in MT.TemplateDirections()(MT.ShapePyramid()(mesh)).pyramid:
            assert level.x.isfinite().all() and level.edge_attr.isfinite().all()
