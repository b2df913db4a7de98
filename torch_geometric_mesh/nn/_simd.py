"""A vector of 32 float32 values for numba kernels, with arithmetic, loads and stores.

NumPy has no bf16, so arrays hold its bits as uint16; loads widen them and stores round.
A *word* is four bytes of such an array: one float32, or two bf16 as a uint32. The last
axis of every array must be contiguous, and nothing here checks bounds.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.registry import cpu_target
from numba.extending import intrinsic, models, overload, register_model
from numba.np.arrayobj import populate_array

LANES = 32
SHORT = 8  # The lanes of short_dot and short_add, which also take float64.

_INT = ir.IntType(32)
_FLOATS, _INTS = ir.VectorType(ir.FloatType(), LANES), ir.VectorType(_INT, LANES)
_HALVES = ir.VectorType(ir.IntType(16), LANES)
_FUSE = ('contract',)  # Lets a product and a sum become one instruction.
_TAYLOR = [math.log(2) ** n / math.factorial(n) for n in range(7)]  # For 2 ** x.


def has_instructions(name: str) -> bool:
    """Whether numba compiles for a processor with this feature, in LLVM's spelling."""
    return f'+{name}' in cpu_target.target_context.codegen().magic_tuple()[2].split(',')


class _Vector(types.Type):
    pass


@register_model(_Vector)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, _FLOATS)


_VECTOR = _Vector('float32x32')
_intrinsic: Any = intrinsic  # Its callers leave out the first argument.


def _ints(value: int) -> Any:
    return _INTS([value] * LANES)


def _repeat(b: Any, value: Any, count: int = LANES) -> Any:
    first = b.insert_element(ir.VectorType(value.type, count)(None), value, _INT(0))
    return b.shuffle_vector(first, first, ir.VectorType(_INT, count)(None))


def _lanes(b: Any, low: Any, high: Any, start: int, count: int) -> Any:
    picks = ir.VectorType(_INT, count)(list(range(start, start + count)))
    return b.shuffle_vector(low, high, picks)


def _vectors(context: Any, b: Any, kinds: Any, values: Any) -> list[Any]:
    """Returns the values as vectors: a scalar is repeated in all lanes."""
    return [
        v if kind == _VECTOR else _repeat(b, context.cast(b, v, kind, types.float32))
        for kind, v in zip(kinds, values)
    ]


def _pointer(context: Any, b: Any, kinds: Any, args: Any, to: Any) -> Any:
    """The address of ``args[0][args[1]]``."""
    kind, index_kind = kinds[:2]
    index = [
        context.cast(b, value, each, types.intp)
        for value, each in zip(cgutils.unpack_tuple(b, args[1]), index_kind)
    ]
    array = context.make_array(kind)(context, b, args[0])
    place = cgutils.get_item_pointer(context, b, kind, array, index)
    return b.bitcast(place, to.as_pointer())


def _to_bfloat16(b: Any, value: Any) -> Any:
    """The nearest bf16, ties to even, in the low half of each lane."""
    bits = b.bitcast(value, _INTS)
    odd = b.and_(b.lshr(bits, _ints(16)), _ints(1))
    return b.lshr(b.add(b.add(bits, _ints(0x7FFF)), odd), _ints(16))


@_intrinsic
def fill(_: Any, number: Any) -> Any:
    """Returns a vector with ``number`` in all lanes."""

    def emit(context: Any, b: Any, signature: Any, args: Any) -> Any:
        return _vectors(context, b, signature.args, args)[0]

    return _VECTOR(number), emit


@_intrinsic
def load(_: Any, array: Any, index: Any) -> Any:
    """Loads the ``LANES`` consecutive values that start at the tuple ``index``."""

    def emit(context: Any, b: Any, signature: Any, args: Any) -> Any:
        call = signature.args, args
        if array.dtype != types.uint16:
            return b.load(_pointer(context, b, *call, _FLOATS), align=1)
        bits = b.load(_pointer(context, b, *call, _HALVES), align=1)
        return b.bitcast(b.shl(b.zext(bits, _INTS), _ints(16)), _FLOATS)

    return _VECTOR(array, index), emit


@_intrinsic
def store(_: Any, array: Any, index: Any, vector: Any) -> Any:
    def emit(context: Any, b: Any, signature: Any, args: Any) -> None:
        value = args[2]
        if array.dtype == types.uint16:
            value = b.trunc(_to_bfloat16(b, value), _HALVES)
        b.store(value, _pointer(context, b, signature.args, args, value.type), align=1)

    return types.void(array, index, vector), emit


@_intrinsic
def pair(_: Any, first: Any, second: Any) -> Any:
    """Interleaves two vectors that were loaded from bf16 into words of two bf16."""

    def emit(context: Any, b: Any, signature: Any, args: Any) -> Any:
        low, high = (b.bitcast(value, _INTS) for value in args)
        return b.bitcast(b.or_(b.lshr(low, _ints(16)), high), _FLOATS)

    return _VECTOR(first, second), emit


@_intrinsic
def words(_: Any, matrix: Any) -> Any:
    """A view of a matrix as words."""
    is_half = matrix.dtype == types.uint16
    kind = types.Array(types.uint32 if is_half else matrix.dtype, 2, 'A')

    def emit(context: Any, b: Any, signature: Any, args: Any) -> Any:
        old = context.make_array(matrix)(context, b, args[0])
        new = context.make_array(kind)(context, b)
        shape, strides = (cgutils.unpack_tuple(b, x) for x in (old.shape, old.strides))
        size = old.itemsize.type(4)
        if is_half:
            shape[1], strides[1] = b.lshr(shape[1], size.type(1)), size
        data = b.bitcast(old.data, new.data.type)
        populate_array(new, data, shape, strides, size, old.meminfo)
        context.nrt.incref(b, kind, new._getvalue())
        return new._getvalue()

    return kind(matrix), emit


@_intrinsic
def add_product(_: Any, total: Any, word: Any, vector: Any) -> Any:
    """``total + word * vector``; for words of two bf16, their dot products."""

    def emit(context: Any, b: Any, signature: Any, args: Any) -> Any:
        total, left, right = args[0], _repeat(b, args[1]), args[2]
        if word == types.float32:
            return b.fadd(total, b.fmul(left, right, flags=_FUSE), flags=_FUSE)
        halves, operands = [], (total, left, b.bitcast(right, _INTS))
        for start in (0, 16):  # The instruction takes 16 lanes.
            parts = [_lanes(b, x, x, start, 16) for x in operands]
            kind = ir.FunctionType(parts[0].type, [x.type for x in parts])
            name = 'llvm.x86.avx512bf16.dpbf16ps.512'
            dot = cgutils.get_or_insert_function(b.module, kind, name)
            halves.append(b.call(dot, parts))
        return _lanes(b, halves[0], halves[1], 0, LANES)

    return _VECTOR(total, word, vector), emit


@_intrinsic
def where_positive(_: Any, condition: Any, vector: Any) -> Any:
    """``vector``, but 0 where ``condition <= 0``."""

    def emit(context: Any, b: Any, signature: Any, args: Any) -> Any:
        zero = _FLOATS(None)
        return b.select(b.fcmp_ordered('<=', args[0], zero), zero, args[1])

    return _VECTOR(condition, vector), emit


@_intrinsic
def exp2(_: Any, vector: Any) -> Any:
    """``2 ** vector`` for exponents from -64 to 0, with a relative error below 2e-7."""

    def emit(context: Any, b: Any, signature: Any, args: Any) -> Any:
        def constant(number: float) -> Any:
            return _repeat(b, ir.FloatType()(number))

        # Adding this rounds to a whole number, and leaves it in the lowest bits.
        shift = constant(1.5 * 2**23 + 127)
        whole = b.fadd(args[0], shift)
        rest = b.fsub(args[0], b.fsub(whole, shift))
        series = constant(_TAYLOR[-1])
        for term in _TAYLOR[-2::-1]:
            product = b.fmul(series, rest, flags=_FUSE)
            series = b.fadd(product, constant(term), flags=_FUSE)
        power = b.shl(b.bitcast(whole, _INTS), _ints(23))
        return b.fmul(series, b.bitcast(power, _FLOATS))

    return _VECTOR(vector), emit


def _short_rows(context: Any, b: Any, signature: Any, args: Any) -> list[Any]:
    kinds = signature.args
    row = ir.VectorType(context.get_data_type(kinds[0].dtype), SHORT)
    return [_pointer(context, b, kinds[i:], args[i:], row) for i in (0, 2)]


@_intrinsic
def short_dot(_: Any, x: Any, at_x: Any, y: Any, at_y: Any) -> Any:
    """The dot product of ``SHORT`` values of ``x`` and of ``y``."""

    def emit(context: Any, b: Any, *call: Any) -> Any:
        rows = (b.load(row, align=1) for row in _short_rows(context, b, *call))
        return _reduce(b, _add, b.fmul(*rows))

    return x.dtype(x, at_x, y, at_y), emit


@_intrinsic
def short_add(_: Any, x: Any, at_x: Any, y: Any, at_y: Any, factor: Any) -> Any:
    """``x += factor * y``, for ``SHORT`` values."""

    def emit(context: Any, b: Any, signature: Any, args: Any) -> None:
        target, source = _short_rows(context, b, signature, args)
        part = b.fmul(b.load(source, align=1), _repeat(b, args[4], SHORT), flags=_FUSE)
        b.store(_add(b, b.load(target, align=1), part), target, align=1)

    return types.void(x, at_x, y, at_y, x.dtype), emit


def _add(b: Any, x: Any, y: Any) -> Any:
    return b.fadd(x, y, flags=_FUSE)


def _larger(b: Any, x: Any, y: Any) -> Any:
    return b.select(b.fcmp_ordered('<', x, y), y, x)  # A NaN in ``x`` stays.


def _lanewise(operation: Callable[..., Any]) -> Any:
    @_intrinsic
    def apply(_: Any, x: Any, y: Any) -> Any:
        def emit(context: Any, b: Any, signature: Any, args: Any) -> Any:
            return operation(b, *_vectors(context, b, signature.args, args))

        return _VECTOR(x, y), emit

    return apply


def _reduce(b: Any, operation: Callable[..., Any], x: Any) -> Any:
    while half := x.type.count // 2:
        x = operation(b, _lanes(b, x, x, 0, half), _lanes(b, x, x, half, half))
    return b.extract_element(x, _INT(0))


def _across_lanes(operation: Callable[..., Any]) -> Any:
    @_intrinsic
    def reduce(_: Any, vector: Any) -> Any:
        def emit(context: Any, b: Any, signature: Any, args: Any) -> Any:
            return _reduce(b, operation, args[0])

        return types.float32(vector), emit

    return reduce


def _define(symbol: Callable[..., Any], operation: Callable[..., Any]) -> None:
    apply = _lanewise(operation)

    @overload(symbol)
    def choose(x, y):  # type: ignore[no-untyped-def]
        return (lambda x, y: apply(x, y)) if x == _VECTOR else None


maximum = _lanewise(_larger)
lane_sum, lane_max = _across_lanes(_add), _across_lanes(_larger)
_define(operator.add, _add)
_define(operator.sub, lambda b, x, y: b.fsub(x, y, flags=_FUSE))
_define(operator.mul, lambda b, x, y: b.fmul(x, y, flags=_FUSE))
