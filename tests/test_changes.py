"""The changes of benchmark/changes.py keep the surface, its labels and its colours."""

import changes
import numpy as np
import pytest
import torch
from meshes import terraces
from PIL import Image

import torch_geometric_mesh.transforms as MT
from torch_geometric_mesh.data.channels import Channels
from torch_geometric_mesh.geometry import face_areas_normals


@pytest.fixture(scope='module')
def mesh(tmp_path_factory):
    """Its texture and its vertex colours both grow redder along x."""
    path = tmp_path_factory.mktemp('texture') / 'ramp.png'
    ramp = np.zeros((256, 256, 3), np.uint8)
    ramp[..., 0] = np.arange(256)
    Image.fromarray(ramp).save(path)
    data = terraces()
    uv = 0.5 + data.pos[:, :2] / 25
    data.uv, data.texture_paths = uv[data.face.T], [str(path)]
    data.texture_id = torch.zeros_like(data.y)
    data.channels = Channels(vertex={'color': (255 * uv[:, [0, 0, 0]]).byte()})
    return data


def by_class(meshes):
    """The area of each class, and its mean red in the texture and on the vertices."""
    rows = []
    for mesh in meshes:
        area = face_areas_normals(mesh.coordinates(), mesh.face)[0].float()
        red = MT.TextureStats()(mesh).tex[:, 0], mesh.channel('color')[:, 0] / 255
        values = area[:, None] * torch.stack([torch.ones_like(area), *red], 1)
        rows.append(torch.stack([values[mesh.y == label].sum(0) for label in (3, 7)]))
    return sum(rows)


@pytest.mark.parametrize('name', changes.CHANGES)
def test_a_change_keeps_each_class_with_its_area_and_colour(mesh, name):
    changed = changes.CHANGES[name](mesh)
    copies = 2 if name in ('two_sided', 'two_sites') else 1
    growth = {'four_times': 4, 'sixteen_times': 16, 'quarter': 0.25}.get(name, copies)
    faces = sum(part.num_nodes for part in changed)
    assert faces == pytest.approx(growth * mesh.num_nodes, rel=0.02)
    close = {'rtol': 0.08 if name == 'quarter' else 0.01, 'atol': 0}
    torch.testing.assert_close(by_class(changed), copies * by_class([mesh]), **close)
    before, after = (m.coordinates()[m.face] for m in (mesh, changed[0]))
    assert not after.equal(before)
