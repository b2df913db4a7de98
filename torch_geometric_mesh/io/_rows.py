"""Writes rows of numbers as text, each with the fewest digits that give it back."""

from collections.abc import Callable, Sequence
from typing import BinaryIO

import numpy as np
import orjson

from ..geometry.weld import first_equal_points
from ..utils.arrays import Array, point_array, ragged_range
from ..utils.kernel import kernel, spans

# In a template, each of these takes the next number of the stream at its position.
SLOTS = '\x00\x01\x02\x03\x04\x05\x06\x07'
NUMBER = SLOTS[0]
_STREAMS, _COMMA = len(SLOTS), ord(',')


def write_rows(
    file: BinaryIO, streams: Sequence[Array], key: Array, template: Callable[[int], str]
) -> None:
    """Writes row ``i`` with ``template(key[i])``, whose :data:`SLOTS` are filled."""
    flat = [stream.ravel() for stream in streams]
    for start, end in spans(len(key)):
        keys, which = np.unique(key[start:end], return_inverse=True)
        forms = [f'{template(k)}\n'.encode() for k in keys.tolist()]
        uses, texts = np.bincount(which), []
        for number, values in enumerate(flat):
            count = int(uses @ [form.count(number) for form in forms])
            if count > len(values):
                raise ValueError('a column has fewer values than there are rows')
            texts.append(_numbers(values[:count]))
            flat[number] = values[count:]
        form_ptr, text_ptr = (np.cumsum([0, *map(len, x)]) for x in (forms, texts))
        form, text = (np.frombuffer(b''.join(x), np.uint8) for x in (forms, texts))
        out = np.empty(uses @ np.diff(form_ptr) + len(text), np.uint8)
        file.write(out[: _fill(form, form_ptr, which, text, text_ptr, out)].data)


def write_matrix(file: BinaryIO, values: Array, prefix: str = '') -> None:
    """Writes each row of ``[N, C]`` on a line, after ``prefix``."""
    line = prefix + ' '.join(NUMBER * values.shape[1])
    write_rows(file, [values], np.zeros(len(values), np.int64), lambda _: line)


def join_rows(fields: Sequence[tuple[Array, Array | int]], count: int) -> Array:
    """Interleaves fields, each given as its values and its length in each row."""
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
    """Of rows of up to three numbers, the first with each content, and each row's
    number among those."""
    missing = 3 - rows.shape[1]
    points = np.pad(rows, ((0, 0), (0, missing))) if missing else rows
    same = first_equal_points(point_array(points))
    is_first = same == np.arange(len(same))
    return np.flatnonzero(is_first), np.cumsum(is_first)[same] - 1


def _numbers(values: Array) -> bytes:
    """Each value, followed by a comma."""
    if values.dtype.kind == 'f' and not np.isfinite(values).all():  # JSON has no NaN.
        return ''.join(f'{value!r},' for value in values.tolist()).encode()
    return orjson.dumps(values, option=orjson.OPT_SERIALIZE_NUMPY)[1:-1] + b','


@kernel
def _fill(
    form: Array, form_ptr: Array, which: Array, text: Array, at: Array, out: Array
) -> int:
    size = 0
    for row in which:
        for i in range(form_ptr[row], form_ptr[row + 1]):
            if form[i] >= _STREAMS:
                out[size] = form[i]
                size += 1
                continue
            j = at[form[i]]
            while text[j] != _COMMA:
                out[size] = text[j]
                size, j = size + 1, j + 1
            at[form[i]] = j + 1
    return size
