"""The tgmesh command as users run it: start-up, small and large meshes, seams."""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from unittest import mock

import torch
from common import TGMESH, data_path, in_new_process, seconds, tgmesh
from torch_geometric.loader import DataLoader

import torch_geometric_mesh.transforms as MT
from torch_geometric_mesh.data import MeshData
from torch_geometric_mesh.datasets import COSEG, Classes, SyntheticTown
from torch_geometric_mesh.io import write_mesh
from torch_geometric_mesh.pipeline.recipe import compose
from torch_geometric_mesh.pipeline.recipes import choose_recipe
from torch_geometric_mesh.training import (
    Segmenter,
    load_model,
    predict,
    train,
)


def seams(root):
    """Labels should change no more often between tiles than between any clusters."""
    size = {'num_tiles': (4, 1, 0), 'faces_per_tile': 100_000}
    for split in ('train', 'val'):
        for number, mesh in enumerate(SyntheticTown(root, split, **size)):
            write_mesh(mesh, root / 'seams' / split / f'{number}.ply')
    options = ['--max-steps', 1000, '--no-texture']
    tgmesh('train', root / 'seams', '--out', root / 'seams.pt', *options)
    model = load_model(root / 'seams.pt')
    mesh = MT.FaceAdjacency()(model.prepare(mesh))
    pred, tile = model.predict(mesh).y, torch.empty_like(mesh.y)
    recipe = model.recipe
    for i, part in enumerate(recipe.tiling.tiles(mesh)):
        tile[part.index[part.core]] = i
    a, b = mesh.edge_index
    alike = (mesh.y[a] == mesh.y[b]) & (mesh.cluster[a] != mesh.cluster[b])
    for name, pairs in [
        ('between', tile[a] != tile[b]),
        ('within', tile[a] == tile[b]),
    ]:
        share = (pred[a] != pred[b])[alike & pairs].float().mean()
        print(f'false label changes at cluster borders {name} tiles: {share:.1%}')


def write_scenes(root):
    """A synthetic tile of 250k faces to train on, and scenes of copies of it."""
    tile = SyntheticTown(root, num_tiles=(1, 0, 0), faces_per_tile=250_000)[0]
    write_mesh(tile, root / 'town/tile.ply')
    for copies in (4, 12, 40):
        places = torch.tensor([(52 * (i // 6), 52 * (i % 6), 0) for i in range(copies)])
        pos = (tile.file_pos + places[:, None]).flatten(0, 1)
        face = torch.cat([tile.face + i * tile.num_vertices for i in range(copies)], 1)
        write_mesh(MeshData.from_coordinates(pos, face), root / f'{copies:02}.ply')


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
    """Small meshes: labelling a folder, and loading samples with workers."""
    vases = COSEG(data_path(), 'vases', release='meshcnn', val_fraction=0, log=False)
    for number, mesh in enumerate(vases):
        write_mesh(mesh, root / f'vases/{number}.ply')
    model = train(root / 'vases', root / 'vases.pt', max_steps=1, log=False)
    took = seconds(lambda: predict(model, root / 'vases', root / 'out', log=False), 1)
    print(f'predict, {len(vases)} vases: {len(vases) / took:.0f} a second')
    vases.transform = compose(model.recipe.augment)
    for workers in (0, 2):
        loader = DataLoader(vases[list(range(len(vases))) * 4], 8, num_workers=workers)
        took = seconds(lambda batches=loader: sum(1 for _ in batches), 1)
        print(f'{workers} loader workers: {4 * len(vases) / took:.0f} samples a second')


def scenes(root):
    in_new_process(write_scenes, root)  # A child starts with its parent's peak memory.
    options = ['--max-steps', 50, '--no-texture']
    tgmesh('train', root / 'town', '--out', root / 'town.pt', *options)
    for path in sorted(root.glob('*.ply')):
        begin = time.perf_counter()
        command = [TGMESH, 'predict', root / 'town.pt', path, '--out', root / 'out']
        _, status, usage = os.wait4(subprocess.Popen(command).pid, 0)
        took = time.perf_counter() - begin
        assert status == 0
        faces = (root / 'out' / f'{path.stem}.txt').read_bytes().count(b'\n')
        print(
            f'predict, {faces:,} faces: {took:.0f} s, {faces / took:,.0f} a second, '
            f'peak {usage.ru_maxrss * 1024 / 1e9:.1f} GB'
        )


if __name__ == '__main__':
    parts = {part.__name__: part for part in (scenes, start, rates, many, seams)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('parts', nargs='*', default=list(parts))
    with tempfile.TemporaryDirectory() as folder:
        for name in parser.parse_args().parts:
            parts[name](Path(folder))
