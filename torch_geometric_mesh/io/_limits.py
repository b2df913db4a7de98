"""Refuses a file that is too large, or only says so, before it is read."""

import re
from pathlib import Path

from ..utils.arrays import check_face_count

MAX_FILE_SIZE = 32 << 30

_HEAD = 1 << 16
_COUNTS = {
    '.ply': rb'[\r\n][^\S\r\n]*element\s+(?P<name>vertex|face)\s+(?P<rows>\d{1,18})\b',
    '.off': rb'OFF(?:\s|#[^\r\n]*+)*+\d+[ \t]+(?P<name>)(?P<rows>\d{1,18})\b',
}


def check_limits(path: Path) -> None:
    size = path.stat().st_size
    if size > MAX_FILE_SIZE:
        raise ValueError(
            f'the file has {size:,} bytes, and the limit is {MAX_FILE_SIZE:,}; cut the '
            'mesh into tiles'
        )
    if pattern := _COUNTS.get(path.suffix.lower()):
        with path.open('rb') as file:
            head = file.read(_HEAD).partition(b'end_header')[0]
        for match in re.finditer(pattern, head):
            if 4 * (rows := int(match['rows'])) > size + _HEAD:  # No row is shorter.
                raise ValueError(
                    f'the file is truncated: its header promises {rows:,} rows'
                )
            if match['name'] != b'vertex':
                check_face_count(rows)
