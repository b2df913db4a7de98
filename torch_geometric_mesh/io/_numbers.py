"""Turns the words of a text into numbers, all at once.

NumPy's own parsers take ten times as long, and a compiled loop costs half a second
before it starts. Here eight digits at a time are read as one 64-bit integer.
"""

import re

import numpy as np

from ..utils.arrays import Array, ragged_range

MARGIN = 8  # The white space that a text needs before its first word.

_NUMBER = re.compile(rb'[-+]?(?:\d++\.?\d*+|\.\d++)(?:[eE][-+]?\d++)?')
_MOST_DIGITS = 18  # So many always fit in an int64.
_POWERS = np.array([float(10**n) for n in range(23)])  # These are exact.
_EACH_BYTE = 0x0101010101010101
_LAST_BYTES = np.array([2**64 - 2 ** (64 - 8 * n) for n in range(9)], np.uint64)
# Each step joins neighbouring groups of 1, 2 and then 4 digits.
_STEPS = ((10, 8, 0x00FF00FF00FF00FF), (100, 16, 0x0000FFFF0000FFFF), (10_000, 32, 0))


def parse_numbers(text: bytes, start: Array, end: Array) -> Array:
    """Parses the words ``text[start[i]:end[i]]``, which are in the text's order, as
    correctly rounded floats. A word that is not a number gives NaN."""
    letters = np.frombuffer(text, np.uint8)
    negative, first = _signs(letters, start)
    scaled, mark = _find(text, b'eE', start, end)
    last = _replaced(end, scaled, mark)
    dotted, dot = _find(text, b'.', start, last)
    units = _replaced(last, dotted, dot)

    count = units - first
    digits, valid = _digits(text, units, count)
    places = last[dotted] - dot - 1
    fraction, fits = _digits(text, last[dotted], places)
    shift = _POWERS.take(places, mode='clip')
    count[dotted] += places
    valid[dotted] &= fits
    values = digits.astype(np.float64)
    values[dotted] = values[dotted] * shift + fraction
    # Below this, the digits are exact, and scaling them rounds only once.
    valid &= (values < 2.0**53) & (count > 0)
    if len(scaled) == 0:
        values[dotted] /= shift
    else:
        is_small, begin = _signs(letters, mark + 1)
        power, fits = _digits(text, end[scaled], end[scaled] - begin)
        exponent = np.zeros(len(values), np.int64)
        exponent[scaled] = np.where(is_small, -power, power)
        exponent[dotted] -= places
        valid[scaled] &= fits & (end[scaled] > begin)
        valid &= np.abs(exponent) < len(_POWERS)
        values *= _POWERS.take(exponent, mode='clip')
        values /= _POWERS.take(-exponent, mode='clip')
    if negative.any():
        values *= 1 - 2 * negative.view(np.int8)
    if not valid.all():
        rest = np.flatnonzero(~valid)
        values[rest] = _one_by_one(letters, start[rest], end[rest])
    return values


def _signs(letters: Array, start: Array) -> tuple[Array, Array]:
    """Returns which numbers are negative, and where each continues after its sign."""
    letter = letters.take(start)
    negative = letter == ord('-')
    return negative, start + (negative | (letter == ord('+')))


def _find(text: bytes, wanted: bytes, start: Array, end: Array) -> tuple[Array, Array]:
    """Returns the words that hold one of the letters ``wanted``, and the position of
    the first such letter in each. A second one stays among the digits, which makes the
    word invalid."""
    letters = np.frombuffer(text, np.uint8)
    masks = [letters == letter for letter in wanted if letter in text]
    if not masks or len(start) == 0:
        return start[:0], start[:0]
    place = np.flatnonzero(np.logical_or.reduce(masks))
    if len(place) == len(start) and ((start <= place) & (place < end)).all():
        return np.arange(len(start)), place
    word = np.searchsorted(start, place, 'right') - 1
    keep = (place < end[word]) & (np.diff(word, prepend=-1) > 0)
    return word[keep], place[keep]


def _replaced(values: Array, at: Array, new: Array) -> Array:
    if len(at):
        values = values.copy()
        values[at] = new
    return values


def _digits(text: bytes, end: Array, count: Array) -> tuple[Array, Array]:
    """Parses the ``count`` characters before each ``end`` as an integer. Returns the
    integers, and whether the characters were all digits."""
    blocks = np.ndarray(len(text) - 7, 'V8', text, strides=(1,))
    block = blocks[end - 8].view('<u8')
    block ^= ord('0') * _EACH_BYTE
    block &= _LAST_BYTES.take(count, mode='clip')
    above_nine = (block + (127 - 9) * _EACH_BYTE | block) & 128 * _EACH_BYTE
    valid = above_nine == 0
    for factor, bits, mask in _STEPS:
        block *= (factor << bits) + 1
        block >>= bits
        if mask:
            block &= mask
    values = block.view('<i8')
    if count.max(initial=0) > 8:
        valid &= count <= _MOST_DIGITS
        long = np.flatnonzero(valid & (count > 8))
        high, fits = _digits(text, end[long] - 8, count[long] - 8)
        values[long] += high * 10**8
        valid[long] = fits
    return values, valid


def _one_by_one(letters: Array, start: Array, end: Array) -> Array | list[float]:
    """Parses the words that the fast path cannot, such as those with many digits."""
    size = end - start + 1
    joined = letters[ragged_range(start, size)]
    joined[np.cumsum(size) - 1] = ord(' ')
    text = joined.tobytes()
    try:
        if not text.translate(None, b'0123456789+-.eE '):  # Python would take 1_0.
            return np.array(text.split(), np.float64)
    except ValueError:
        pass
    return [float(word) if _NUMBER.fullmatch(word) else np.nan for word in text.split()]
