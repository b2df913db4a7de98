import argparse
from typing import NoReturn

from .. import __version__
from .arguments import (
    CLASSES,
    LABELS,
    add_processes,
    add_scale,
    add_up,
    class_map,
    items,
)
from .complete import add_complete_arguments
from .label import add_label_arguments
from .train import add_train_arguments

_MODEL = "show labels in this model's classes, merged and ignored as in training"
_IGNORE = 'count as unlabelled in the truth, as 0,255'


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: error: {message}; see '{self.prog} --help'\n")


def _add_result_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        '--overwrite',
        action='store_true',
        help="replace any file; by default, only a mesh's own unchanged results",
    )
    add('--per-vertex', action='store_true', help='a label for each vertex in the .txt')
    add(
        '--format',
        choices=['ply', 'obj', 'glb', 'vtp'],
        help='write this format, with copies of its textures',
    )


def build_parser() -> argparse.ArgumentParser:
    """Options have the names of the library's arguments, and leave defaults to it."""
    parser = _Parser(prog='tgmesh', description='Label every face of a triangle mesh.')
    parser.add_argument('--version', action='version', version=__version__)
    commands = parser.add_subparsers(dest='command', required=True, metavar='COMMAND')

    def command(name: str, text: str) -> argparse.ArgumentParser:
        parser = commands.add_parser(
            name, help=text, description=text, argument_default=argparse.SUPPRESS
        )
        parser.add_argument(
            '--plugin',
            action='append',
            metavar='MODULE',
            help='import a module that registers your own models and transforms',
        )
        return parser

    train = command('train', 'train a model on a folder of labelled meshes')
    add_train_arguments(train)

    predict = command('predict', 'label meshes, and write a .txt and a .ply for each')
    add = predict.add_argument
    add('model', help='a file from tgmesh train')
    add('meshes', nargs='+', metavar='mesh', help='files, or folders of them')
    add('--out', required=True, metavar='DIR', help='the folder for the results')
    add_scale(predict)
    add_up(predict)
    _add_result_arguments(predict)
    add_processes(predict)

    complete = command('complete', 'label all faces from a few labelled ones')
    add_complete_arguments(complete)
    _add_result_arguments(complete)

    add_label_arguments(
        command('label', 'paint labels in the browser, with completion')
    )

    evaluate = command('evaluate', 'score a model on labelled meshes')
    add = evaluate.add_argument
    add('model', help='a file from tgmesh train')
    add('data', help='a mesh, a folder of them, or one with test/ or val/')
    add('--split', choices=['train', 'val', 'test'], help='(default: test, else val)')
    add('--labels', metavar='SOURCE', help=LABELS)
    add('--ignore', type=items, metavar='LABELS', help=_IGNORE)
    add_scale(evaluate)
    add_up(evaluate)
    add(
        '--picture',
        metavar='PNG',
        help='the confusion matrix (default: MODEL.confusion.png, in this folder)',
    )
    add('--overwrite', action='store_true', help='let --picture replace any file')
    add('--json', action='store_true', help='print JSON')

    add = command(
        'inspect', "show a mesh's sizes, defects, textures and labels"
    ).add_argument
    add('path', metavar='mesh')
    add('--labels', metavar='SOURCE', help=LABELS)
    add('--model', help=_MODEL)
    add('--json', action='store_true', help='print JSON')

    view = command('view', 'write an offline page that shows meshes and their labels')
    add = view.add_argument
    add('path', nargs='+', metavar='mesh', help='files, or folders of them')
    add('--out', required=True, metavar='HTML', help='the page')
    add('--labels', metavar='SOURCE', help=LABELS)
    add(
        '--truth',
        metavar='FILE',
        help='true labels, a labelled mesh or a folder of them; adds the errors',
    )
    add_up(view)
    add('--model', help=_MODEL)
    add('--ignore', type=items, metavar='LABELS', help=_IGNORE)
    add('--overwrite', action='store_true', help='let the page replace any file')

    split = command('split', 'write a mesh for each class, and a table of their areas')
    add = split.add_argument
    add('meshes', nargs='+', metavar='mesh', help='files, or folders of them')
    add('--out', required=True, metavar='DIR', help='the folder to hand over')
    add('--labels', metavar='SOURCE', help=LABELS)
    names = split.add_mutually_exclusive_group().add_argument
    names('--classes', type=class_map, metavar='MAP', help=CLASSES)
    names('--model', help=_MODEL)
    add(
        '--pieces',
        action='store_true',
        help='also write each connected piece, and a table of their sizes and places',
    )
    add_up(split)
    add(
        '--overwrite',
        action='store_true',
        help='replace any file but an input; by default, only an earlier split',
    )
    return parser
