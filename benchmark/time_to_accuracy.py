"""Test score against training time, for `tgmesh train` and for the methods in peers/.

A run's time is that of its whole training command: imports, reading, preparation and
training. Each run is a schedule of its own, and all are scored on the same faces. Runs
are appended to --record, so they can be made in parts; scenes.py and shapes.py append
to the same file with their own --record. Without a METHOD it only reports and draws.
"""

import argparse
import pickle
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from importlib import import_module
from pathlib import Path
from typing import NamedTuple

import scenes
import shapes
import torch
from common import data_path
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator
from runs import OURS, Run, add_arguments, read_runs, seeds

from torch_geometric_mesh.datasets.listing import list_meshes
from torch_geometric_mesh.geometry import face_areas_normals
from torch_geometric_mesh.io import read_labelled_mesh
from torch_geometric_mesh.training import Scores

HERE = Path(__file__).parent
TARGET = 0.5  # Ours should reach a peer's best score in this share of its time.
TITLES = {'herault': 'Hérault, mean IoU by area', 'teeth': 'Teeth, mean IoU'}


class Method(NamedTuple):
    data: str
    label: str
    budgets: tuple  # Seconds of training; the forest has no such setting.


METHODS = {
    'forest': Method('herault', 'random forest', (None,)),
    'unet': Method('herault', 'U-Net from ResNet-18', (15, 50, 150)),
    'scenes': Method('herault', OURS, (5, 15, 40)),
    'pointnet': Method('teeth', 'PointNet++', (10, 30, 100)),
    'shapes': Method('teeth', OURS, (3, 10, 30)),
}


def run_peer(name, budget, seed, args, folder):
    data = METHODS[name].data
    if data == 'teeth':
        train, scored = shapes.scan_folders(data, args.split, folder)
        inputs = scored
    else:
        train, inputs = data_path(data, 'train'), data_path(data, args.split)
        scored = args.herault / args.split
    out, options = folder / 'model', ['--seconds', f'{budget:g}'] if budget else []
    command = '-m', 'peers', name, train.absolute(), out, '--seed', str(seed), *options
    start = time.monotonic()
    subprocess.run([sys.executable, *command], cwd=HERE, check=True)
    seconds = time.monotonic() - start

    model, peer = pickle.loads(out.read_bytes()), import_module(f'peers.{name}')
    scores = Scores(0)
    (paths,) = list_meshes(scored).values()
    for path in paths:
        mesh = read_labelled_mesh(path)
        pred = torch.from_numpy(peer.predict(model, mesh, inputs / path.name)).long()
        area = None if data == 'teeth' else face_areas_normals(mesh.pos, mesh.face)[0]
        scores += Scores(int(max(pred.max(), mesh.y.max())) + 1).update(
            pred, mesh.y, area
        )
    run = Run(data, args.split, name, ' '.join(options), seed, seconds, scores.mean_iou)
    run.record(args.record)
    print(f'{name} {run.options}: {run.score:.1f} in {seconds:.0f} s', flush=True)


def run_method(name, budget, args):
    options = ['--max-time', f'{budget or 0:g}']
    if name == 'scenes':
        scenes.measure(args.herault, args, options)
        return
    with tempfile.TemporaryDirectory() as folder:
        if name == 'shapes':
            list(shapes.score_scans('teeth', args, options, Path(folder)))
        else:
            for seed in seeds(args):
                run_peer(name, budget, seed, args, Path(folder))


def curves(runs):
    """For each method, its (seconds, score) for each budget as means over the seeds."""
    groups, points = defaultdict(list), defaultdict(list)
    for run in runs:
        if run.method != OURS or run.options.split()[::2] == ['--max-time']:
            groups[run.method, run.options].append((run.seconds, run.score))
    for (method, _), values in groups.items():
        points[method].append(tuple(map(statistics.mean, zip(*values))))
    return {method: sorted(values) for method, values in points.items()}


def report(points):
    for method, values in points.items():
        print(f'  {method}:', ', '.join(f'{y:.1f} in {x:.0f} s' for x, y in values))
    for method in sorted(points.keys() - {OURS}):
        seconds, best = max(points[method], key=lambda point: point[1])
        line = f'  {method} ends at {best:.1f} in {seconds:.0f} s; '
        if first := next((x for x, y in points.get(OURS, []) if y >= best), None):
            line += (
                f'{OURS} has that in {first:.0f} s, {first / seconds:.2f} of the time'
            )
        else:
            line += f'no run of {OURS} reaches that'
        print(f'{line} (target: {TARGET} or less)')


def draw(panels, path):
    figure = Figure((5 * len(panels), 3.6), layout='constrained')
    for axes, (title, points) in zip(
        figure.subplots(1, len(panels), squeeze=False)[0], panels.items()
    ):
        for method in sorted(points, key=lambda method: (method != OURS, method)):
            label = METHODS[method].label if method != OURS else 'tgmesh train'
            color = f'C{[OURS, *METHODS].index(method)}'
            axes.plot(*zip(*points[method]), 'o-', label=label, color=color)
        axes.set(title=title, xlabel='seconds, preparation included', xscale='log')
        axes.set_ylabel('score in percent')
        axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
        axes.xaxis.set_major_formatter('{x:g}')
        axes.minorticks_off()
        axes.grid(alpha=0.3)
        axes.legend(loc='lower right')
    figure.savefig(path, dpi=130)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add('methods', nargs='*', metavar='METHOD', help=f'all, or of {", ".join(METHODS)}')
    add('--herault', type=Path, help='the meshes, in a folder named herault')
    add('--budgets', type=float, nargs='+', help="seconds, in place of the method's")
    add('--chart', type=Path, default=HERE.parent / 'docs/time_to_accuracy.png')
    add_arguments(parser, HERE.parent / 'out/time_to_accuracy.jsonl')
    parser.set_defaults(seeds=1)
    args = parser.parse_args()
    names = list(METHODS) if args.methods == ['all'] else args.methods
    if unknown := set(names) - set(METHODS):
        parser.error(f'unknown methods: {", ".join(unknown)}')
    needs_meshes = any(METHODS[name].data == 'herault' for name in names)
    if needs_meshes and (not args.herault or args.herault.resolve().name != 'herault'):
        parser.error('--herault must give the folder of meshes, named herault')
    if not names and not args.record.exists():
        parser.error(f'{args.record} lists no runs yet; name a METHOD')
    for name in names:
        budgets = METHODS[name].budgets
        for budget in args.budgets if args.budgets and budgets[0] else budgets:
            run_method(name, budget, args)

    runs, panels = [r for r in read_runs(args.record) if r.split == args.split], {}
    for data, title in TITLES.items():
        if points := curves(run for run in runs if run.data == data):
            print(f'{title}, {args.split}')
            report(points)
            panels[title] = points
    if panels and args.split == 'test':
        draw(panels, args.chart)
        print(f'Saved {args.chart}')


if __name__ == '__main__':
    main()
