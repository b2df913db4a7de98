"""The loops of :class:`SurfaceConv` on a CPU, in explicit vectors of 16 channels.

For rows this short, the compiler's own vectorisation spends most of its time on
checking for overlap and on remainders.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from ..utils.arrays import Array
from ..utils.kernel import kernel

LANES = 16  # The width must be a multiple of this.
DEPTH = 8  # The number of edge channels.

_intrinsic: Any = intrinsic  # Its callers leave out the first argument.


class _Vectors:
    """Emits loads and stores of :data:`LANES` consecutive values in C-contiguous
    matrices. ``args`` are pairs of a matrix and a row index, and then the first
    column."""

    def __init__(self, context: Any, builder: Any, signature: Any, args: Any) -> None:
        self.builder, self.column = builder, args[-1]
        self.matrices = [
            context.make_array(kind)(context, builder, value)
            for kind, value in zip(signature.args[:-1:2], args[:-1:2])
        ]
        self.rows = args[1::2]
        self.type = ir.VectorType(context.get_data_type(signature.args[0].dtype), LANES)

    def _pointer(self, number: int, row: int, column: Any) -> Any:
        b, matrix = self.builder, self.matrices[number]
        width = cgutils.unpack_tuple(b, matrix.shape)[1]
        place = b.mul(b.add(self.rows[number], width.type(row)), width)
        return b.gep(matrix.data, [b.add(place, column)])

    def _vector(self, number: int, row: int) -> Any:
        pointer = self._pointer(number, row, self.column)
        return self.builder.bitcast(pointer, self.type.as_pointer())

    def load(self, number: int, row: int = 0) -> Any:
        return self.builder.load(self._vector(number, row), align=1)

    def add_to(self, number: int, value: Any, row: int = 0) -> None:
        total = self.add(self.load(number, row), value)
        self.builder.store(total, self._vector(number, row), align=1)

    def repeat(self, number: int, column: int) -> Any:
        """Loads one entry of a matrix into all lanes."""
        b, lane = self.builder, ir.IntType(32)
        value = b.load(self._pointer(number, 0, self.column.type(column)))
        first = b.insert_element(self.type(None), value, lane(0))
        return b.shuffle_vector(first, first, ir.VectorType(lane, LANES)(None))

    def add(self, a: Any, b: Any) -> Any:
        return self.builder.fadd(a, b, flags=['contract'])

    def multiply(self, a: Any, b: Any) -> Any:
        return self.builder.fmul(a, b, flags=['contract'])


@_intrinsic
def _add_message(_, x, j, attr, e, weight, zero, out, i, c):  # type: ignore[no-untyped-def]
    """``out[i, c:] += (attr[e] @ weight[:, c:]) * x[j, c:]``"""

    def emit(*inputs: Any) -> None:
        v = _Vectors(*inputs)
        gain = v.multiply(v.repeat(1, 0), v.load(2))
        for d in range(1, DEPTH):
            gain = v.add(gain, v.multiply(v.repeat(1, d), v.load(2, d)))
        v.add_to(3, v.multiply(gain, v.load(0)))

    return types.void(x, j, attr, e, weight, types.intp, out, i, c), emit


@_intrinsic
def _add_gradient(_, x, j, attr, e, out, zero, grad, i, c):  # type: ignore[no-untyped-def]
    """``out[:, c:] += outer(attr[e], grad[i, c:] * x[j, c:])``"""

    def emit(*inputs: Any) -> None:
        v = _Vectors(*inputs)
        product = v.multiply(v.load(0), v.load(3))
        for d in range(DEPTH):
            v.add_to(2, v.multiply(v.repeat(1, d), product), d)

    return types.void(x, j, attr, e, out, types.intp, grad, i, c), emit


@kernel
def convolve(
    x: Array, weight: Array, source: Array, target: Array, attr: Array, out: Array
) -> None:
    for e in range(len(source)):
        for c in range(0, x.shape[1], LANES):
            _add_message(x, source[e], attr, e, weight, 0, out, target[e], c)


@kernel
def convolve_back(
    x: Array,
    weight: Array,
    source: Array,
    target: Array,
    attr: Array,
    grad: Array,
    grad_x: Array,
    grad_weight: Array,
) -> None:
    for e in range(len(source)):
        j, i = source[e], target[e]
        for c in range(0, x.shape[1], LANES):
            _add_message(grad, i, attr, e, weight, 0, grad_x, j, c)
            _add_gradient(x, j, attr, e, grad_weight, 0, grad, i, c)
