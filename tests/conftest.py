import os
from importlib import import_module
from pathlib import Path

import pytest
import torch
from meshes import BROKEN, terraces
from safetensors.torch import save_file

from torch_geometric_mesh.io import write_mesh
from torch_geometric_mesh.training import train
from torch_geometric_mesh.transforms import ImageEncoder
from torch_geometric_mesh.utils.kernel import torch_threads


@pytest.fixture(autouse=True)
def seed():
    torch.manual_seed(0)


@pytest.fixture(autouse=True)
def no_line_about_compiling(monkeypatch):
    """Which test compiles a kernel depends on their order, so none may print that."""
    command = import_module('torch_geometric_mesh.cli.main')
    monkeypatch.setattr(command, '_say_compiling', None)


@pytest.fixture(scope='session')
def real_data():
    if 'TGMESH_DATA' not in os.environ:
        pytest.skip('TGMESH_DATA is not set')
    return Path(os.environ['TGMESH_DATA'])


@pytest.fixture(params=BROKEN)
def broken(request):
    return BROKEN[request.param].clone()


@pytest.fixture(params=['cpu', 'cuda'])
def device(request):
    if request.param == 'cuda' and not torch.cuda.is_available():
        pytest.skip('needs a CUDA device')
    return request.param


@pytest.fixture
def save(tmp_path):
    def save(name, content):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save


@pytest.fixture(scope='session')
def scenes(tmp_path_factory):
    root = tmp_path_factory.mktemp('scenes')
    for seed, split in enumerate(['train', 'train', 'val', 'val', 'val', 'test']):
        mesh = terraces(seed=seed)
        mesh.class_names = ['0', '1', '2', 'flat', '4', '5', '6', 'slope']
        write_mesh(mesh, root / split / f'{seed}.ply')
    return root


@pytest.fixture(scope='session')
def scene_model(scenes, tmp_path_factory):
    path = tmp_path_factory.mktemp('model') / 'model.pt'
    with torch_threads(2):  # Most other tests run on one.
        train(scenes, path, max_steps=60, log=False)
    return path


@pytest.fixture(scope='session')
def encoder_folder(tmp_path_factory):
    """A tiny ResNet with random weights, stored as timm stores its own."""
    torch.manual_seed(0)
    layers = {('conv1', 'bn1'): (4, 3, 7)}
    for stage, before, after in (
        ('layer1.0', 4, 4),
        ('layer2.0', 4, 8),
        ('layer3.0', 8, 16),
    ):
        layers[f'{stage}.conv1', f'{stage}.bn1'] = after, before, 3
        layers[f'{stage}.conv2', f'{stage}.bn2'] = after, after, 3
        if before != after:
            layers[f'{stage}.downsample.0', f'{stage}.downsample.1'] = after, before, 1
    state = {}
    for (conv, norm), (out, into, side) in layers.items():
        state[f'{conv}.weight'] = torch.randn(out, into, side, side) / (
            side * into**0.5
        )
        state |= {
            f'{norm}.{k}': torch.rand(out) + 0.5 for k in ('weight', 'running_var')
        }
        state |= {f'{norm}.{k}': torch.randn(out) / 9 for k in ('bias', 'running_mean')}
    folder = tmp_path_factory.mktemp('encoder')
    save_file(state, folder / 'model.safetensors')
    return folder


@pytest.fixture(scope='session')
def encoder(encoder_folder):
    return ImageEncoder.pretrained(encoder_folder)
