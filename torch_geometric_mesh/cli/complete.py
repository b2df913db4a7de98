import argparse

from .arguments import LABELS, add_scale, add_up, class_map, items


def add_complete_arguments(complete: argparse.ArgumentParser) -> None:
    add = complete.add_argument
    add('meshes', nargs='+', metavar='mesh', help='files, or folders of them')
    add('--out', required=True, metavar='DIR', help='the folder for the results')
    add(
        '--model', help='a file from tgmesh train, whose prediction your labels correct'
    )
    add('--labels', metavar='SOURCE', help=LABELS)
    add(
        '--classes',
        type=class_map,
        metavar='MAP',
        help='class names, as ground,roof, or for your labels, as 0=ground,3=roof',
    )
    add('--ignore', type=items, metavar='LABELS', help='labels that stand for none')
    add('--kind', choices=['shape', 'scene'], help='(default: told from the meshes)')
    add_up(complete)
    add_scale(complete)
    add('--encoder', metavar='SOURCE', help='as for tgmesh train; none for no download')
    add('--no-texture', dest='texture', action='store_false', help='use geometry alone')
    add('--cache-dir', metavar='DIR', help='(default: .tgmesh-cache in --out)')
