"""Rows of numbers in text: the reader that all formats share."""

import codecs
import re
from collections.abc import Sequence
from typing import NoReturn

import numpy as np

from ..utils.arrays import Array
from ..utils.kernel import kernel, thread_map

OTHER, VERTEX, UV, FACE, NORMAL = range(5)

_CHUNK = 1 << 20
_LINE_END = re.compile(rb'[^\\\r]\r?\n')
_LINE = re.compile(rb'[^\r\n]*')
_NOT_FINITE = re.compile(r'(?i)\b(?:nan|inf)')
_POWERS = np.array([float(10**n) for n in range(23)])
_LF, _CR, _SPACE, _HASH, _SLASH, _BACKSLASH = b'\n\r #/\\'
_PLUS, _MINUS, _DOT, _ZERO, _E, _V, _T, _N, _F = b'+-.0evtnf'


class Table:
    """The numbers in a text, row by row, without blank lines and # comments.

    Row ``i`` holds ``values[first[i]:first[i] + size[i]]``, correctly rounded;
    a word that is no number is NaN. With ``obj``, a row's keyword sets ``kind``
    and is not a value, and each corner of a face gives two values, its vertex
    and its UV index (0 for none).
    """

    def __init__(self, text: bytes, offset: int = 0, obj: bool = False) -> None:
        if b'\0' in text:
            raise ValueError(
                'the file holds NUL bytes: it is corrupt, or not UTF-8 text'
            )
        self.text = text
        if text.startswith(codecs.BOM_UTF8, offset):
            offset += len(codecs.BOM_UTF8)
        cuts = [offset]
        while end := _LINE_END.search(text, cuts[-1] + _CHUNK):
            cuts.append(end.end())
        parts = thread_map(
            lambda span: _scan_chunk(text, span[0], span[1], obj),
            zip(cuts, cuts[1:] + [len(text)]),
        )
        self.values, self.size, self.start, self.kind = map(np.concatenate, zip(*parts))
        self.first = np.cumsum(self.size) - self.size

    def __len__(self) -> int:
        return len(self.size)

    def line(self, row: int) -> str:
        match = _LINE.match(self.text, self.start[row])
        return decode(match.group() if match else b'')

    def fail(self, row: int, cause: str) -> NoReturn:
        number = self.text.count(b'\n', 0, self.start[row]) + 1
        raise ValueError(f'line {number}: {cause}: {self.line(row)[:80]!r}')

    def require(self, rows: Array, valid: Array, cause: str) -> None:
        """Names the first of ``rows`` that is not ``valid``."""
        if not valid.all():
            self.fail(rows[valid.reshape(len(rows), -1).all(1).argmin()], cause)

    def numbers(self, rows: Array, count: int, what: str) -> Array:
        """The first ``count`` numbers of ``rows``, which may be NaN if they say so."""
        self.require(rows, self.size[rows] >= count, f'{what} is truncated')
        out = self.values[self.first[rows, None] + np.arange(count)]
        if np.isnan(out).any():
            for row in rows[np.isnan(out).any(1)].tolist():
                if not _NOT_FINITE.search(self.line(row)):
                    self.fail(row, f'{what} is no number')
        return out

    def columns(self, rows: Array, count: int, what: str) -> Array:
        """The first ``count`` numbers of ``rows``, which must all be finite."""
        self.require(rows, self.size[rows] >= count, f'{what} is truncated')
        out = self.values[self.first[rows, None] + np.arange(count)]
        self.require(rows, np.isfinite(out), f'{what} is NaN, infinite or no number')
        return out

    def optional(self, rows: Array, start: int) -> Array | None:
        """Three numbers of each row from column ``start``, if all rows have them."""
        if len(rows) == 0 or self.size[rows].min() < start + 3:
            return None
        return self.values[self.first[rows, None] + np.arange(start, start + 3)]


def decode(text: bytes) -> str:
    return text.decode('utf-8-sig', 'surrogateescape')


def comment_lines(header: bytes) -> list[str]:
    """The text of the lines that start with #."""
    lines = map(str.strip, decode(header).splitlines())
    return [line[1:].strip() for line in lines if line.startswith('#')]


def encode(lines: Sequence[str]) -> bytes:
    return ''.join(f'{line}\n' for line in lines).encode('utf-8', 'surrogateescape')


def integers(values: Array, what: str) -> Array:
    """``values`` as int64, if that changes none of them."""
    with np.errstate(invalid='ignore'):
        out = values.astype(np.int64)
    wrong = out != values
    if values.dtype.kind == 'f':  # Beyond this, floats skip integers.
        wrong |= np.abs(values) >= 2.0**53
    if wrong.any():
        raise ValueError(f'{what} must be a whole number, got {values[wrong][0]}')
    return out


def _scan_chunk(text: bytes, start: int, end: int, obj: bool) -> tuple[Array, ...]:
    # The closing line feeds let the kernels look ahead without a bounds check.
    chunk = np.frombuffer(text[start:end] + b'\n\n\n', np.uint8)
    values, size, offset, kind, long_at, long_text = _scan(chunk, obj)
    values[long_at] = np.array(long_text.tobytes().split(), np.float64)
    return values.copy(), size.copy(), offset + start, kind.copy()


@kernel
def _number(text: Array, i: int) -> tuple[float, int]:
    """Reads a number: NaN if there is none, infinity if one rounding won't do."""
    negative = text[i] == _MINUS
    if negative or text[i] == _PLUS:
        i += 1
    mantissa = digits = exponent = 0
    while _ZERO <= text[i] <= _ZERO + 9:
        mantissa = mantissa * 10 + (text[i] - _ZERO)
        digits += 1
        i += 1
    if text[i] == _DOT:
        i += 1
        while _ZERO <= text[i] <= _ZERO + 9:
            mantissa = mantissa * 10 + (text[i] - _ZERO)
            digits += 1
            exponent -= 1
            i += 1
    if digits == 0:
        return np.nan, i
    if text[i] | 32 == _E:
        sign = -1 if text[i + 1] == _MINUS else 1
        i += 2 if sign < 0 or text[i + 1] == _PLUS else 1
        if not _ZERO <= text[i] <= _ZERO + 9:
            return np.nan, i
        power = 0
        while _ZERO <= text[i] <= _ZERO + 9:
            power = min(power * 10 + (text[i] - _ZERO), 9999)
            i += 1
        exponent += sign * power
    if digits > 18 or mantissa > 2**53 or abs(exponent) > 22:
        return np.inf, i
    scale = _POWERS[abs(exponent)]
    value = mantissa / scale if exponent < 0 else mantissa * scale
    return -value if negative else value, i


@kernel
def _keyword(text: Array, i: int) -> int:
    if text[i + 1] <= _SPACE:
        return VERTEX if text[i] == _V else FACE if text[i] == _F else OTHER
    if text[i] == _V and text[i + 2] <= _SPACE:
        return UV if text[i + 1] == _T else NORMAL if text[i + 1] == _N else OTHER
    return OTHER


@kernel
def _scan(text: Array, obj: bool) -> tuple[Array, ...]:
    end = len(text) - 2
    most = len(text) // 2 + 1
    values, long_at = np.empty(2 * most), np.empty(most, np.int64)
    size, offset = np.empty(most, np.int64), np.empty(most, np.int64)
    kinds, long_text = np.empty(most, np.uint8), np.empty(len(text), np.uint8)
    i = count = rows = longs = long_size = 0
    while i < end:
        if text[i] <= _SPACE:
            i += 1
            continue
        kind, before, offset[rows] = OTHER, count, i
        skip = comment = text[i] == _HASH
        if obj:
            kind = _keyword(text, i)
            skip = kind in (OTHER, NORMAL)
            i += 2 if kind == UV else 1

        while not skip and i < end and text[i] not in (_LF, _CR, _HASH):
            if text[i] <= _SPACE:
                i += 1
                continue
            if obj and text[i] == _BACKSLASH and text[i + 1] in (_LF, _CR):
                i += 3 if text[i + 1] == _CR and text[i + 2] == _LF else 2
                continue
            word = i
            value, i = _number(text, i)
            if kind == FACE:
                uv = 0.0
                if text[i] == _SLASH:
                    i += 1
                    if text[i] > _SPACE and text[i] != _SLASH:
                        uv, i = _number(text, i)
                    if text[i] == _SLASH:
                        i += 1
                        while text[i] == _MINUS or _ZERO <= text[i] <= _ZERO + 9:
                            i += 1
                values[count + 1] = uv
            while text[i] > _SPACE and text[i] != _HASH:
                value = np.nan
                i += 1
            if value == np.inf and kind != FACE:
                long_at[longs] = count
                longs += 1
                for j in range(word, i):
                    long_text[long_size] = text[j]
                    long_size += 1
                long_text[long_size] = _SPACE
                long_size += 1
            values[count] = value
            count += 2 if kind == FACE else 1

        while i < end and text[i] != _LF and text[i] != _CR:
            i += 1
        if not comment and kind != NORMAL:
            size[rows], kinds[rows] = count - before, kind
            rows += 1
    return (
        values[:count],
        size[:rows],
        offset[:rows],
        kinds[:rows],
        long_at[:longs],
        long_text[:long_size],
    )
