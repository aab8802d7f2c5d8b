"""Eight single-precision numbers that kernels treat as one.

The inner loops of belief propagation run over 8 to 32 atoms, too few for LLVM's loop vectoriser to
take on. So kernels name the vectors outright, and LLVM maps them to whatever the processor has.
A row of a table with eight columns loads as one vector, with a number in each lane.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from crowdbp.runtime.arrays import Floats

WIDTH = 8
CACHE_LINE = 64
SMALL = 1 << 15  # bytes that stay in the nearest cache, where aligning costs more than it saves

_INT = ir.IntType(32)
_VECTOR = ir.VectorType(ir.FloatType(), WIDTH)
_BITS = ir.VectorType(_INT, WIDTH)


class Lanes(types.Type):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__("Lanes")


@register_model(Lanes)
class _LanesModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, _VECTOR)


def aligned(shape: tuple[int, ...], dtype: type = np.float32) -> Floats:
    """Zeros that start on a cache line, so that no row of lanes straddles two."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    if size < SMALL:
        return np.zeros(shape, dtype)
    room = np.zeros(size + CACHE_LINE, np.uint8)
    skip = -room.ctypes.data % CACHE_LINE
    return room[skip : skip + size].view(dtype).reshape(shape)


def _primitive(define: Callable[..., Any]) -> Callable[..., Any]:
    """`define` takes the arguments' types, and returns a signature and a code generator."""
    function: Callable[..., Any] = intrinsic(define)
    return function


def _constant(kind: Any, value: float) -> Any:
    return ir.Constant(kind, [value] * WIDTH)


def _shuffle(builder: Any, vector: Any, order: list[int]) -> Any:
    return builder.shuffle_vector(vector, vector, ir.Constant(_BITS, order))


def _as_lanes(context: Any, builder: Any, value: Any, kind: Any) -> Any:
    """A number is repeated in every lane."""
    if isinstance(kind, Lanes):
        return value
    value = context.cast(builder, value, kind, types.float32)
    first = builder.insert_element(ir.Constant(_VECTOR, ir.Undefined), value, _INT(0))
    return _shuffle(builder, first, [0] * WIDTH)


def _address(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    """Of row `args[1]` in the contiguous table `args[0]`."""
    table = signature.args[0]
    item = context.get_data_type(table.dtype)
    item = ir.VectorType(item, WIDTH) if table.ndim == 2 else item
    data = context.make_array(table)(context, builder, args[0]).data
    row = context.cast(builder, args[1], signature.args[1], types.intp)
    return builder.gep(builder.bitcast(data, item.as_pointer()), [row])


@_primitive
def load(_: Any, table: Any, row: Any) -> Any:
    """A row of a float32 table."""

    def code(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(_address(context, builder, signature, args), align=4)

    return Lanes()(table, row), code


@_primitive
def store(_: Any, table: Any, row: Any, value: Any) -> Any:
    """Set a row of a float32 table."""

    def code(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(args[2], _address(context, builder, signature, args), align=4)

    return types.void(table, row, value), code


@_primitive
def add_to(_: Any, table: Any, row: Any, value: Any) -> Any:
    """Add to a row of a float64 table."""

    def code(context: Any, builder: Any, signature: Any, args: Any) -> None:
        address = _address(context, builder, signature, args)
        old = builder.load(address, align=8)
        builder.store(builder.fadd(old, builder.fpext(args[2], old.type)), address, align=8)

    return types.void(table, row, value), code


@_primitive
def prefetch(_: Any, table: Any, row: Any) -> Any:
    """Start fetching a row that will soon be needed."""

    def code(context: Any, builder: Any, signature: Any, args: Any) -> None:
        address = builder.bitcast(_address(context, builder, signature, args), cgutils.voidptr_t)
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, _INT, _INT, _INT])
        fetch = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(fetch, [address, _INT(0), _INT(3), _INT(1)])  # to read, keep, as data

    return types.void(table, row), code


@_primitive
def zeros(_: Any) -> Any:
    return Lanes()(), lambda *_: _constant(_VECTOR, 0.0)


@_primitive
def lane_sum(_: Any, value: Any) -> Any:
    def code(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        lanes = args[0]
        for half in (4, 2, 1):
            partners = _shuffle(builder, lanes, [n ^ half for n in range(WIDTH)])
            lanes = builder.fadd(lanes, partners, flags=["contract"])
        return builder.extract_element(lanes, _INT(0))

    return types.float32(value), code


def _choice(comparison: str) -> Callable[..., Any]:
    """Of two numbers, in single precision. Numba would compile `max` and `min` apart."""

    def code(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.select(builder.fcmp_ordered(comparison, *args), *args)

    return _primitive(lambda _, a, b: (types.float32(types.float32, types.float32), code))


larger, smaller = _choice(">"), _choice("<")


def _define_operator(function: Callable[..., Any], instruction: str) -> None:
    """Its code is written in place, where an `overload` would be compiled apart and then linked."""

    def code(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        pairs = zip(args, signature.args, strict=True)
        lanes = (_as_lanes(context, builder, *pair) for pair in pairs)
        return getattr(builder, instruction)(*lanes, flags=["contract"])

    type_callable(function)(lambda _: lambda a, b: Lanes() if Lanes() in (a, b) else None)
    for kinds in (Lanes, Lanes), (Lanes, types.Number), (types.Number, Lanes):
        lower_builtin(function, *kinds)(code)


_define_operator(operator.add, "fadd")
_define_operator(operator.mul, "fmul")
_define_operator(operator.truediv, "fdiv")


def _in_each_lane(function: Callable[[Any, Any], Any]) -> Callable[..., Any]:
    def code(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return function(builder, args[0])

    return _primitive(lambda _, x: (x(x), code))


def _polynomial(builder: Any, x: Any, coefficients: list[float]) -> Any:
    """Horner's rule; the coefficients start from the constant term."""
    total = _constant(_VECTOR, coefficients[-1])
    for coefficient in coefficients[-2::-1]:
        product = builder.fmul(total, x, flags=["contract"])
        total = builder.fadd(product, _constant(_VECTOR, coefficient), flags=["contract"])
    return total


@_in_each_lane
def log(builder: Any, x: Any) -> Any:
    """For x = m 2^n with m near 1, log x = n log 2 + 2 atanh((m - 1) / (m + 1))."""
    bits, one = builder.bitcast(x, _BITS), _constant(_VECTOR, 1.0)
    root_half = int(np.float32(math.sqrt(0.5)).view(np.int32))
    n = builder.ashr(builder.sub(bits, _constant(_BITS, root_half)), _constant(_BITS, 23))
    m = builder.bitcast(builder.sub(bits, builder.shl(n, _constant(_BITS, 23))), _VECTOR)
    s = builder.fdiv(builder.fsub(m, one), builder.fadd(m, one))
    series = builder.fmul(s, _polynomial(builder, builder.fmul(s, s), [2, 2 / 3, 2 / 5, 2 / 7]))
    whole = builder.fmul(builder.sitofp(n, _VECTOR), _constant(_VECTOR, math.log(2)))
    return builder.fadd(whole, series)


@_in_each_lane
def exp(builder: Any, x: Any) -> Any:
    """For x = n log 2 + r with r small, exp x = 2^n exp r. Takes x up to 80; stops at exp -80."""
    least = _constant(_VECTOR, -80.0)
    x = builder.select(builder.fcmp_ordered(">", x, least), x, least)
    biased = builder.fptosi(_polynomial(builder, x, [127.5, 1 / math.log(2)]), _BITS)
    n = builder.sitofp(builder.sub(biased, _constant(_BITS, 127)), _VECTOR)
    r = builder.fsub(x, builder.fmul(n, _constant(_VECTOR, math.log(2))))
    power = builder.bitcast(builder.shl(biased, _constant(_BITS, 23)), _VECTOR)
    return builder.fmul(power, _polynomial(builder, r, [1 / math.factorial(k) for k in range(7)]))
