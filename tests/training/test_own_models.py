"""Users' networks, transforms and inputs, through train, save and tgmesh predict."""

import os
import runpy
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
import torch_geometric.transforms as T
from meshes import grid, pear, terraces
from plyfile import PlyData, PlyElement
from torch_geometric.nn import MLP, GraphSAGE
from torch_geometric.utils import scatter

import torch_geometric_mesh.transforms as MT
from torch_geometric_mesh import training
from torch_geometric_mesh.cli import main
from torch_geometric_mesh.data import StructuredData
from torch_geometric_mesh.io import read_mesh, write_mesh

EXAMPLES = Path(__file__).parents[2] / 'examples'


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def accuracy(model, path, truth):
    assert main(['predict', model, path, '--out', 'out']) == 0
    return (read_mesh(f'out/{Path(path).stem}.ply').y == truth).float().mean()


def test_a_stock_model_with_stock_transforms():
    for seed in range(3):
        write_mesh(terraces(12, seed), f'meshes/{seed}.ply')
    features = MT.FaceGeomFeatures(positions=False)
    recipe = training.Recipe(
        'sage',
        'shape',
        GraphSAGE,
        {'in_channels': 7, 'hidden_channels': 32, 'num_layers': 2},
        prepare=[MT.FaceAdjacency()],
        augment=[T.RandomRotate(30, 2), features],
        finish=[features],
    )
    training.train('meshes', 'sage.pt', model=recipe, max_steps=100, lr=0.01)
    new = terraces(12, seed=9)
    truth = new.pop('y')
    write_mesh(new, 'new.obj')
    assert accuracy('sage.pt', 'new.obj', truth) > 0.95
    assert training.load_model('sage.pt').recipe == replace(recipe, lr=0.01)


def test_the_example_of_an_own_network_predicts_in_a_fresh_process():
    names = runpy.run_path(str(EXAMPLES / 'own_network.py'), run_name='__main__')
    truth = names['scores'].confusion.sum(1)
    assert names['scores'].accuracy > 2 * 100 * truth.max() / truth.sum()
    write_mesh(names['val'][0], 'new.ply')
    code = """
from torch_geometric_mesh.cli import main
command = ['predict', 'out/own.pt', 'new.ply', '--out', 'out']
assert main(command) == 1 and main([*command, '--plugin', 'own_network']) == 0
"""
    path = os.pathsep.join([str(EXAMPLES), os.getenv('PYTHONPATH', '')])
    env = os.environ | {'PYTHONPATH': path}
    result = subprocess.run([sys.executable, '-c', code], env=env, capture_output=True)
    assert result.returncode == 0 and b'--plugin own_network' in result.stderr
    expected = names['model'].classes.decode(
        names['model'].predict(read_mesh('new.ply')).y
    )
    assert (read_mesh('out/new.ply').y == expected).float().mean() > 0.999


def scan(path, seed, columns, labelled=True):
    """A flat sheet with random squares of class 1, which only ``columns`` reveal."""
    mesh, rng = grid(16, 16), np.random.default_rng(seed)
    corners = mesh.pos[mesh.face.T].flatten(0, 1).numpy()  # No face shares a vertex.
    cell = (mesh.pos[mesh.face].mean(0)[:, :2] // 4).long().numpy()
    y = rng.integers(2, size=(4, 4))[cell[:, 0], cell[:, 1]]
    values = dict(zip('xyz', corners.T))
    for name, dtype in columns.items():
        values[name] = (60 + 100 * y.repeat(3) + rng.normal(0, 9, 1536)).astype(dtype)
    vertex = np.rec.fromarrays(list(values.values()), names=list(values))
    face = np.zeros(512, [('vertex_indices', 'i4', 3)])
    face['vertex_indices'] = np.arange(1536).reshape(-1, 3)
    Path(path).parent.mkdir(exist_ok=True)
    parts = [PlyElement.describe(vertex, 'vertex'), PlyElement.describe(face, 'face')]
    PlyData(parts).write(path)
    if labelled:
        np.savetxt(Path(path).with_suffix('.txt'), y, '%d')
    return torch.from_numpy(y)


def train_on_scans(columns, *options):
    for seed in range(3):
        scan(f'meshes/{seed}.ply', seed, columns)
    assert (
        main(['train', 'meshes', '--out', 'm.pt', '--max-steps', '50', *options]) == 0
    )
    scan('bare.ply', 9, {}, labelled=False)
    return accuracy('m.pt', 'new.ply', scan('new.ply', 9, columns, labelled=False))


def test_classes_that_only_vertex_colours_tell_apart(capsys):
    assert train_on_scans(dict.fromkeys(['red', 'green', 'blue'], 'u1')) > 0.95
    assert 'trained with colour' not in capsys.readouterr().err
    assert main(['predict', 'm.pt', 'bare.ply', '--out', 'out']) == 0
    assert 'trained with colour' in capsys.readouterr().err


@pytest.mark.parametrize('kind', ['shape', 'scene'])
def test_classes_that_only_a_property_tells_apart(kind, capsys):
    options = '--inputs', 'intensity', '--kind', kind, '--batch-size', '1'
    assert train_on_scans({'intensity': 'f4'}, *options) > 0.95
    assert main(['predict', 'm.pt', 'bare.ply', '--out', 'out']) == 1
    assert 'bare.ply: the model needs intensity' in capsys.readouterr().err


def test_labels_are_no_input(capsys):
    for seed in range(2):
        write_mesh(pear(seed), f'meshes/{seed}.ply')  # With class colours.
    assert not training.train('meshes', 'm.pt', max_steps=1).recipe.colors
    assert main(['train', 'meshes', '--out', 'n.pt', '--inputs', 'label']) == 1
    assert "'label' holds the labels" in capsys.readouterr().err


@training.register
class Cells:
    """A stand-in with a node for each occupied square of side 2."""

    def __call__(self, mesh):
        place = mesh.centroids()
        square = ((place - mesh.pos.amin(0))[:, :2] / 2).long()
        node = square.unique(dim=0, return_inverse=True)[1]
        x = MT.FaceGeomFeatures(positions=False)(mesh).x
        cells = StructuredData(pos=scatter(place, node, reduce='mean'))
        cells.x, cells.area = scatter(x, node, reduce='mean'), scatter(x[:, 0], node)
        cells.source_node = node
        if 'y' in mesh:
            cells.y = scatter(mesh.y, node, reduce='max')
        return cells


@training.register
class FirstFaceIs:
    def __init__(self, number):
        self.number = number

    def __call__(self, mesh, probabilities):
        assert len(probabilities) == mesh.num_nodes and 'y' not in mesh
        probabilities[0, self.number] = 2
        return probabilities


@training.register
class Whole(torch.nn.Module):
    def __init__(self, num_classes):
        super().__init__()
        self.mlp = MLP([-1, 16, num_classes], norm=None)

    def forward(self, data, scale=1.0):
        assert data.y is None and 'source_node' not in data
        assert len(data.batch) == data.num_nodes
        return scale * self.mlp(data.x)


def test_a_stand_in_is_trained_and_its_labels_reach_every_face(
    device, monkeypatch, capsys
):
    monkeypatch.setattr(torch.cuda, 'is_available', lambda: device == 'cuda')
    recipe = training.Recipe('cells', 'scene', Whole, prepare=[Cells()], lr=0.03)
    recipe = replace(recipe, cleanup=[FirstFaceIs(1)], select_by='area', ema=0.9)
    meshes = [terraces(12, seed) for seed in range(4)]
    training.train(meshes, 'm.pt', recipe, max_steps=100, batch_size=2)
    assert 'nodes of the prepared meshes, by area' in capsys.readouterr().err
    model, new = training.load_model('m.pt', device), terraces(12, 9)
    y, confidence = model.predict(new)
    assert (model.classes.decode(y) == new.y).float().mean() > 0.9
    assert y[0] == 1 and y[1] == 0 and confidence[0] < 0.5 < confidence[1]
    assert len(model.trained_on) == 3


@pytest.mark.parametrize(
    'change, cause',
    [
        ({'augment': [lambda mesh: mesh]}, 'which is code'),
        ({'model': type('Mine', (MLP,), {})}, 'cannot hold a Mine.*register'),
        ({'options': {'act': torch.nn.ReLU()}}, 'cannot hold a ReLU'),
        ({'finish': []}, "needs 'x'"),
        ({'finish': [MT.RandomFaceDrop()]}, 'must keep every node'),
        ({'prepare': [MT.RandomCrop(9)]}, "mesh 0: .*must set 'source_node'"),
    ],
)
def test_a_recipe_that_cannot_be_stored_or_used_is_refused_before_training(
    change, cause
):
    class NoStep:
        def on_train_start(self, loop):
            pytest.fail('training began')

    steps = [MT.FaceGeomFeatures(positions=False)]
    options = {'in_channels': 7, 'num_layers': 1}
    recipe = training.Recipe('a', 'shape', MLP, options, augment=steps, finish=steps)
    with pytest.raises(ValueError, match=cause):
        training.train(
            [pear()], 'm.pt', replace(recipe, **change), callbacks=[NoStep()]
        )
