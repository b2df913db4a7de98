"""SurfaceFormer, NoMeFormer and a random forest, on a strip of the Delft city model.

The mesh is cut before any feature is computed, and the eight classes with 500 faces or
more are scored by face count. Settings were chosen with --split val, which never
touches the test strip. The test run trains on all that lies outside it.
"""

import argparse
import time
from dataclasses import replace

import torch
from common import data_path, spread
from sklearn.ensemble import RandomForestClassifier

import torch_geometric_mesh.transforms as MT
from torch_geometric_mesh.datasets import Classes
from torch_geometric_mesh.io import read_mesh
from torch_geometric_mesh.pipeline.recipes import choose_recipe
from torch_geometric_mesh.training import Scores, Segmenter, fit

NAMES = [
    'Building',
    'BuildingWall',
    'Forest',
    'Road',
    'Separation',
    'SeparationWall',
    'Terrain',
    'Water',
]


def load(split):
    mesh = read_mesh(data_path('delft_3dfier/testarea.obj'), labels='material')
    classes = Classes.from_mapping(
        {n: n for n in NAMES}, set(mesh.class_names) - {*NAMES}
    )
    mesh.y = classes.encode(mesh)
    x = mesh.coordinates()[mesh.face, 0].mean(0)
    test = (x >= 84_930) & (x < 84_970)
    # A strip on each side: the eastern one has almost no SeparationWall or Water.
    val = (x >= 84_915) & (x < 84_990) & ~test
    scored = test if split == 'test' else val
    return classes, mesh.subgraph(~test & ~scored), mesh.subgraph(scored)


def forest(train, scored, seed):
    cluster = MT.KMeansClusters(faces_per_cluster=256, seed=seed)
    x, x_scored = (MT.FaceGeomFeatures()(cluster(mesh)).x for mesh in (train, scored))
    model = RandomForestClassifier(
        100, max_depth=20, max_features=5, min_samples_split=10, random_state=seed
    )
    model.fit(x[train.y >= 0], train.y[train.y >= 0])
    return torch.from_numpy(model.predict(x_scored))


def network(recipe, classes, train, scored, seed, **budget):
    torch.manual_seed(seed)
    segmenter = Segmenter(recipe, classes)
    fit(segmenter, [segmenter.prepare(train)], seed=seed, log=False, **budget)
    return segmenter.predict(scored).y


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        'models', nargs='*', default=['surfaceformer', 'forest', 'LG2', 'L2']
    )
    parser.add_argument('--split', default='test', choices=['val', 'test'])
    parser.add_argument(
        '--steps', type=int, help='default: 2000, or 6000 for NoMeFormer'
    )
    parser.add_argument('--max-time', type=float, help="SurfaceFormer's, not steps")
    parser.add_argument('--seeds', type=int, default=3)
    args = parser.parse_args()
    classes, train, scored = load(args.split)
    print(
        f'{train.num_nodes} faces train, {scored.num_nodes} are scored ({args.split})'
    )
    for name in args.models:
        runs, start = [], time.monotonic()
        for seed in range(args.seeds):
            if name == 'forest':
                pred = forest(train, scored, seed)
            elif name == 'surfaceformer':
                budget = {'max_time': args.max_time} if args.max_time else {}
                recipe = choose_recipe([train], **budget)
                budget = budget or {'max_steps': args.steps or 2000}
                pred = network(recipe, classes, train, scored, seed, **budget)
            else:
                recipe = choose_recipe([train], 'nomeformer')
                recipe = replace(recipe, options=recipe.options | {'variant': name})
                steps = args.steps or 6000
                pred = network(recipe, classes, train, scored, seed, max_steps=steps)
            runs.append(Scores(len(NAMES)).update(pred, scored.y))
        print(
            f'{name:8} mean F1 {spread([s.mean_f1 for s in runs])}, without Water '
            f'{spread([s.f1[:-1].mean().item() for s in runs])}, accuracy '
            f'{spread([s.accuracy for s in runs])}; '
            f'{(time.monotonic() - start) / args.seeds:.0f} s a run; by class',
            *(f'{f1:.0f}' for f1 in torch.stack([s.f1 for s in runs]).mean(0)),
            flush=True,
        )


if __name__ == '__main__':
    main()
