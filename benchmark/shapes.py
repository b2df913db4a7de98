"""Face accuracy of `tgmesh train` on MeshCNN's releases and on PSB categories.

Options that are not listed here, such as --max-time 50, go to `tgmesh train`. With
--split val, a quarter of the training meshes is scored, and the test split is not read.
"""

import argparse
import tempfile
import time
from pathlib import Path

from common import data_path, spread, tgmesh

from torch_geometric_mesh.datasets import COSEG, HumanBody, LabeledPSB
from torch_geometric_mesh.io import write_mesh
from torch_geometric_mesh.training import load_model


def load(name, split, val_fraction):
    options = {'split': split, 'val_fraction': val_fraction, 'log': False}
    if name == 'human':
        return HumanBody(data_path(), release='meshcnn', **options)
    if name in ('aliens', 'vases', 'chairs'):
        return COSEG(data_path(), name, release='meshcnn', **options)
    return LabeledPSB(data_path(), name, **options)


def vertex_set(mesh):
    return frozenset(map(tuple, mesh.coordinates().tolist()))


def measure(name, split, seeds, options, folder):
    held_out = 0.25 if split == 'val' else 0
    train, scored = load(name, 'train', held_out), load(name, split, held_out)
    for number, mesh in enumerate(train):
        write_mesh(mesh, folder / 'data' / f'{number}.ply')
    known = {vertex_set(mesh) for mesh in train}
    distinct = [mesh for mesh in scored if vertex_set(mesh) not in known]

    runs, start = [], time.monotonic()
    for seed in range(seeds):
        out = folder / f'{seed}.pt'
        tgmesh('train', folder / 'data', '--out', out, '--seed', seed, *options)
        model = load_model(out)
        runs.append([model.evaluate(part).count for part in (scored, distinct)])
    line = (
        f'{name} {split}, {" ".join(options)}: accuracy '
        f'{spread([s.accuracy for s, _ in runs], 2)}, mean IoU '
        f'{spread([s.mean_iou for s, _ in runs])}'
    )
    if repeats := len(scored) - len(distinct):
        accuracy = spread([s.accuracy for _, s in runs], 2)
        line += f'; without {repeats} training shapes, accuracy {accuracy}'
    print(f'{line}; {(time.monotonic() - start) / seeds:.0f} s a run', flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument('names', help='of human,vases,chairs,aliens,Airplane,FourLeg')
    parser.add_argument('--split', default='test', choices=['val', 'test'])
    parser.add_argument('--seeds', type=int, default=3)
    args, options = parser.parse_known_args()
    for name in args.names.split(','):
        with tempfile.TemporaryDirectory() as folder:
            measure(name, args.split, args.seeds, options, Path(folder))


if __name__ == '__main__':
    main()
