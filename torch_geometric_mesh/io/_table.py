"""Parses rows of numbers in text, for all text formats."""

import codecs
import re
from collections.abc import Sequence
from typing import NoReturn

import numpy as np

from ..utils.arrays import Array
from ..utils.kernel import thread_map
from ._numbers import MARGIN, parse_numbers

OTHER, VERTEX, UV, FACE, NORMAL = range(5)  # The kinds of row in an OBJ.

_CHUNK = 1 << 18  # The bytes that a thread parses at a time.
_LINE_END = re.compile(rb'[^\\\r]\r?\n')
_LINE = re.compile(rb'[^\r\n]*')
_NOT_FINITE = re.compile(r'(?i)\b(?:nan|inf)')
_COMMENT = re.compile(rb'#[^\r\n]*')
_CONTINUED = re.compile(
    rb'(?<![^\r\n])[ \t]*(?:v[tn]?|f)[ \t](?:[^\r\n]*\\(?:\r\n?|\n))+'
)
_BREAK = re.compile(rb'\\(?:\r\n?|\n)')
_LF, _CR, _SPACE, _SLASH, _V, _T, _N, _F = b'\n\r /vtnf'


class Table:
    """The numbers in a text, row by row, without blank lines and # comments.

    Row ``i`` holds ``values[first[i]:first[i] + size[i]]``, correctly rounded;
    a word that is not a number is NaN. With ``obj``, a row's keyword sets ``kind``
    and is not a value. A corner of a face has its vertex in ``values``, and the
    indices after its slashes in ``uv`` and ``normal`` (0 for none).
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
        self.values, self.size, self.start, *more = map(np.concatenate, zip(*parts))
        if obj:
            self.kind, self.uv, self.normal = more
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
        """Raises an error that quotes the first of ``rows`` that is not ``valid``."""
        if not valid.all():
            self.fail(rows[valid.reshape(len(rows), -1).all(1).argmin()], cause)

    def numbers(self, rows: Array, count: int, what: str) -> Array:
        """Returns the first ``count`` numbers of ``rows``. NaN is accepted only where
        the text spells it out."""
        self.require(rows, self.size[rows] >= count, f'{what} is truncated')
        out = self.values[self.first[rows, None] + np.arange(count)]
        if np.isnan(out).any():
            for row in rows[np.isnan(out).any(1)].tolist():
                if not _NOT_FINITE.search(self.line(row)):
                    self.fail(row, f'{what} is not a number')
        return out

    def columns(self, rows: Array, count: int, what: str) -> Array:
        """Returns the first ``count`` numbers of ``rows``, which must all be finite."""
        self.require(rows, self.size[rows] >= count, f'{what} is truncated')
        out = self.values[self.first[rows, None] + np.arange(count)]
        self.require(rows, np.isfinite(out), f'{what} is NaN, infinite or not a number')
        return out

    def optional(self, rows: Array, start: int) -> Array | None:
        """Returns three numbers of each row from column ``start``, or ``None`` if any
        row lacks them."""
        if len(rows) == 0 or self.size[rows].min() < start + 3:
            return None
        return self.values[self.first[rows, None] + np.arange(start, start + 3)]


def decode(text: bytes) -> str:
    return text.decode('utf-8-sig', 'surrogateescape')


def comment_lines(header: bytes) -> list[str]:
    """Returns the text of the lines that start with #."""
    lines = map(str.strip, decode(header).splitlines())
    return [line[1:].strip() for line in lines if line.startswith('#')]


def encode(lines: Sequence[str]) -> bytes:
    return ''.join(f'{line}\n' for line in lines).encode('utf-8', 'surrogateescape')


def integers(values: Array, what: str) -> Array:
    """Returns ``values`` as int64, or raises an error if that would change any."""
    with np.errstate(invalid='ignore'):
        out = values.astype(np.int64)
    wrong = out != values
    if values.dtype.kind == 'f':  # Beyond this, floats skip integers.
        wrong |= np.abs(values) >= 2.0**53
    if wrong.any():
        raise ValueError(f'{what} must be a whole number, got {values[wrong][0]}')
    return out


def _scan_chunk(text: bytes, begin: int, stop: int, obj: bool) -> tuple[Array, ...]:
    """Parses ``text[begin:stop]`` into the arrays of a :class:`Table`: ``values``,
    ``size`` and ``start``, and for an OBJ also ``kind``, ``uv`` and ``normal``."""
    text = b'\n' * MARGIN + text[begin:stop] + b'\n\n\n'
    if b'#' in text:
        text = _COMMENT.sub(_blank, text)
    if obj and b'\\' in text:
        text = _CONTINUED.sub(lambda lines: _BREAK.sub(_blank, lines[0]), text)
    letters = np.frombuffer(text, np.uint8)
    apart = letters <= _SPACE
    if has_slashes := obj and b'/' in text:
        apart[1:] |= (letters[1:] == _SLASH) & ~apart[:-1]
    start, end = (np.flatnonzero(apart[1:] != apart[:-1]) + 1).reshape(-1, 2).T.copy()
    first = _line_starts(letters, start)
    offset, size = start[first] + (begin - MARGIN), np.diff(first, append=len(start))
    if not obj:
        return parse_numbers(text, start, end), size, offset

    kind = _keywords(letters, start[first])
    word_kind = kind.repeat(size)
    word_kind[first] = OTHER
    kept = np.flatnonzero(word_kind != OTHER)
    start, end, size = start[kept], end[kept], np.where(kind == OTHER, 0, size - 1)
    values = parse_numbers(text, start, end)
    if not has_slashes:
        none = np.zeros(len(values), np.int32)
        return values, size, offset, kind, none, none
    values[(word_kind[kept] != FACE) & (letters.take(end) == _SLASH)] = np.nan
    leads = letters.take(start - 1) != _SLASH
    size = np.diff(np.r_[0, leads.cumsum()][np.r_[0, size.cumsum()]])
    values, uv, normal = _corners(values, start, end, leads)
    return values, size, offset, kind, uv, normal


def _blank(match: re.Match[bytes]) -> bytes:
    return b' ' * len(match[0])


def _line_starts(letters: Array, start: Array) -> Array:
    """Returns the indices of the words that begin a line."""
    is_break = (letters == _LF) | (letters == _CR)
    is_first = is_break.take(start - 1)
    if (is_break[:-1] & (letters[1:] <= _SPACE) & ~is_break[1:]).any():  # Indented.
        after = np.searchsorted(start, np.flatnonzero(is_break))
        is_first[after[after < len(start)]] = True
    return np.flatnonzero(is_first)


def _keywords(letters: Array, start: Array) -> Array:
    a, b, c = (letters.take(start + i) for i in range(3))
    kind = np.zeros(len(start), np.uint8)
    kind[(a == _V) & (b <= _SPACE)] = VERTEX
    kind[(a == _F) & (b <= _SPACE)] = FACE
    kind[(a == _V) & (b == _T) & (c <= _SPACE)] = UV
    kind[(a == _V) & (b == _N) & (c <= _SPACE)] = NORMAL
    return kind


def _corners(
    values: Array, start: Array, end: Array, leads: Array
) -> tuple[Array, Array, Array]:
    """Splits the corners of faces, such as ``1/2/3`` and ``1//3``, into vertex, UV and
    normal indices. ``leads`` marks each corner's first number. A malformed corner gets
    NaN as its vertex."""
    lead = np.flatnonzero(leads)
    slashes = np.zeros(len(values) + 3, np.int64)
    slashes[1 : len(values)] = (start[1:] - end[:-1]) * ~leads[1:]
    second = slashes[lead + 1]
    third = slashes[lead + 2] * (second > 0)
    wrong = (second + third > 2) | ((third > 0) & (slashes[lead + 3] > 0))
    with np.errstate(invalid='ignore'):
        index = np.append(values, [0, 0]).astype(np.int32)
    if (broken := ~leads & (index[:-2] != values)).any():
        wrong[np.searchsorted(lead, np.flatnonzero(broken)) - 1] = True
    values, after = values[lead], index[lead + 1]
    values[wrong] = np.nan
    normal = after * (second == 2) + index[lead + 2] * (third == 1)
    return values, after * (second == 1), normal
