import argparse
from typing import Any

from .arguments import (
    CLASSES,
    IGNORE,
    LABELS,
    add_plan,
    add_processes,
    add_site,
    add_texture,
    class_map,
    count,
    items,
)

HELP = 'train a model on a folder of labelled meshes'
NEEDS_TORCH = True


def add_arguments(train: argparse.ArgumentParser) -> None:
    add = train.add_argument
    add(
        'data',
        help='labelled meshes or a tileset: a file, a folder, or a folder with train/ '
        'and optionally val/',
    )
    add('--out', required=True, help='the model file to write, such as model.pt')
    add(
        '--model',
        metavar='NAME',
        help='surfaceformer (default), meshformer, nomeformer or nomeformer-large',
    )
    add(
        '--max-time',
        type=float,
        metavar='SECONDS',
        help='how long to train, counted from the first step (default: 600, less '
        'for a few simple shapes, or no limit with --max-steps)',
    )
    add(
        '--max-steps',
        type=count,
        metavar='N',
        help='how many steps to train; unlike --max-time, this is reproducible',
    )
    add_site(train)
    add_texture(train)
    add_plan(train, 'width=64,mirror=false')
    add(
        '--inputs',
        type=items,
        metavar='NAMES',
        help='properties of the mesh files to use as extra features, such as '
        'intensity,curvature',
    )
    add(
        '--batch-size',
        type=count,
        metavar='N',
        help="the number of samples in a step (default: the model's own)",
    )
    add(
        '--lr',
        type=float,
        metavar='RATE',
        help="the peak learning rate (default: the model's own)",
    )
    add(
        '--tensorboard',
        dest='logger',
        action='store_const',
        const='tensorboard',
        help='also log to OUT.run/tensorboard',
    )
    add(
        '--init',
        metavar='MODEL',
        help='a model file to fine-tune; its classes may differ from those of the data',
    )
    add('--labels', metavar='SOURCE', help=LABELS)
    add(
        '--classes',
        type=class_map,
        metavar='MAP',
        help=CLASSES,
    )
    add('--ignore', type=items, metavar='LABELS', help=IGNORE)
    add(
        '--val-fraction',
        type=float,
        metavar='SHARE',
        help='the share of the data to hold out for validation if there is no val/ '
        '(default: 0.15, or nothing if there are fewer than 10 shapes)',
    )
    add('--seed', type=int, help='the random seed (default: 0)')
    add(
        '--cache-dir',
        metavar='DIR',
        help='the folder that keeps the processed meshes (default: OUT.run/cache)',
    )
    add(
        '--overwrite',
        action='store_true',
        help='start afresh, and replace any model or unfinished run',
    )
    add_processes(train)


def run(**options: Any) -> None:
    from ..training import train

    train(**options)
