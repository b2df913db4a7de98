"""Timed training runs, and the file in which time_to_accuracy.py finds their scores."""

import json
import time
from pathlib import Path
from typing import NamedTuple

from common import tgmesh

OURS = 'tgmesh'


class Run(NamedTuple):
    data: str
    split: str
    method: str
    options: str
    seed: int
    seconds: float  # Of the training command, from its start to its exit.
    score: float  # Mean IoU.

    def record(self, path):
        """Appends the run as a line of JSON, if a file is named."""
        if path:
            path.parent.mkdir(parents=True, exist_ok=True)
            with path.open('a') as file:
                print(json.dumps(self._asdict()), file=file)


def read_runs(path):
    """Of runs that were repeated with the same seed, the last counts."""
    runs = [Run(**json.loads(line)) for line in path.read_text().splitlines()]
    return list({run[:5]: run for run in runs}.values())


def add_arguments(parser, record=None):
    add = parser.add_argument
    add('--split', default='test', choices=['val', 'test'])
    add('--seeds', type=int, default=3, help='how many')
    add('--first-seed', type=int, default=0)
    add('--record', type=Path, default=record, help='the file that lists the runs')


def seeds(args):
    return range(args.first_seed, args.first_seed + args.seeds)


def timed_training(data, out, seed, options):
    """The seconds of `tgmesh train`, from its start to its exit."""
    start = time.monotonic()
    tgmesh('train', data, '--out', out, '--seed', seed, *options)
    return time.monotonic() - start
