import os
from pathlib import Path

import pytest
import torch
from meshes import BROKEN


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
