import argparse
from typing import NoReturn

from .. import __version__

_LABELS = (
    "where labels are: a file ending ('.seg', '_gt.txt'), a PLY property, or "
    'material, group, object or color (default: whichever is found)'
)


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: error: {message}; see '{self.prog} --help'\n")


def count(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError(f'{text} is not positive')
    return int(text)


def _items(text: str) -> list[str]:
    return [item.strip() for item in text.split(',') if item.strip()]


def _class_map(text: str) -> dict[str, str]:
    pairs = (item.partition('=') for item in _items(text))
    return {key.strip(): (name or key).strip() for key, _, name in pairs}


def _add_processes(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        '--devices',
        type=count,
        metavar='N',
        help='processes on each machine: one for each GPU, or on the CPU',
    )
    parser.add_argument('--num-nodes', type=count, metavar='N', help='machines')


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
    add('--no-texture', dest='texture', action='store_false', help='use geometry alone')
    add('--init', metavar='MODEL', help='a model to fine-tune, on any classes')
    add('--labels', metavar='SOURCE', help=_LABELS)
    add(
        '--classes',
        type=_class_map,
        metavar='MAP',
        help="names for the files' labels, as 0=ground,3=roof; equal names merge",
    )
    add('--ignore', type=_items, metavar='LABELS', help='count as unlabelled, as 0,255')
    add(
        '--val-fraction',
        type=float,
        metavar='SHARE',
        help='held out if there is no val/ (default: 0.15)',
    )
    add('--seed', type=int, help='(default: 0)')
    add('--cache-dir', metavar='DIR', help='(default: OUT.run/cache)')
    add('--overwrite', action='store_true', help='replace a finished model')
    _add_processes(train)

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
    _add_processes(predict)

    add = command('evaluate', 'score a model on labelled meshes').add_argument
    add('model', help='a file from tgmesh train')
    add('data', help='a mesh, a folder of them, or one with test/ or val/')
    add('--split', choices=['train', 'val', 'test'], help='(default: test, else val)')
    add('--labels', metavar='SOURCE', help=_LABELS)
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
    add('--labels', metavar='SOURCE', help=_LABELS)
    add(
        '--truth',
        metavar='FILE',
        help='true labels, or a labelled mesh; adds the errors',
    )
    return parser
