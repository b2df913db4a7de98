"""Flags and kinds of value that several commands share."""

import argparse

LABELS = (
    "where labels are: a file ending ('.seg', '_gt.txt'), a PLY property, or "
    'material, group, object or color (default: whichever is found)'
)


def count(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError(f'{text} is not positive')
    return int(text)


def items(text: str) -> list[str]:
    return [item.strip() for item in text.split(',') if item.strip()]


def class_map(text: str) -> dict[str, str]:
    pairs = (item.partition('=') for item in items(text))
    return {key.strip(): (name or key).strip() for key, _, name in pairs}


def add_processes(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        '--devices',
        type=count,
        metavar='N',
        help='processes on each machine: one for each GPU, or on the CPU',
    )
    parser.add_argument('--num-nodes', type=count, metavar='N', help='machines')
