import csv
from pathlib import Path

import numpy as np
import pytest
import torch
import trimesh
from meshes import pear, terraces

from torch_geometric_mesh.cli import main
from torch_geometric_mesh.data import MeshData
from torch_geometric_mesh.io import write_mesh
from torch_geometric_mesh.pipeline.likeness import Likeness, mean_distance
from torch_geometric_mesh.pipeline.preparation import scaled
from torch_geometric_mesh.training import load_model, train

STORED = Path(__file__).parents[1] / 'training/checkpoints'


def from_trimesh(mesh):
    return MeshData.from_coordinates(
        torch.tensor(mesh.vertices), torch.tensor(mesh.faces.T)
    )


def column(out):
    with open(out / 'predictions.csv', encoding='utf-8-sig') as file:
        return {Path(row['result']).stem: row['unlike'] for row in csv.DictReader(file)}


def test_the_limit_follows_the_spread_of_the_training_tiles():
    def tile(shift):
        return torch.randn(500, 4) + torch.tensor([shift, 0, 0, 0])

    likeness = Likeness.fit([tile(0) for _ in range(10)])
    assert likeness(tile(0)) < 0.5 and likeness(tile(3)) > 1
    assert likeness(4 * tile(0)) > 1
    assert Likeness.fit([tile(0) for _ in range(10)], [tile(3)])(tile(3)) < 0.5
    varied = Likeness.fit([torch.randn(500, 4) + 3 * torch.randn(4) for _ in range(9)])
    assert varied.limit > 2 * likeness.limit


def test_a_tile_between_two_kinds_is_like_them_and_one_beyond_is_not():
    x = torch.randn(4000, 2)
    kinds = [x + torch.tensor([shift, 0]) for shift in (0, 0, 4, 4)]
    likeness = Likeness.fit(kinds)
    assert likeness(x + torch.tensor([2, 0])) < 0.25
    assert likeness(x + torch.tensor([-4, 0])) > 1
    assert likeness(x + torch.tensor([2, 2])) > 1


def test_colour_weighs_half():
    x = torch.randn(4000, 2)
    likeness = Likeness.fit([x], colors=[1])
    form, color = (likeness(x + shift) for shift in torch.eye(2))
    assert color == pytest.approx(form / 2, rel=0.2)


@pytest.mark.parametrize('x', [torch.zeros(1, 1), torch.tensor([[1, torch.nan]] * 5)])
def test_one_degenerate_tile_is_like_itself(x):
    assert Likeness.fit([x])(x) == pytest.approx(0, abs=1e-3)


def test_a_small_part_weighs_little():
    assert mean_distance([(0.5, 90), (3, 10), (None, 5)]) == pytest.approx(0.75)
    assert mean_distance([(None, 5)]) is None


def test_predict_names_scenes_of_another_scale_or_form(scene_model, tmp_path, capsys):
    usual, ball = terraces(seed=9), trimesh.creation.icosphere(3, radius=6)
    ball.vertices += np.random.default_rng(0).normal(0, 0.2, ball.vertices.shape)
    meshes = {'usual': usual, 'small': scaled(usual, 1 / 14), 'big': scaled(usual, 10)}
    for name, mesh in (meshes | {'ball': from_trimesh(ball)}).items():
        write_mesh(mesh, tmp_path / 'in' / f'{name}.ply')

    def predict(model, name, out, *options):
        paths = model, tmp_path / 'in' / name, '--out', tmp_path / out
        assert main(['predict', *map(str, paths), '--up', 'z', *options]) == 0
        lines = capsys.readouterr().err.splitlines()
        return column(tmp_path / out), [line for line in lines if 'is unlike' in line]

    found = {}
    for name in ('usual', 'small', 'big', 'ball'):
        marks, lines = predict(scene_model, f'{name}.ply', name)
        assert [name in line for line in lines] == [True] * (name != 'usual')
        found |= marks
    assert found == {'usual': 'false', 'small': 'true', 'big': 'true', 'ball': 'true'}
    assert predict(scene_model, 'small.ply', 'a', '--scale', '14') == (
        {'small': 'false'},
        [],
    )
    old = STORED / 'v2_surfaceformer_scene.pt'
    assert predict(old, 'small.ply', 'b') == ({'small': ''}, [])


def test_a_model_of_shapes_knows_its_kind_in_any_pose_and_unit(tmp_path):
    meshes = [pear(seed=seed) for seed in range(4)]
    train(meshes, tmp_path / 'm.pt', kind='shape', max_steps=2, log=False)
    model, new = load_model(tmp_path / 'm.pt'), scaled(pear(seed=9), 100)
    new.pos = new.pos.roll(1, 1)
    assert model.examine(new).unlike is False
    assert model.examine(from_trimesh(trimesh.creation.torus(1, 0.2))).unlike
