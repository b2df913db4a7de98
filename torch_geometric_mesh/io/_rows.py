"""Writes rows of numbers as text, with the fewest digits that read back exactly."""

from collections.abc import Callable, Sequence
from typing import BinaryIO

import numpy as np
import orjson

from ..geometry.weld import first_equal_points
from ..utils.arrays import Array, point_array, ragged_range
from ..utils.kernel import spans
from ._table import encode

# The placeholders of a template: SLOTS[i] is replaced by the next number of stream i.
SLOTS = '\x00\x01\x02\x03\x04\x05\x06\x07'
NUMBER = SLOTS[0]
_COMMA = ord(',')


def write_rows(
    file: BinaryIO, streams: Sequence[Array], key: Array, template: Callable[[int], str]
) -> None:
    """Writes row ``i`` as ``template(key[i])``, with its :data:`SLOTS` filled from
    ``streams``."""
    flat = [stream.ravel() for stream in streams]
    for start, end in spans(len(key), 1 << 14):
        keys, which = _distinct(key[start:end])
        forms = [encode([template(k)]) for k in keys.tolist()]
        uses, texts = np.bincount(which), []
        for number, values in enumerate(flat):
            count = int(uses @ [form.count(number) for form in forms])
            if count > len(values):
                raise ValueError('a column has fewer values than there are rows')
            texts.append(_numbers(values[:count]) if count else b'')
            flat[number] = values[count:]
        file.write(_filled(forms, which, texts))


def write_matrix(file: BinaryIO, values: Array, prefix: str = '') -> None:
    """Writes each row of ``[N, C]`` on a line, after ``prefix``."""
    line = prefix + ' '.join(NUMBER * values.shape[1])
    write_rows(file, [values], np.zeros(len(values), np.int64), lambda _: line)


def join_rows(fields: Sequence[tuple[Array, Array | int]], count: int) -> Array:
    """Interleaves fields into ``count`` rows, returned as one flat array. A field is
    given as its values and the number of them in each row."""
    lengths = [np.broadcast_to(length, count) for _, length in fields]
    if count and all((length == length[0]).all() for length in lengths):
        return np.hstack([values.reshape(count, -1) for values, _ in fields]).ravel()
    total = np.sum(lengths, axis=0)
    out = np.empty(total.sum(), np.result_type(*(values for values, _ in fields)))
    start = np.cumsum(total) - total
    for (values, _), length in zip(fields, lengths):
        out[ragged_range(start, length)] = values.ravel()
        start = start + length
    return out


def distinct_rows(rows: Array) -> tuple[Array, Array]:
    """Finds the distinct rows of an array with up to three columns. Returns the index
    of each one's first occurrence, and each row's index among the distinct rows."""
    missing = 3 - rows.shape[1]
    points = np.pad(rows, ((0, 0), (0, missing))) if missing else rows
    return numbered(first_equal_points(point_array(points)))


def numbered(same: Array) -> tuple[Array, Array]:
    """Returns what :func:`distinct_rows` does, given the index of the first row that
    equals each row."""
    is_first = same == np.arange(len(same))
    return np.flatnonzero(is_first), np.cumsum(is_first)[same] - 1


def _numbers(values: Array) -> bytes:
    """Returns the values as text, each followed by a comma."""
    if values.dtype.kind == 'f' and not np.isfinite(values).all():  # JSON has no NaN.
        return ''.join(f'{value!r},' for value in values.tolist()).encode()
    return orjson.dumps(values, option=orjson.OPT_SERIALIZE_NUMPY)[1:-1] + b','


def _distinct(key: Array) -> tuple[Array, Array]:
    if (key == key[0]).all():
        return key[:1], np.zeros(len(key), np.int64)
    return np.unique(key, return_inverse=True)


def _filled(forms: list[bytes], which: Array, texts: list[bytes]) -> bytes:
    """Returns the rows ``forms[which]``, with their slots filled from ``texts``."""
    if len(forms) == 1:
        rows = forms[0] * len(which)
    else:
        rows = b''.join(np.array(forms, object)[which])
    pattern = np.frombuffer(rows, np.uint8)
    # Each slot is widened to its number's length, and then overwritten.
    slots = np.flatnonzero(pattern < len(SLOTS))
    stream, width = pattern.take(slots), np.empty(len(slots), np.int64)
    for number, text in enumerate(texts):
        commas = np.flatnonzero(np.frombuffer(text, np.uint8) == _COMMA)
        width[stream == number] = np.diff(commas, prepend=-1) - 1
    repeats = np.ones(len(pattern), np.int64)
    repeats[slots] = width
    out = pattern.repeat(repeats)
    for number, text in enumerate(texts):
        out[out == number] = np.frombuffer(text.replace(b',', b''), np.uint8)
    return out.tobytes()
