import io

import numpy as np
import pytest
import torch
import torch_geometric.transforms as T
from meshes import pear

import torch_geometric_mesh.transforms as MT
from torch_geometric_mesh.pipeline import register
from torch_geometric_mesh.pipeline.encoding import decode, encode


@register
class Shift:
    """Its attribute is neither named nor valued as its argument."""

    def __init__(self, millimetres=1):
        self.offset = np.full(3, millimetres / 1000, np.float32)

    def __call__(self, mesh):
        mesh.pos = mesh.pos + torch.from_numpy(self.offset)
        return mesh


@pytest.mark.parametrize(
    'transform',
    [
        Shift(500),
        T.LinearTransformation(torch.arange(9.0).view(3, 3)),  # Keeps the transpose.
        T.Compose([T.NormalizeScale(), MT.RandomStretch(0.5)]),
        T.RandomJitter(0.1),
    ],
)
def test_a_stored_transform_does_the_same(transform):
    torch.save(encode(transform), file := io.BytesIO())
    file.seek(0)
    results = []
    for step in (transform, decode(torch.load(file, weights_only=True))):
        torch.manual_seed(0)
        results.append(step(pear()).pos)
    assert torch.equal(*results) and not torch.equal(results[0], pear().pos)


def test_every_option_is_stored():
    assert encode(T.RandomRotate(30))['options'] == {'degrees': (-30, 30), 'axis': 0}
    assert encode(MT.RandomCrop())['options'] == {'num_faces': 2048, 'strip': 0.0}


@pytest.mark.parametrize('name', ['pyg:Sequential', 'Sequential', 'builtins.print'])
def test_only_listed_classes_are_built(name):
    with pytest.raises(ValueError, match='is none of'):
        decode({'__class__': name, 'options': {}})


def test_a_missing_plugin_is_named_and_not_imported():
    with pytest.raises(ValueError, match=r"'Other'.*plugin='their\.module'"):
        decode({'__class__': 'plugin:Other@their.module', 'options': {}})
