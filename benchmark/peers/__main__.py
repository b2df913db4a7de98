"""Trains one peer in a process of its own, so that its imports are timed too."""

import argparse
import pickle
from importlib import import_module
from pathlib import Path

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument('name')
parser.add_argument('folder', type=Path)
parser.add_argument('out', type=Path)
parser.add_argument('--seconds', type=float)
parser.add_argument('--seed', type=int, default=0)
args = parser.parse_args()
model = import_module(f'peers.{args.name}').train(args.folder, args.seconds, args.seed)
args.out.write_bytes(pickle.dumps(model))
