"""The examples and the README run from an empty folder."""

import json
import re
import runpy
import shlex
import shutil
import sys
from pathlib import Path

import pytest
from meshes import pear

from torch_geometric_mesh.cli import main
from torch_geometric_mesh.io import read_labels, read_mesh, write_labels, write_mesh

ROOT = Path(__file__).parents[1]


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run(monkeypatch, name, *args):
    monkeypatch.setattr(sys, 'argv', [name, *args])
    return runpy.run_path(str(ROOT / 'examples' / name))


def test_h3d_segmentation(monkeypatch, capsys):
    names = run(monkeypatch, 'h3d_segmentation.py', '--steps', '40')
    assert 'synthetic town' in capsys.readouterr().out and names['scores'].accuracy > 50
    labelled = sum(int((mesh.y >= 0).sum()) for mesh in names['val_dataset'])
    assert names['scores'].confusion.sum() == labelled
    assert read_mesh('out/synthetic_town.ply').y.equal(names['pred'])

    root = names['val_dataset'].root
    names = run(
        monkeypatch,
        'h3d_segmentation.py',
        '--root',
        root,
        '--paper',
        '--steps',
        '1',
        '--variant',
        'L1',
    )
    assert len(names['model'].blocks) == 6 and Path('out/hessigheim_3d.png').exists()


def test_shape_segmentation(monkeypatch, real_data):
    shutil.copytree(real_data / 'labeled_psb/Airplane', 'data/raw/Airplane')
    run(
        monkeypatch,
        'shape_segmentation.py',
        'Airplane',
        '--split',
        'val',
        '--steps',
        '250',
        '--tokens',
        '64',
    )
    assert json.loads(Path('out/Airplane.json').read_text())['accuracy'] > 55


def test_stock_network(monkeypatch):
    assert run(monkeypatch, 'stock_network.py')['scores'].accuracy > 70


def test_readme():  # Scenario 12
    readme = (ROOT / 'README.md').read_text()
    for seed in range(3):
        mesh = pear(seed)
        write_labels(mesh.pop('y'), f'meshes/{seed}.txt')
        write_mesh(mesh, f'meshes/{seed}.obj')
    shutil.copy('meshes/0.obj', 'new.obj')

    commands = re.findall(r'^tgmesh (.*)', readme, re.MULTILINE)
    assert len(commands) == 3
    for command in commands:
        assert (
            main(shlex.split(re.sub(r'--max-time \d+', '--max-time 1', command), True))
            == 0
        )
    assert len(read_labels('out/new.txt')) == 320

    [snippet], names = re.findall(r'```python\n(.*?)```', readme, re.DOTALL), {}
    exec(snippet, names)
    assert names['out'].shape == (320, 16)
