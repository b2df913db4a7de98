import argparse

from .complete import add_complete_arguments


def add_label_arguments(label: argparse.ArgumentParser) -> None:
    add_complete_arguments(label)
    add = label.add_argument
    add('--port', type=int, help='on the loopback address (default: a free one)')
    add(
        '--no-browser',
        dest='browser',
        action='store_false',
        help="only print the page's address",
    )
    add(
        '--overwrite',
        action='store_true',
        help='replace meshes in --out that were changed elsewhere; strokes are kept',
    )
