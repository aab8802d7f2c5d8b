"""Eight single-precision numbers that kernels treat as one.

The inner loops here run over 8 to 32 atoms or kinds, too few for LLVM's loop vectoriser to take on.
So kernels name the vectors outright, and LLVM maps them to whatever the processor has.

A row of a table with eight columns loads as lanes, and an item of a flat array as a plain float32.
Every function takes either, so that one kernel serves models with and without kinds.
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


def _item(table: Any) -> Any:
    return Lanes() if table.ndim == 2 else types.float32


def _constant(kind: Any, value: float) -> Any:
    return ir.Constant(kind, [value] * WIDTH)


def _shuffle(builder: Any, vector: Any, order: list[int]) -> Any:
    return builder.shuffle_vector(vector, vector, ir.Constant(_BITS, order))


def _as(context: Any, builder: Any, value: Any, kind: Any, wanted: Any) -> Any:
    """Make a float32 of a number, and repeat it in every lane if lanes are wanted."""
    if isinstance(kind, Lanes):
        return value
    value = context.cast(builder, value, kind, types.float32)
    if not isinstance(wanted, Lanes):
        return value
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

    return _item(table)(table, row), code


@_primitive
def store(_: Any, table: Any, row: Any, value: Any) -> Any:
    """Set a row of a float32 table."""

    def code(context: Any, builder: Any, signature: Any, args: Any) -> None:
        lanes = _as(context, builder, args[2], value, _item(table))
        builder.store(lanes, _address(context, builder, signature, args), align=4)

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
def filled(_: Any, table: Any, number: Any) -> Any:
    """What a row of the table would load as, if it held only this number."""

    def code(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _as(context, builder, args[1], number, _item(table))

    return _item(table)(table, number), code


def _binary(combine: Callable[[Any, Any, Any], Any]) -> Callable[..., Any]:
    def define(_: Any, a: Any, b: Any) -> Any:
        result = Lanes() if Lanes() in (a, b) else types.float32

        def code(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            pairs = zip(args, (a, b), strict=True)
            return combine(builder, *(_as(context, builder, *pair, result) for pair in pairs))

        return result(a, b), code

    return _primitive(define)


def _reduction(combine: Callable[[Any, Any, Any], Any]) -> Callable[..., Any]:
    def define(_: Any, value: Any) -> Any:
        def code(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            if not isinstance(value, Lanes):
                return _as(context, builder, args[0], value, types.float32)
            lanes = args[0]
            for half in (4, 2, 1):
                partners = _shuffle(builder, lanes, [n ^ half for n in range(WIDTH)])
                lanes = combine(builder, lanes, partners)
            return builder.extract_element(lanes, _INT(0))

        return types.float32(value), code

    return _primitive(define)


def _larger(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", a, b), a, b)


def _instruction(name: str) -> Callable[[Any, Any, Any], Any]:
    return lambda builder, a, b: getattr(builder, name)(a, b, flags=["contract"])


def _define_operator(function: Callable[..., Any], instruction: str) -> None:
    """Its code is written in place, where an `overload` would be compiled apart and then linked."""

    def code(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        pairs = zip(args, signature.args, strict=True)
        lanes = (_as(context, builder, *pair, Lanes()) for pair in pairs)
        return _instruction(instruction)(builder, *lanes)

    type_callable(function)(lambda _: lambda a, b: Lanes() if Lanes() in (a, b) else None)
    for kinds in (Lanes, Lanes), (Lanes, types.Number), (types.Number, Lanes):
        lower_builtin(function, *kinds)(code)


_define_operator(operator.add, "fadd")
_define_operator(operator.sub, "fsub")
_define_operator(operator.mul, "fmul")
_define_operator(operator.truediv, "fdiv")
larger = _binary(_larger)
smaller = _binary(lambda builder, a, b: builder.select(builder.fcmp_ordered("<", a, b), a, b))
lane_sum = _reduction(_instruction("fadd"))
lane_max = _reduction(_larger)


def _elementwise(name: str, on_lanes: Callable[[Any, Any], Any]) -> Callable[..., Any]:
    def define(_: Any, value: Any) -> Any:
        result = value if isinstance(value, Lanes) else types.float32

        def code(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            if isinstance(value, Lanes):
                return on_lanes(builder, args[0])
            number = _as(context, builder, args[0], value, result)
            return builder.call(builder.module.declare_intrinsic(name, [number.type]), [number])

        return result(value), code

    return _primitive(define)


def _polynomial(builder: Any, x: Any, coefficients: list[float]) -> Any:
    """Horner's rule; the coefficients start from the constant term."""
    total = _constant(_VECTOR, coefficients[-1])
    for coefficient in coefficients[-2::-1]:
        product = builder.fmul(total, x, flags=["contract"])
        total = builder.fadd(product, _constant(_VECTOR, coefficient), flags=["contract"])
    return total


def _log(builder: Any, x: Any) -> Any:
    """For x = m 2^n with m near 1, log x = n log 2 + 2 atanh((m - 1) / (m + 1))."""
    bits, one = builder.bitcast(x, _BITS), _constant(_VECTOR, 1.0)
    root_half = int(np.float32(math.sqrt(0.5)).view(np.int32))
    n = builder.ashr(builder.sub(bits, _constant(_BITS, root_half)), _constant(_BITS, 23))
    m = builder.bitcast(builder.sub(bits, builder.shl(n, _constant(_BITS, 23))), _VECTOR)
    s = builder.fdiv(builder.fsub(m, one), builder.fadd(m, one))
    series = builder.fmul(s, _polynomial(builder, builder.fmul(s, s), [2, 2 / 3, 2 / 5, 2 / 7]))
    whole = builder.fmul(builder.sitofp(n, _VECTOR), _constant(_VECTOR, math.log(2)))
    return builder.fadd(whole, series)


def _exp(builder: Any, x: Any) -> Any:
    """For x = n log 2 + r with r small, exp x = 2^n exp r. Takes x up to 80; stops at exp -80."""
    x = _larger(builder, x, _constant(_VECTOR, -80.0))
    biased = builder.fptosi(_polynomial(builder, x, [127.5, 1 / math.log(2)]), _BITS)
    n = builder.sitofp(builder.sub(biased, _constant(_BITS, 127)), _VECTOR)
    r = builder.fsub(x, builder.fmul(n, _constant(_VECTOR, math.log(2))))
    power = builder.bitcast(builder.shl(biased, _constant(_BITS, 23)), _VECTOR)
    return builder.fmul(power, _polynomial(builder, r, [1 / math.factorial(k) for k in range(7)]))


log = _elementwise("llvm.log", _log)
exp = _elementwise("llvm.exp", _exp)
