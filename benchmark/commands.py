"""The tgmesh command as users run it: start-up, seams, and large scenes."""

import argparse
import os
import subprocess
import tempfile
import time
from pathlib import Path

import torch
from common import TGMESH, in_new_process, seconds, tgmesh

import torch_geometric_mesh.transforms as MT
from torch_geometric_mesh.data import MeshData
from torch_geometric_mesh.datasets import SyntheticTown
from torch_geometric_mesh.io import write_mesh
from torch_geometric_mesh.training import cluster_tiles, load_model


def seams(root):
    """Labels should change no more often between tiles than between any clusters."""
    size = {'num_tiles': (4, 1, 0)}
    for split in ('train', 'val'):
        for number, mesh in enumerate(SyntheticTown(root, split, **size)):
            write_mesh(mesh, root / 'seams' / split / f'{number}.ply')
    tgmesh('train', root / 'seams', '--out', root / 'seams.pt', '--max-steps', 1500)
    model = load_model(root / 'seams.pt')
    mesh = MT.FaceAdjacency()(model.prepare(mesh))
    pred, tile = model.predict(mesh).y, torch.empty_like(mesh.y)
    recipe = model.recipe
    for i, part in enumerate(
        cluster_tiles(mesh, recipe.tile_clusters, recipe.tile_context)
    ):
        tile[part.face_id[part.face_core]] = i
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


def scenes(root):
    in_new_process(write_scenes, root)  # A child starts with its parent's peak memory.
    tgmesh('train', root / 'town', '--out', root / 'town.pt', '--max-steps', 50)
    for path in sorted(root.glob('*.ply')):
        start = time.perf_counter()
        command = [TGMESH, 'predict', root / 'town.pt', path, '--out', root / 'out']
        _, status, usage = os.wait4(subprocess.Popen(command).pid, 0)
        took = time.perf_counter() - start
        assert status == 0
        faces = (root / 'out' / f'{path.stem}.txt').read_bytes().count(b'\n')
        print(
            f'predict, {faces:,} faces: {took:.0f} s, {faces / took:,.0f} a second, '
            f'peak {usage.ru_maxrss * 1024 / 1e9:.1f} GB'
        )


if __name__ == '__main__':
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('parts', nargs='*', default=['help', 'seams', 'scenes'])
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        if 'help' in args.parts:
            print(f'tgmesh --help: {seconds(lambda: tgmesh("--help")):.3f} s')
        if 'seams' in args.parts:
            seams(Path(folder))
        if 'scenes' in args.parts:
            scenes(Path(folder))
