import os
from pathlib import Path

import pytest
import torch
from meshes import BROKEN, terraces

from torch_geometric_mesh.io import write_mesh
from torch_geometric_mesh.training import train


@pytest.fixture(autouse=True)
def seed():
    torch.manual_seed(0)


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
    train(scenes, path, max_steps=60, log=False)
    return path
