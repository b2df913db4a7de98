import ast
import subprocess
import sys
from pathlib import Path

import torch_geometric_mesh

ORDER = [
    'geometry',
    'data',
    'io',
    'transforms',
    'datasets',
    'nn',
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


def test_layers_and_transforms_load_no_heavy_extras():
    code = (
        'import sys, torch_geometric_mesh.nn, torch_geometric_mesh.transforms;'
        "print({'lightning', 'matplotlib', 'trimesh'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, '-c', code]).strip() == b'set()'
