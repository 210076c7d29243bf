"""A Numba type for a row of `WIDTH` floats that stays in the processor's registers.

Vectors add, subtract and multiply with each other and with float32 numbers, so a kernel reads like its equations.
`row` and `put` take a contiguous float32 array of any shape as a list of such rows, and check no bounds.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import extending, types
from numba.core import cgutils

from dgl_hvgae.kernels.simd import FAST, SCALAR, address, intrinsic, spread

WIDTH = 32
LLVM_VECTOR = ir.VectorType(SCALAR, WIDTH)


class VectorType(types.Type):
    def __init__(self) -> None:
        super().__init__(f"float32x{WIDTH}")


vector = VectorType()


@extending.register_model(VectorType)
class VectorModel(extending.models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, LLVM_VECTOR)


def _pointer(context: Any, builder: Any, array_type: Any, array: Any, index: Any) -> Any:
    start = address(context, builder, array_type, array, builder.mul(index, index.type(WIDTH)))
    return builder.bitcast(start, LLVM_VECTOR.as_pointer())


@intrinsic
def row(_: Any, values: Any, index: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(_pointer(context, builder, values, *args), align=4)

    return vector(values, types.intp), emit


@intrinsic
def put(_: Any, values: Any, index: Any, value: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(args[2], _pointer(context, builder, values, *args[:2]), align=4)

    return types.void(values, types.intp, vector), emit


@intrinsic
def add_to(_: Any, values: Any, index: Any, value: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        pointer = _pointer(context, builder, values, *args[:2])
        builder.store(builder.fadd(builder.load(pointer, align=4), args[2], flags=FAST), pointer, align=4)

    return types.void(values, types.intp, vector), emit


@intrinsic
def element(_: Any, values: Any, index: Any) -> Any:
    """One number of a contiguous array, by its place in memory."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(address(context, builder, values, *args))

    return types.float32(values, types.intp), emit


@intrinsic
def zeros(_: Any) -> Any:
    return vector(), lambda *_: LLVM_VECTOR(None)


@intrinsic
def total(_: Any, value: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        kind = ir.FunctionType(SCALAR, [SCALAR, LLVM_VECTOR])
        reduce = cgutils.get_or_insert_function(builder.module, kind, f"llvm.vector.reduce.fadd.v{WIDTH}f32")
        return builder.call(reduce, [SCALAR(-0.0), args[0]], fastmath=FAST)

    return types.float32(vector), emit


@intrinsic
def where_positive(_: Any, condition: Any, value: Any) -> Any:
    """`value` where `condition` is above 0, and 0 elsewhere."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.select(builder.fcmp_ordered(">", args[0], LLVM_VECTOR(None)), args[1], LLVM_VECTOR(None))

    return vector(vector, vector), emit


def _register(instruction: str, *operators: Callable[..., Any]) -> None:
    @intrinsic
    def apply(_: Any, left: Any, right: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            operands = (arg if arg.type == LLVM_VECTOR else spread(builder, arg, WIDTH) for arg in args)
            return getattr(builder, instruction)(*operands, flags=FAST)

        return vector(*(kind if kind == vector else types.float32 for kind in (left, right))), emit

    def applied(left: Any, right: Any) -> Any:
        return apply(left, right)

    def implementation(left: Any, right: Any) -> Any:
        return applied if vector in (left, right) else None

    for each in operators:
        extending.overload(each)(implementation)


_register("fadd", operator.add, operator.iadd)
_register("fsub", operator.sub)
_register("fmul", operator.mul)
