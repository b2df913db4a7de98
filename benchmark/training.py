"""How well training uses a second core, what the optimizer costs, and how soon
`tgmesh train` and `tgmesh predict` begin. Run it on an idle machine.

Steps are those of the default recipe for a budget of 100 s, with their samples and
without validation. One core and two take turns, and each figure is over all rounds.
"""

import argparse
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import torch
from common import data_path

from torch_geometric_mesh import training
from torch_geometric_mesh.datasets import COSEG, HumanBody, MeshFolder
from torch_geometric_mesh.io import write_mesh
from torch_geometric_mesh.training.choosing import recipe_for
from torch_geometric_mesh.training.sources import load_splits
from torch_geometric_mesh.utils.kernel import torch_threads

MESHES = 16
WARM_UP = 10  # Steps.

# Each prints the clock, which all processes share: when PyG has been imported, or when
# the command first opens a mesh. By then, `predict` has loaded its model.
IMPORT = 'import time, torch_geometric; print(time.monotonic())'
COMMAND = """
import sys, time
opened = []
def watch(event, args):
    if event == 'open' and str(args[0]).endswith('.ply'):
        opened.append(time.monotonic())
sys.addaudithook(watch)
from torch_geometric_mesh.cli import main
assert main(sys.argv[1:]) == 0
print(opened[0])
"""


def load(name, cache):
    if name == 'human':
        return HumanBody(data_path(), release='meshcnn', log=False)
    if name in ('aliens', 'vases', 'chairs'):
        return COSEG(data_path(), name, release='meshcnn', log=False)
    return MeshFolder(data_path(name), cache_dir=cache, log=False)


class Timer:
    """A callback that times so many seconds of steps, and the optimizer in them."""

    def __init__(self, seconds):
        self.limit, self.steps, self.seconds, self.optimizer = seconds, 0, 0.0, 0.0

    def on_train_start(self, loop):
        step = loop.optimizer.step

        def timed():
            begin = time.perf_counter()
            step()
            self.optimizer += (time.perf_counter() - begin) * (loop.step >= WARM_UP)

        loop.optimizer.step = timed

    def on_train_batch_end(self, loop):
        if loop.step == WARM_UP:
            self.begin = time.perf_counter()
        elif loop.step > WARM_UP:
            self.steps += 1
            self.seconds = time.perf_counter() - self.begin
            loop.should_stop = self.seconds > self.limit


def time_steps(name, seconds, rounds, folder):
    dataset = load(name, folder)
    some = [dataset[i] for i in range(min(MESHES, len(dataset)))]
    splits = load_splits(some, [], None, (), 0, 0, labels=None)
    recipe = recipe_for(splits, None, None, True, (), False, max_time=100)
    prepare = training.Segmenter(recipe, splits.classes).prepare
    meshes = [prepare(splits.train[i]) for i in range(len(some))]
    timers = {1: [], 2: []}
    for cores in (1, 2) * rounds:
        timers[cores].append(Timer(seconds))
        model = training.Segmenter(recipe, splits.classes)
        with torch_threads(cores):
            options = {'max_steps': 10**6, 'log': False}
            training.fit(model, meshes, callbacks=timers[cores][-1:], **options)

    def total(cores, key):
        return sum(getattr(timer, key) for timer in timers[cores])

    rate = {n: total(n, 'steps') / total(n, 'seconds') for n in timers}
    share = {n: total(n, 'optimizer') / total(n, 'seconds') for n in timers}
    print(
        f'{name}: {rate[1]:.1f} steps a second on one core and {rate[2]:.1f} on two, '
        f'{rate[2] / rate[1]:.2f}x (target 1.6x); the optimizer takes {share[1]:.1%} '
        f'of a step on one and {share[2]:.1%} on two (target 10%)',
        flush=True,
    )


def time_start(rounds, folder):
    for number, mesh in zip(range(4), load('vases', folder)):
        write_mesh(mesh, folder / 'meshes' / f'{number}.ply')
    model, mesh = folder / 'model.pt', folder / 'meshes' / '0.ply'
    train = ['train', mesh.parent, '--out', model, '--max-steps', 1, '--overwrite']
    programs = {
        'import': [IMPORT],
        'train': [COMMAND, *train],
        'predict': [COMMAND, 'predict', model, mesh, '--out', folder, '--overwrite'],
    }
    times = {name: [] for name in programs}
    for name in [*programs] * (1 + rounds):
        shutil.rmtree(f'{model}.run', ignore_errors=True)  # It has a cache.
        begin = time.monotonic()
        command = [sys.executable, '-c', *map(str, programs[name])]
        result = subprocess.run(command, capture_output=True, text=True)
        if result.returncode:
            raise SystemExit(result.stderr)
        times[name].append((float(result.stdout) - begin, time.monotonic() - begin))
    # The first round may compile.
    medians = {k: [*map(statistics.median, zip(*v[1:]))] for k, v in times.items()}
    imported, ended = medians.pop('import')
    print(f'Python imports PyG in {imported:.2f} s, and has ended at {ended:.2f} s')
    for name, (first, whole) in medians.items():
        print(
            f'{name} opens its first mesh at {first:.2f} s, {first - imported:+.2f} s '
            f'(target +0.3 s); the smallest job has ended at {whole:.2f} s',
            flush=True,
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        'names',
        nargs='*',
        default=['vases', 'human', 'start'],
        help='of vases, human, chairs, aliens, a folder in TGMESH_DATA, and start',
    )
    parser.add_argument('--seconds', type=float, default=3, help='of each round')
    parser.add_argument('--rounds', type=int, default=3)
    args = parser.parse_args()
    if torch.cuda.is_available():
        raise SystemExit('This times a CPU; set CUDA_VISIBLE_DEVICES to nothing.')
    for name in args.names:
        with tempfile.TemporaryDirectory() as folder:
            if name == 'start':
                time_start(args.rounds, Path(folder))
            else:
                time_steps(name, args.seconds, args.rounds, Path(folder))


if __name__ == '__main__':
    main()
