"""Flags and kinds of value that several commands share."""

import argparse
import csv
import re

LABELS = (
    "where labels are: a file ending ('.seg', '_gt.txt'), a property, or "
    'material, group, object or color (default: whichever is found)'
)
CLASSES = "names for the files' labels, as 0=ground,3=roof; equal names merge"


def count(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError(f'{text} is not positive')
    return int(text)


def items(text: str) -> list[str]:
    """Splits at commas, except inside double quotes."""
    [row] = csv.reader([' '.join(text.splitlines())], skipinitialspace=True)
    return [item.strip() for item in row if item.strip()]


def class_map(text: str) -> dict[str, str]:
    """Reads ``0=ground,3="roof, flat"``."""
    cell = r'\s*(?:"((?:[^"]|"")*)"\s*(?=[=,]|$)|([^{}]*))'
    pair = cell.format('=,') + '(?:=' + cell.format(',') + ')?'
    found = (
        [(quoted.replace('""', '"') or bare).strip() for quoted, bare in (m[:2], m[2:])]
        for m in re.findall(pair + '(?:,|$)', text)
    )
    return {key: name or key for key, name in found if key}


def add_scale(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        '--scale',
        type=float,
        metavar='FACTOR',
        help="brings a scene to the training data's unit, as 0.001 for mm to m",
    )


def add_up(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        '--up',
        metavar='AXIS',
        help="a scene's vertical, as y, --up=-z or 0.3,0,0.9 (default: detected)",
    )


def add_processes(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        '--devices',
        type=count,
        metavar='N',
        help='processes on each machine: one for each GPU, or on the CPU',
    )
    parser.add_argument('--num-nodes', type=count, metavar='N', help='machines')
