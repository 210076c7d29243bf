"""Short vector loops, spelled out for LLVM.

Its own vectoriser wants about 64 elements before it leaves the scalar loop, and our rows hold 16 or 32.
Each takes contiguous float32 arrays and offsets into their memory, and checks no bounds.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import extending, types
from numba.core import cgutils

intrinsic: Callable[..., Any] = extending.intrinsic  # Numba's hints count the typing context as an argument
LANES = 16
SCALAR = ir.FloatType()
VECTOR = ir.VectorType(SCALAR, LANES)
FAST = ("contract", "reassoc")


def address(context: Any, builder: Any, array_type: Any, array: Any, offset: Any) -> Any:
    return builder.gep(context.make_array(array_type)(context, builder, array).data, [offset])


def _at(builder: Any, start: Any, index: Any, kind: Any) -> Any:
    return builder.bitcast(builder.gep(start, [index]), kind.as_pointer())


def load(builder: Any, start: Any, index: Any, kind: Any) -> Any:
    return builder.load(_at(builder, start, index, kind), align=4)


def store(builder: Any, start: Any, index: Any, value: Any) -> None:
    builder.store(value, _at(builder, start, index, value.type), align=4)


def spread(builder: Any, scalar: Any, lanes: int = LANES) -> Any:
    first_lane = builder.insert_element(ir.VectorType(SCALAR, lanes)(None), scalar, ir.IntType(32)(0))
    return builder.shuffle_vector(first_lane, first_lane, ir.VectorType(ir.IntType(32), lanes)(None))


def sweep(builder: Any, count: Any, step: Callable[[Any, Any], None]) -> None:
    """Call `step(index, kind)` in a loop over whole vectors, and then in one over what is left."""
    whole = builder.and_(count, count.type(-LANES))
    for kind, start, stop, stride in ((VECTOR, count.type(0), whole, LANES), (SCALAR, whole, count, 1)):
        with cgutils.for_range_slice(builder, start, stop, count.type(stride)) as (index, _):
            step(index, kind)


def emit_dots(builder: Any, left: Any, rights: list[Any], count: Any) -> list[Any]:
    """The products of the `count` numbers at `left` with those at each of `rights`, in one sweep."""
    totals = [{kind: cgutils.alloca_once_value(builder, kind(None)) for kind in (VECTOR, SCALAR)} for _ in rights]

    def step(index: Any, kind: Any) -> None:
        value = load(builder, left, index, kind)
        for right, total in zip(rights, totals, strict=True):
            product = builder.fmul(value, load(builder, right, index, kind), flags=FAST)
            builder.store(builder.fadd(builder.load(total[kind]), product, flags=FAST), total[kind])

    sweep(builder, count, step)
    reduce = cgutils.get_or_insert_function(
        builder.module, ir.FunctionType(SCALAR, [SCALAR, VECTOR]), f"llvm.vector.reduce.fadd.v{LANES}f32"
    )
    return [
        builder.call(reduce, [builder.load(total[SCALAR]), builder.load(total[VECTOR])], fastmath=FAST)
        for total in totals
    ]


@intrinsic
def add_scaled(_: Any, out: Any, at: Any, scale: Any, values: Any, start: Any, count: Any) -> Any:
    """out[at : at + count] += scale * values[start : start + count]"""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        target = address(context, builder, out, args[0], args[1])
        source = address(context, builder, values, args[3], args[4])
        every_lane = spread(builder, args[2])

        def step(index: Any, kind: Any) -> None:
            factor = every_lane if kind is VECTOR else args[2]
            product = builder.fmul(factor, load(builder, source, index, kind), flags=FAST)
            total = builder.fadd(load(builder, target, index, kind), product, flags=FAST)
            store(builder, target, index, total)

        sweep(builder, args[5], step)

    return types.void(out, types.intp, types.float32, values, types.intp, types.intp), emit


@intrinsic
def clear(_: Any, out: Any, at: Any, count: Any) -> Any:
    """out[at : at + count] = 0"""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        target = address(context, builder, out, args[0], args[1])
        sweep(builder, args[2], lambda index, kind: store(builder, target, index, kind(None)))

    return types.void(out, types.intp, types.intp), emit


@intrinsic
def dot(_: Any, left: Any, at: Any, right: Any, start: Any, count: Any) -> Any:
    """left[at : at + count] @ right[start : start + count]"""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        ends = address(context, builder, left, args[0], args[1]), address(context, builder, right, args[2], args[3])
        return emit_dots(builder, ends[0], [ends[1]], args[4])[0]

    return types.float32(left, types.intp, right, types.intp, types.intp), emit


@intrinsic
def prefetch(_: Any, values: Any, start: Any, count: Any) -> Any:
    """Ask for values[start : start + count] to be brought into the cache."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        first = address(context, builder, values, args[0], args[1])
        with cgutils.for_range_slice(builder, args[2].type(0), args[2], args[2].type(LANES)) as (index, _):
            _emit_prefetch(builder, _at(builder, first, index, ir.IntType(8)))

    return types.void(values, types.intp, types.intp), emit


@intrinsic
def fetch(_: Any, values: Any, at: Any) -> Any:
    """`prefetch` for one element of a contiguous array of any type. `at` may lie past its end."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        _emit_prefetch(builder, builder.bitcast(address(context, builder, values, *args), ir.IntType(8).as_pointer()))

    return types.void(values, types.intp), emit


def _emit_prefetch(builder: Any, pointer: Any) -> None:
    flag = ir.IntType(32)
    kind = ir.FunctionType(ir.VoidType(), [pointer.type, flag, flag, flag])
    function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
    builder.call(function, [pointer, flag(0), flag(3), flag(1)])  # read, keep, data
