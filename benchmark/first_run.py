"""What the first `train` and `predict` after installing take longer than later ones.

It runs both with an empty cache of compiled kernels and then again, on two small shapes
and on a textured tile of the synthetic town. With --kernels it lists what was compiled.
"""

import argparse
import compileall
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import trimesh

import torch_geometric_mesh
from torch_geometric_mesh.datasets import SyntheticTown
from torch_geometric_mesh.io import write_labels, write_mesh

TARGET = 5.0

# The command, which then prints the seconds of each kernel, with those that it calls.
TIMED = """
import json, sys
from numba.core import event
from torch_geometric_mesh.cli import main

with event.install_recorder('numba:compile') as recorder:
    code = main(sys.argv[1:])
starts, rows = [], []
for at, step in recorder.buffer:
    if step.is_start:
        starts.append(at)
    elif (start := starts.pop()) and not starts:
        function = step.data['dispatcher'].py_func
        rows.append((at - start, f'{function.__module__}.{function.__name__}'))
print(json.dumps(rows))
sys.exit(code)
"""


def write_shapes(folder):
    for number in range(2):  # Of so many faces that they are simplified, as scans are.
        shape = trimesh.creation.icosphere(5).apply_scale([1, 2, 3 + number])
        shape.export(folder / f'{number}.ply')
        labels = shape.triangles_center[:, 2].round().astype(int).clip(0)
        write_labels(labels, folder / f'{number}.txt')


def write_scene(folder):
    sizes = {'num_tiles': (1, 0, 0), 'faces_per_tile': 2000}
    write_mesh(SyntheticTown(folder.parent, log=False, **sizes)[0], folder / 'town.ply')


def run(root, *args):
    """The seconds of a command, and those of each kernel that it compiled."""
    env = os.environ | {'NUMBA_CACHE_DIR': str(root / 'compiled')}
    command, start = [sys.executable, '-c', TIMED, *args], time.monotonic()
    result = subprocess.run(command, cwd=root, env=env, capture_output=True, text=True)
    if result.returncode:
        raise SystemExit(result.stderr)
    return time.monotonic() - start, json.loads(result.stdout)


def measure(name, root, lists_kernels):
    commands = {
        'train': 'train meshes --out {0}.pt --max-steps 1',
        'predict': 'predict {0}.pt meshes --out {0}',
    }
    for command, text in commands.items():
        first, kernels = run(root, *text.format('first').split())
        later, _ = run(root, *text.format('later').split())
        print(
            f'{command} on {name}: {first:.1f} s at first and {later:.1f} s later, so '
            f'{first - later:.1f} s more (target: {TARGET:g}); {len(kernels)} kernels '
            f'compiled in {sum(seconds for seconds, _ in kernels):.1f} s',
            flush=True,
        )
        for seconds, kernel in sorted(kernels, reverse=True) if lists_kernels else ():
            print(f'{seconds:8.2f} s  {kernel}')


def main():
    inputs = {'scene': write_scene, 'shapes': write_shapes}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('--only', choices=inputs)
    parser.add_argument('--kernels', action='store_true')
    args = parser.parse_args()
    # As pip does, so that Python's own compiling is no part of the first run.
    compileall.compile_dir(torch_geometric_mesh.__path__[0], quiet=1)
    for name in [args.only] if args.only else inputs:
        with tempfile.TemporaryDirectory() as root:
            Path(root, 'meshes').mkdir()
            inputs[name](Path(root, 'meshes'))
            measure(name, Path(root), args.kernels)


if __name__ == '__main__':
    main()
