"""Gives kernels SIMD vectors of float32, one lane per output, so one pass over the data serves many classes.

LLVM does not keep a loop over outputs in registers by itself. With a vector type it does, on any processor.
Arithmetic here takes lanes, plain numbers or a mix, so a formula is written once for both. The width is part
of the type: a kernel receives it as the length of a tuple, and is compiled once for each width that is used.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_jitable, register_model, type_callable

from sensitune.core.jit import KERNEL_OPTIONS
from sensitune.core.types import Array

_CACHE_LINE = 64
_FLOAT, _INT = ir.FloatType(), ir.IntType(32)
WIDEST = 16

# A small function that becomes part of the kernels that call it.
_INLINED = {**KERNEL_OPTIONS, "forceinline": True, "_nrt": False}
inlined = register_jitable(**_INLINED)
# Lets a kernel add in any order, which turns its sums into vector instructions.
ANY_ORDER = {"reassoc", "contract", "nsz"}
inlined_in_any_order = register_jitable(**_INLINED, fastmath=ANY_ORDER)


def width_for(outputs: int) -> int:
    return next((width for width in (1, 8, 16) if outputs <= width), WIDEST)


def blocks_of(rows: int, outputs: int, dtype: type = np.float32) -> Array:
    """Return zeros of shape (blocks, rows, width), aligned to the cache lines."""
    width = width_for(outputs)
    shape = (-(-outputs // width), rows, width)
    size = math.prod(shape) * np.dtype(dtype).itemsize
    memory = np.zeros(size + _CACHE_LINE, np.uint8)
    skip = -memory.ctypes.data % _CACHE_LINE
    return memory[skip : skip + size].view(dtype).reshape(shape)


def to_blocks(matrix: Array, dtype: type = np.float32) -> Array:
    blocks = blocks_of(len(matrix), matrix.shape[1], dtype)
    width = blocks.shape[2]
    for number, block in enumerate(blocks):
        part = matrix[:, number * width : (number + 1) * width]
        block[:, : part.shape[1]] = part
    return blocks


def from_blocks(blocks: Array, outputs: int) -> Array:
    return np.concatenate(list(blocks), axis=1)[:, :outputs]


def width_of(blocks: Array) -> tuple[int, ...]:
    """Return a tuple as long as the blocks are wide, which makes the width part of a kernel's type."""
    return (0,) * blocks.shape[-1]


class Lanes(types.Type):
    """Tells numba that a value is a vector of `count` float32 numbers."""

    def __init__(self, count: int) -> None:
        self.count = count
        super().__init__(f"Lanes({count})")


@register_model(Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: Lanes) -> None:
        super().__init__(manager, lanes, ir.VectorType(_FLOAT, lanes.count))


def _common_type(*operands: Any) -> Any:
    return next((operand for operand in operands if isinstance(operand, Lanes)), types.float64)


def _converted(context: Any, builder: Any, value: Any, source: Any, target: Any) -> Any:
    if not isinstance(target, Lanes):
        return context.cast(builder, value, source, target)
    if isinstance(source, Lanes):
        return value
    blank = ir.Constant(ir.VectorType(_FLOAT, target.count), None)
    first = builder.insert_element(blank, context.cast(builder, value, source, types.float32), _INT(0))
    return builder.shuffle_vector(first, blank, ir.Constant(ir.VectorType(_INT, target.count), None))


def _lowering(emit: Callable[..., Any]) -> Callable[..., Any]:
    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pairs = zip(values, signature.args, strict=True)
        return emit(builder, *(_converted(context, builder, *pair, signature.return_type) for pair in pairs))

    return lower


def _define_operator(functions: tuple[Any, ...], instruction: str) -> None:
    def typer(left: Any, right: Any) -> Any:
        common = _common_type(left, right)
        return common if isinstance(common, Lanes) else None

    lower = _lowering(lambda builder, left, right: getattr(builder, instruction)(left, right))
    for function in functions:
        type_callable(function)(lambda context: typer)
        for operands in ((Lanes, Lanes), (Lanes, types.Number), (types.Number, Lanes)):
            lower_builtin(function, *operands)(lower)


_define_operator((operator.add, operator.iadd), "fadd")
_define_operator((operator.sub, operator.isub), "fsub")
_define_operator((operator.mul, operator.imul), "fmul")
_define_operator((operator.truediv,), "fdiv")


def _call(builder: Any, name: str, *values: Any) -> Any:
    kind = values[0].type
    suffix = f"v{kind.count}f32" if isinstance(kind, ir.VectorType) else "f64"
    declaration = ir.FunctionType(kind, [kind] * len(values))
    return builder.call(
        cgutils.get_or_insert_function(builder.module, declaration, f"llvm.{name}.{suffix}"), values
    )


@intrinsic
def if_less(typing: Any, left: Any, right: Any, then: Any, otherwise: Any) -> Any:
    """Return `then if left < right else otherwise`, lane by lane."""
    signature = _common_type(left, right, then, otherwise)(left, right, then, otherwise)
    return signature, _lowering(lambda b, x, y, yes, no: b.select(b.fcmp_ordered("<", x, y), yes, no))


@intrinsic
def multiply_add(typing: Any, left: Any, right: Any, addend: Any) -> Any:
    signature = _common_type(left, right, addend)(left, right, addend)
    return signature, _lowering(lambda builder, *values: _call(builder, "fmuladd", *values))


@intrinsic
def exp(typing: Any, value: Any) -> Any:
    return _common_type(value)(value), _lowering(lambda builder, x: _call(builder, "exp", x))


@intrinsic
def log(typing: Any, value: Any) -> Any:
    return _common_type(value)(value), _lowering(lambda builder, x: _call(builder, "log", x))


@intrinsic
def zeros(typing: Any, width: Any) -> Any:
    """Return lanes of zeros, as many as the tuple `width` has items."""
    return Lanes(width.count)(width), lambda *_: ir.Constant(ir.VectorType(_FLOAT, width.count), None)


@intrinsic
def first_lane(typing: Any, lanes: Any) -> Any:
    return types.float32(lanes), lambda _, builder, __, values: builder.extract_element(values[0], _INT(0))


@intrinsic
def any_less(typing: Any, left: Any, right: Any) -> Any:
    lanes = _common_type(left, right)

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pair = (
            _converted(context, builder, *pair, lanes) for pair in zip(values, signature.args, strict=True)
        )
        bits = builder.bitcast(builder.fcmp_ordered("<", *pair), ir.IntType(lanes.count))
        return builder.icmp_unsigned("!=", bits, bits.type(0))

    return types.boolean(left, right), lower


def _address(context: Any, builder: Any, signature: Any, values: Any, count: int) -> Any:
    array, index = signature.args[:2]
    start = context.make_array(array)(context, builder, values[0]).data
    vectors = builder.bitcast(start, ir.VectorType(context.get_data_type(array.dtype), count).as_pointer())
    return builder.gep(vectors, [context.cast(builder, values[1], index, types.intp)])


@intrinsic
def load(typing: Any, array: Any, row: Any, width: Any) -> Any:
    """Load a row of a contiguous float32 or int8 array of shape (rows, width)."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        vector = builder.load(_address(context, builder, signature, values, width.count), align=1)
        return (
            vector
            if array.dtype == types.float32
            else builder.sitofp(vector, ir.VectorType(_FLOAT, width.count))
        )

    return Lanes(width.count)(array, row, width), lower


@intrinsic
def store(typing: Any, array: Any, row: Any, lanes: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store(values[2], _address(context, builder, signature, values, lanes.count), align=1)

    return types.void(array, row, lanes), lower


@intrinsic
def prefetch(typing: Any, array: Any, item: Any) -> Any:
    """Start to fetch an item of the flattened array. It may be out of bounds."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> None:
        address = builder.bitcast(_address(context, builder, signature, values, 1), cgutils.voidptr_t)
        declaration = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, _INT, _INT, _INT])
        function = cgutils.get_or_insert_function(builder.module, declaration, "llvm.prefetch.p0")
        builder.call(function, [address, _INT(0), _INT(3), _INT(1)])

    return types.void(array, item), lower
