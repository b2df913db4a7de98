import ast
import os
import shutil
import subprocess
import sys
from pathlib import Path

import torch_geometric_mesh

ORDER = [
    'utils',
    'geometry',
    'data',
    'io',
    'transforms',
    'datasets',
    'nn',
    'pipeline',
    'training',
    'visualization',
    'cli',
]


def test_a_folder_imports_only_from_those_above_it():
    root = Path(torch_geometric_mesh.__file__).parent
    for path in root.glob('*/*.py'):
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.ImportFrom) and node.level == 2 and node.module:
                target = node.module.split('.')[0]
                assert ORDER.index(target) < ORDER.index(path.parent.name), path


def test_layers_transforms_and_prediction_load_no_heavy_extras():
    code = (
        'import sys, torch_geometric_mesh.nn, torch_geometric_mesh.training;'
        "print({'lightning', 'matplotlib', 'trimesh'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, '-c', code]).strip() == b'set()'


def test_a_wheel_needs_no_compiler_and_runs_the_quick_start(
    tmp_path, scenes
):  # Scenario 34
    source, site = tmp_path / 'source', tmp_path / 'site'
    checkout = Path(__file__).parents[1]
    shutil.copytree(checkout / 'torch_geometric_mesh', source / 'torch_geometric_mesh')
    for name in ('pyproject.toml', 'README.md'):
        shutil.copy(checkout / name, source)
    env = os.environ | {'CC': 'false', 'CXX': 'false', 'PYTHONPATH': str(site)}

    def python(*args):
        return subprocess.check_output([sys.executable, *args], cwd=tmp_path, env=env)

    python(
        '-m', 'pip', 'install', '--no-deps', '--no-build-isolation', '-t', site, source
    )
    quick_start = f"""
import torch_geometric_mesh.cli as cli
assert cli.__file__.startswith({str(site)!r})
assert not cli.main(['train', {str(scenes)!r}, '--out', 'm.pt', '--max-steps', '1'])
assert not cli.main(['predict', 'm.pt', {str(scenes / 'test')!r}, '--out', '.'])
assert not cli.main(['view', '5.ply', '--out', 'page.html'])
"""
    python('-c', quick_start)
    assert len((tmp_path / '5.txt').read_text().split()) == 1152
