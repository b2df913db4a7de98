"""Pose and size reach the network only where the labels need them."""

import pytest
import torch
from meshes import pear, sphere

import torch_geometric_mesh.transforms as MT
from torch_geometric_mesh.data import as_mesh
from torch_geometric_mesh.data.channels import Channels
from torch_geometric_mesh.pipeline.preparation import scaled
from torch_geometric_mesh.pipeline.recipes import choose_recipe
from torch_geometric_mesh.training import load_model, train


def pebble(labelling, size=1.0):
    """A synthetic shape, bent and turned at random, and then labelled as it lies."""
    mesh = MT.RandomRotate3D(180)(MT.RandomWarp(0.1)(as_mesh(sphere(2))))
    mesh = scaled(mesh, size)
    mesh.y = labelling(mesh).long()
    return mesh


def upper(mesh):
    return mesh.centroids()[:, 2] > mesh.centroids()[:, 2].mean()


def large(mesh):
    return (mesh.pos.std(0).norm() > 1.5).expand(mesh.num_nodes)


def test_pose_features_of_a_sphere():
    x = MT.PoseFeatures()(scaled(as_mesh(sphere()), 5)).x
    assert torch.allclose(x[:, :3], x[:, 3:6], atol=0.05)
    assert torch.allclose(x[:, 6], torch.tensor(5.0), rtol=0.01)


def test_a_class_on_top_is_learnt(tmp_path, capsys):
    meshes = [pebble(upper) for _ in range(6)]
    train(meshes, tmp_path / 'm.pt', kind='shape', max_steps=40)
    assert 'depend on the pose' in capsys.readouterr().err
    model, new = load_model(tmp_path / 'm.pt'), pebble(upper, 1000)
    assert model.recipe.keeps == ['pose']
    assert (model.predict(new).y == new.y).float().mean() > 0.85


def test_classes_by_size_are_learnt_and_another_unit_is_refused(tmp_path):
    meshes = [pebble(large, size) for size in (1, 2) * 4]
    model = train(meshes, tmp_path / 'm.pt', kind='shape', max_steps=120, log=False)
    assert model.recipe.keeps == ['size']
    for new in (pebble(large, 1), pebble(large, 2)):
        assert model.predict(new).y.equal(new.y)
    with pytest.raises(ValueError, match='another unit'):
        model.predict(scaled(new, 1000))
    assert model.predict(scaled(new, 1000), scale=0.001).y.equal(new.y)


def test_a_common_pose_is_not_kept_if_form_or_colour_explains_the_labels():
    assert not choose_recipe([pear(n) for n in range(4)], kind='shape').keeps
    meshes = [pebble(upper) for _ in range(4)]
    for mesh in meshes:
        is_red = mesh.pos[:, 2:] > mesh.centroids()[:, 2].mean()
        mesh.channels = Channels({}, {'color': (is_red * torch.eye(3)[0] * 255).byte()})
    assert choose_recipe(meshes, kind='shape').keeps == ['pose']
    assert not choose_recipe(meshes, kind='shape', vertex_colors=True).keeps
