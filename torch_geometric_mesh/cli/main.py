import json
import sys
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ..utils.errors import Option, message_of
from .parser import build_parser


def main(argv: Sequence[str] | None = None) -> int:
    options = vars(build_parser().parse_args(argv))
    command, as_json = options.pop('command'), options.pop('json', False)
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_: _complain('warning', message)  # type: ignore[assignment]
            _run(command, options, as_json)
    except (ValueError, OSError) as error:
        _complain('error', error)
        return 1
    except KeyboardInterrupt:
        return 130
    return 0


def _run(command: str, options: dict[str, Any], as_json: bool) -> None:
    # Imported here, so that --help does not wait for torch.
    if command == 'inspect':
        from ..io import inspect_mesh

        facts = inspect_mesh(**options)
        print(json.dumps(facts, indent=2) if as_json else _outline(facts))
    elif command == 'view':
        from ..visualization import view

        view(**options)
        print(f'Saved {options["out"]}', file=sys.stderr)
    elif command == 'evaluate':
        from ..training import evaluate

        picture = options.pop('picture', f'{Path(options["model"]).stem}.confusion.png')
        report = evaluate(**options)
        print(json.dumps(report.to_dict(), indent=2) if as_json else report)
        report.plot(picture)
        print(f'Saved {picture}', file=sys.stderr)
    else:
        from .. import training

        getattr(training, command)(**options)


def _complain(kind: str, problem: BaseException) -> None:
    text = ' '.join(message_of(problem).spelled(_flag).splitlines())
    print(f'tgmesh: {kind}: {text}', file=sys.stderr)


def _flag(option: Option) -> str:
    name = option.name.replace('_', '-')
    if option.value is None or isinstance(option.value, bool):
        return f'--no-{name}' if option.value is False else f'--{name}'
    return f'--{name} {option.value}'


def _outline(facts: dict[str, Any], indent: str = '') -> str:
    lines = []
    for key, value in facts.items():
        if isinstance(value, dict):
            text = f'\n{_outline(value, indent + "  ")}' if value else ' none'
        else:
            numbers = value if isinstance(value, list) else [value]
            text = ''.join(
                f' {x:.10g}' if isinstance(x, float) else f' {x}' for x in numbers
            )
        lines.append(f'{indent}{key}:{text}')
    return '\n'.join(lines)
