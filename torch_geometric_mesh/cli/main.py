import errno
import gc
import importlib
import json
import os
import re
import sys
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ..utils.compiling import announcing
from ..utils.errors import Message, Option, message_of
from ..utils.outputs import Outputs
from .parser import build_parser

_NO_MEMORY = re.compile(
    r"(?i)out of memory|can't allocate memory|not enough memory|bad_alloc"
)
_NO_SPACE = (errno.ENOSPC, errno.EDQUOT)
_WITH_MODELS = ('train', 'predict', 'evaluate', 'complete', 'label')


def main(argv: Sequence[str] | None = None) -> int:
    """Runs ``tgmesh`` with these arguments, and returns its exit status."""
    options = vars(build_parser().parse_args(argv))
    command, as_json = options.pop('command'), options.pop('json', False)
    try:
        with warnings.catch_warnings(), announcing(_say_compiling):
            warnings.showwarning = lambda message, *_: _complain(
                'warning', message_of(message)
            )  # type: ignore[assignment]
            if command in _WITH_MODELS and 'torch' not in sys.modules:
                _import_library()
            for module in options.pop('plugin', []):
                _import_plugin(module)
            _run(command, options, as_json)
    except (ValueError, OSError, MemoryError, RuntimeError) as error:
        if (cause := _cause(error)) is None:
            raise
        _complain('error', cause)
        return 1
    except KeyboardInterrupt:
        return 130
    return 0


def _cause(error: BaseException) -> Message | None:
    """Returns the message for the user, or ``None`` if the error is a bug that should
    show its traceback."""
    link: BaseException | None = error
    while link is not None:  # Libraries wrap these two causes in other errors.
        if isinstance(link, OSError) and link.errno in _NO_SPACE:
            return Message('the disk is full; make room, and repeat the command')
        if isinstance(link, MemoryError) or (
            isinstance(link, RuntimeError) and _NO_MEMORY.search(str(link))
        ):
            return Message('there is not enough memory; use smaller tiles or batches')
        link = link.__cause__ or link.__context__
    return None if isinstance(error, RuntimeError) else message_of(error)


def _import_library() -> None:
    """Imports torch and PyG with the garbage collector off.

    The import creates about a million objects that are never freed. Freezing them saves
    time now, in every later collection and at exit.
    """
    gc.disable()
    try:
        importlib.import_module('..training', __package__)
    finally:
        gc.freeze()
        gc.enable()


def _import_plugin(module: str) -> None:
    """Imports a module by its name, also from the current folder, or by its path."""
    folder = Path.cwd()
    if module.endswith('.py'):
        folder, module = Path(module).absolute().parent, Path(module).stem
    if str(folder) not in sys.path:  # Last, so that it hides no installed package.
        sys.path.append(str(folder))
    try:
        importlib.import_module(module)
    except (ImportError, SyntaxError) as error:
        raise ValueError(f'the plugin {module} cannot be imported: {error}') from error


def _run(command: str, options: dict[str, Any], as_json: bool) -> None:
    # Imported here, so that --help does not wait for torch.
    if command in ('inspect', 'split') and 'model' in options:
        from ..pipeline import load_model

        options['classes'] = load_model(options.pop('model')).classes
    if command == 'inspect':
        from ..io import inspect_mesh

        facts = inspect_mesh(**options)
        print(json.dumps(facts, indent=2) if as_json else _printable(_outline(facts)))
    elif command == 'split':
        from ..io import split_mesh

        print(_printable(_areas(split_mesh(**options))))
    elif command == 'view':
        from ..visualization import view

        view(**options)
        print(f'Saved {options["out"]}', file=sys.stderr)
    elif command in ('complete', 'label'):
        from .. import labelling

        getattr(labelling, command)(**options)
    elif command == 'evaluate':
        picture, outputs = _picture(options)
        from ..training import evaluate

        report = evaluate(**options)
        print(json.dumps(report.to_dict(), indent=2) if as_json else _printable(report))
        with outputs.writing(picture):
            report.plot(picture)
        print(f'Saved {picture}', file=sys.stderr)
    else:
        from .. import training

        getattr(training, command)(**options)


def _picture(options: dict[str, Any]) -> tuple[Path, Outputs]:
    """Removes the options for the confusion matrix from ``options``, and returns the
    picture's path and the guard against overwriting it.

    The guard knows the model and the data by their paths, not their contents, so that
    scoring a retrained model replaces the old picture.
    """
    given, overwrite = options.pop('picture', None), options.pop('overwrite', False)
    path = Path(given or f'{Path(options["model"]).stem}.confusion.png')
    folder = path.absolute().parent
    places = [Path(options[key]).absolute() for key in ('model', 'data')]
    near = (
        os.path.relpath(p, folder) if p.drive == folder.drive else p for p in places
    )
    source = '\n'.join([*map(str, near), options.get('split', '')])
    if given or overwrite:
        return path, Outputs.single(path, source, overwrite)
    return Outputs.first_free(path, source)


def _printable(text: object) -> str:
    """Escapes the characters that the terminal's encoding lacks."""
    encoding = sys.stdout.encoding or 'utf-8'
    return str(text).encode(encoding, 'backslashreplace').decode(encoding)


def _complain(kind: str, message: Message) -> None:
    text = ' '.join(message.spelled(_flag).splitlines())
    print(f'tgmesh: {kind}: {text}', file=sys.stderr)


def _say_compiling() -> None:
    from tqdm import tqdm  # It writes above any progress bar.

    text = 'Compiling for this computer, which takes a few seconds on first use only'
    tqdm.write(text, sys.stderr)


def _flag(option: Option) -> str:
    """Spells an option of the library as the command's flag."""
    name = option.name.replace('_', '-')
    if option.value is None or isinstance(option.value, bool):
        return f'--no-{name}' if option.value is False else f'--{name}'
    return f'--{name} {option.value}'


def _areas(rows: list[dict[str, Any]]) -> str:
    """Formats the table of areas in aligned columns, with as many decimals as give the
    largest area five significant digits."""
    decimals = max(0, 4 - int(f'{max(row["area"] for row in rows):e}'.split('e')[1]))
    lines = [[*rows[0]]]
    for name, faces, *areas in map(dict.values, rows):
        lines.append([name, f'{faces:,}', *(f'{x:,.{decimals}f}' for x in areas)])
    first, *widths = (max(map(len, column)) for column in zip(*lines))
    return '\n'.join(
        '  '.join([name.ljust(first), *map(str.rjust, cells, widths)])
        for name, *cells in lines
    )


def _outline(facts: dict[str, Any], indent: str = '') -> str:
    """Formats nested dictionaries as indented lines of ``key: value``."""
    lines = []
    for key, value in facts.items():
        if isinstance(value, dict):
            text = f'\n{_outline(value, indent + "  ")}' if value else ' none'
        elif isinstance(value, Message):
            text = f' {value.spelled(_flag)}'
        else:
            numbers = value if isinstance(value, list) else [value]
            text = ''.join(
                f' {x:.10g}' if isinstance(x, float) else f' {x}' for x in numbers
            )
        lines.append(f'{indent}{key}:{text}')
    return '\n'.join(lines)
