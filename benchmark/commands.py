"""The tgmesh command as users run it: start-up, rates and small meshes."""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from unittest import mock

from common import data_path, seconds, tgmesh

from torch_geometric_mesh.datasets import COSEG, Classes, SyntheticTown
from torch_geometric_mesh.io import write_mesh
from torch_geometric_mesh.pipeline.recipes import choose_recipe
from torch_geometric_mesh.training import (
    Segmenter,
    predict,
    train,
)


def rates(root):
    """Segmenter.predict on one mesh in memory, both models in float32."""
    mesh = SyntheticTown(root, num_tiles=(1, 0, 0), faces_per_tile=500_000, seed=3)[0]
    classes = Classes.from_mapping(dict(enumerate(mesh.class_names)))
    for name in ('surfaceformer', 'nomeformer'):
        model = Segmenter(choose_recipe([mesh], name, texture=False), classes)
        rate = mesh.num_nodes / seconds(lambda m=model: m.predict(mesh), 2)
        print(f'{name}, {mesh.num_nodes:,} faces: {rate:,.0f} a second')


def start(root):
    """What a user waits for before any work, with and without compiled loops."""
    print(f'tgmesh --help: {seconds(lambda: tgmesh("--help")):.3f} s')
    for module in ('torch_geometric', 'torch_geometric_mesh.training'):
        command = [sys.executable, '-c', f'import {module}']
        print(
            f'import {module}: {seconds(lambda c=command: subprocess.run(c), 1):.1f} s'
        )
    mesh = SyntheticTown(root, num_tiles=(1, 0, 0), faces_per_tile=2000)[0]
    write_mesh(mesh, root / 'small/a.ply')
    for label in ('first ever', 'later'):
        with mock.patch.dict(os.environ, NUMBA_CACHE_DIR=str(root / 'numba')):
            begin = time.perf_counter()
            tgmesh('train', root / 'small', '--out', root / label, '--max-steps', 1)
            print(f'{label} train of one step: {time.perf_counter() - begin:.1f} s')


def many(root):
    """Labelling a folder of small meshes."""
    vases = COSEG(data_path(), 'vases', release='meshcnn', val_fraction=0, log=False)
    for number, mesh in enumerate(vases):
        write_mesh(mesh, root / f'vases/{number}.ply')
    model = train(root / 'vases', root / 'vases.pt', max_steps=1, log=False)
    took = seconds(lambda: predict(model, root / 'vases', root / 'out', log=False), 1)
    print(f'predict, {len(vases)} vases: {len(vases) / took:.0f} a second')


if __name__ == '__main__':
    parts = {part.__name__: part for part in (start, rates, many)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('parts', nargs='*', default=list(parts))
    with tempfile.TemporaryDirectory() as folder:
        for name in parser.parse_args().parts:
            parts[name](Path(folder))
