import argparse

from .complete import add_complete_arguments


def add_label_arguments(label: argparse.ArgumentParser) -> None:
    add_complete_arguments(label)
    add = label.add_argument
    add('--port', type=int, help="the page's port on 127.0.0.1 (default: a free one)")
    add(
        '--no-browser',
        dest='browser',
        action='store_false',
        help="print the page's address without opening a browser",
    )
    add(
        '--overwrite',
        action='store_true',
        help='write the meshes in --out again from the strokes, even if another '
        'program has changed them',
    )
