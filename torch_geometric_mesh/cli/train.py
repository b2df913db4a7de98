import argparse

from .arguments import CLASSES, LABELS, add_processes, add_up, class_map, count, items


def add_train_arguments(train: argparse.ArgumentParser) -> None:
    add = train.add_argument
    add('data', help='a folder of meshes, or one with train/ and perhaps val/')
    add('--out', required=True, help="the model's file, such as model.pt")
    add(
        '--model',
        metavar='NAME',
        help='surfaceformer (default), meshformer, nomeformer or nomeformer-large',
    )
    add(
        '--max-time',
        type=float,
        metavar='SECONDS',
        help='from the first training step (default: 600)',
    )
    add('--max-steps', type=count, metavar='N', help='a budget that repeats exactly')
    add('--kind', choices=['shape', 'scene'], help='(default: told from the meshes)')
    add(
        '--no-texture',
        dest='texture',
        action='store_false',
        help='use neither texture nor vertex colours',
    )
    add(
        '--inputs',
        type=items,
        metavar='NAMES',
        help="the files' properties to use as features, as intensity,curvature",
    )
    add(
        '--encoder',
        metavar='SOURCE',
        help='a pretrained ResNet for coloured meshes: its name on the model hub, '
        'its folder, or none (default: timm/resnet18.a1_in1k)',
    )
    add_up(train)
    add('--batch-size', type=count, metavar='N', help="(default: the model's own)")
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
    add('--init', metavar='MODEL', help='a model to fine-tune, on any classes')
    add('--labels', metavar='SOURCE', help=LABELS)
    add(
        '--classes',
        type=class_map,
        metavar='MAP',
        help=CLASSES,
    )
    add('--ignore', type=items, metavar='LABELS', help='count as unlabelled, as 0,255')
    add(
        '--val-fraction',
        type=float,
        metavar='SHARE',
        help='held out if there is no val/ (default: 0.15; none of under 10 shapes)',
    )
    add('--seed', type=int, help='(default: 0)')
    add('--cache-dir', metavar='DIR', help='(default: OUT.run/cache)')
    add(
        '--overwrite',
        action='store_true',
        help='start afresh, and replace any model or unfinished run',
    )
    add_processes(train)
