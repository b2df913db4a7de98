import argparse
from typing import NoReturn

from .. import __version__
from .arguments import (
    CLASSES,
    LABELS,
    MESHES,
    add_processes,
    add_scale,
    add_up,
    class_map,
    items,
)
from .complete import add_complete_arguments
from .label import add_label_arguments
from .train import add_train_arguments

_MODEL = 'a model file; labels are named, merged and ignored as in its training'
_TRAINED = "a model file from 'tgmesh train'"
_IGNORE = 'true labels that count as unlabelled, such as 0,255'


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: error: {message}; see '{self.prog} --help'\n")


def _add_format(parser: argparse.ArgumentParser, text: str) -> None:
    parser.add_argument('--format', choices=['ply', 'obj', 'glb', 'vtp'], help=text)


def _add_result_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        '--overwrite',
        action='store_true',
        help='replace existing files; without this, only unchanged earlier results of '
        'the same mesh are replaced',
    )
    add(
        '--per-vertex',
        action='store_true',
        help='write a label for each vertex to the .txt, instead of one for each face',
    )
    _add_format(
        parser,
        'write the mesh in this format, with copies of its textures (default: a '
        'PLY that refers to the original textures)',
    )


def build_parser() -> argparse.ArgumentParser:
    """Builds the parser of all commands. Options have the names of the library's
    arguments, and one that is not given is left out, so that the library's default
    applies."""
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
    add('model', help=_TRAINED)
    add('meshes', nargs='+', metavar='mesh', help=MESHES)
    add('--out', required=True, metavar='DIR', help='the folder for the results')
    add_scale(predict)
    add_up(predict)
    _add_result_arguments(predict)
    add_processes(predict)

    complete = command('complete', 'label all faces of meshes that are partly labelled')
    add_complete_arguments(complete)
    _add_result_arguments(complete)

    add_label_arguments(
        command(
            'label', 'paint a few strokes in the browser, and have the rest labelled'
        )
    )

    evaluate = command('evaluate', 'score a model on labelled meshes')
    add = evaluate.add_argument
    add('model', help=_TRAINED)
    add(
        'data', help='a labelled mesh, a folder of them, or a folder with test/ or val/'
    )
    add(
        '--split',
        choices=['train', 'val', 'test'],
        help='the subfolder to score (default: test, or else val, or else train)',
    )
    add('--labels', metavar='SOURCE', help=LABELS)
    add('--ignore', type=items, metavar='LABELS', help=_IGNORE)
    add_scale(evaluate)
    add_up(evaluate)
    add(
        '--picture',
        metavar='PNG',
        help='where to save the confusion matrix (default: MODEL.confusion.png in the '
        'current folder)',
    )
    add(
        '--overwrite',
        action='store_true',
        help='let the picture replace any existing file',
    )
    add('--json', action='store_true', help='print the report as JSON')

    add = command(
        'inspect', "show a mesh's sizes, defects, textures and labels"
    ).add_argument
    add('path', metavar='mesh', help='a mesh file')
    add('--labels', metavar='SOURCE', help=LABELS)
    add('--model', help=_MODEL)
    add('--json', action='store_true', help='print the report as JSON')

    view = command('view', 'write an offline page that shows meshes and their labels')
    add = view.add_argument
    add('path', nargs='+', metavar='mesh', help=MESHES)
    add('--out', required=True, metavar='HTML', help='the HTML file to write')
    add('--labels', metavar='SOURCE', help=LABELS)
    add(
        '--truth',
        metavar='FILE',
        help='the true labels, with which the page shows errors: a label file, a '
        'labelled mesh, or a folder with one of them for each mesh',
    )
    add_up(view)
    add('--model', help=_MODEL)
    add('--ignore', type=items, metavar='LABELS', help=_IGNORE)
    add(
        '--overwrite',
        action='store_true',
        help='let the page replace any existing file',
    )

    split = command('split', 'write a mesh for each class, and a table of their areas')
    add = split.add_argument
    add('meshes', nargs='+', metavar='mesh', help=MESHES)
    add(
        '--out',
        required=True,
        metavar='DIR',
        help='the folder for the meshes and tables',
    )
    add('--labels', metavar='SOURCE', help=LABELS)
    names = split.add_mutually_exclusive_group().add_argument
    names('--classes', type=class_map, metavar='MAP', help=CLASSES)
    names('--model', help=_MODEL)
    add(
        '--pieces',
        action='store_true',
        help='also write each connected piece, and a table of their sizes and places',
    )
    _add_format(split, "the format of the meshes (default: the input's)")
    add_up(split)
    add(
        '--overwrite',
        action='store_true',
        help='replace existing files other than the inputs; without this, only the '
        'unchanged files of an earlier split are replaced',
    )
    return parser
