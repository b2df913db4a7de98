import argparse
from typing import NoReturn

from .. import __version__
from .arguments import LABELS, add_processes
from .train import add_train_arguments


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: error: {message}; see '{self.prog} --help'\n")


def build_parser() -> argparse.ArgumentParser:
    """Options have the names of the library's arguments, and leave defaults to it."""
    parser = _Parser(prog='tgmesh', description='Label every face of a triangle mesh.')
    parser.add_argument('--version', action='version', version=__version__)
    commands = parser.add_subparsers(dest='command', required=True, metavar='COMMAND')

    def command(name: str, text: str) -> argparse.ArgumentParser:
        return commands.add_parser(
            name, help=text, description=text, argument_default=argparse.SUPPRESS
        )

    train = command('train', 'train a model on a folder of labelled meshes')
    add_train_arguments(train)

    predict = command('predict', 'label meshes, and write a .txt and a .ply for each')
    add = predict.add_argument
    add('model', help='a file from tgmesh train')
    add('meshes', nargs='+', metavar='mesh', help='files, or folders of them')
    add('--out', required=True, metavar='DIR', help='the folder for the results')
    add(
        '--scale',
        type=float,
        metavar='FACTOR',
        help="brings a scene to the training data's unit, as 0.001 for mm to m",
    )
    add(
        '--overwrite',
        action='store_true',
        help='replace files that are no earlier prediction',
    )
    add_processes(predict)

    add = command('evaluate', 'score a model on labelled meshes').add_argument
    add('model', help='a file from tgmesh train')
    add('data', help='a mesh, a folder of them, or one with test/ or val/')
    add('--split', choices=['train', 'val', 'test'], help='(default: test, else val)')
    add('--labels', metavar='SOURCE', help=LABELS)
    add(
        '--picture',
        metavar='PNG',
        help='the confusion matrix (default: MODEL.confusion.png, in this folder)',
    )
    add('--json', action='store_true', help='print JSON')

    add = command(
        'inspect', "show a mesh's sizes, defects, textures and labels"
    ).add_argument
    add('path', metavar='mesh')
    add('--json', action='store_true', help='print JSON')

    add = command('view', 'write an offline page on which to turn a mesh').add_argument
    add('path', metavar='mesh')
    add('--out', required=True, metavar='HTML', help='the page')
    add('--labels', metavar='SOURCE', help=LABELS)
    add(
        '--truth',
        metavar='FILE',
        help='true labels, or a labelled mesh; adds the errors',
    )
    return parser
