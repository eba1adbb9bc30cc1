"""A SIMD register as a Numba type, so that kernels are vectorised by construction."""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core.cgutils import alloca_once, get_or_insert_function
from numba.core.registry import cpu_target
from numba.extending import intrinsic, models, overload, register_model

# Numba keys its cache on these same features, so a cached kernel always has this width.
_, _, _FEATURES = cpu_target.target_context.codegen().magic_tuple()
if "+avx512f" in _FEATURES:
    VECTOR_BYTES, _PERMUTE = 64, "llvm.x86.avx512.permvar.sf.512"
else:
    VECTOR_BYTES, _PERMUTE = 32, "llvm.x86.avx2.permps" if "+avx2" in _FEATURES else ""

SCRATCH_VECTORS = 128

_INDEX = ir.IntType(32)
_PARITY_OF_NIBBLES = 0x6996


class Vector(types.Type):
    def __init__(self, dtype: types.Float) -> None:
        self.dtype = dtype
        self.lanes = 8 * VECTOR_BYTES // dtype.bitwidth
        super().__init__(f"Vector({dtype})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        lane = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(lane, vector.lanes))


def _address(context: Any, builder: Any, array_type: Any, array: Any, index: Any) -> Any:
    vector = context.get_value_type(Vector(array_type.dtype))
    data = context.make_array(array_type)(context, builder, array).data
    return builder.gep(builder.bitcast(data, vector.as_pointer()), [index])


def _shuffle(builder: Any, vector: Any, order: list[int]) -> Any:
    return builder.shuffle_vector(vector, vector, ir.VectorType(_INDEX, len(order))(order))


def _broadcast(builder: Any, scalar: Any, lanes: int) -> Any:
    first = builder.insert_element(ir.VectorType(scalar.type, lanes)(None), scalar, _INDEX(0))
    return _shuffle(builder, first, [0] * lanes)


def _permute(builder: Any, words: Any, order: Any) -> Any:
    """`_shuffle` in an order that is known only at run time, which LLVM has no instruction for."""
    if _PERMUTE:
        kind = ir.FunctionType(words.type, [words.type, order.type])
        return builder.call(get_or_insert_function(builder.module, kind, _PERMUTE), [words, order])
    result = words
    for lane in map(_INDEX, range(words.type.count)):
        word = builder.extract_element(words, builder.extract_element(order, lane))
        result = builder.insert_element(result, word, lane)
    return result


def _negate_odd(builder: Any, vector: Any, integers: Any, bits: int) -> Any:
    """Flip the sign of each lane whose integer is odd."""
    sign_bits = builder.shl(integers, integers.type([bits - 1] * integers.type.count))
    return builder.bitcast(
        builder.xor(builder.bitcast(vector, integers.type), sign_bits), vector.type
    )


@intrinsic
def load(_: Any, array: Any, index: Any) -> Any:
    """The ``index``-th vector of a contiguous array."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, array, *arguments), align=4)

    return Vector(array.dtype)(array, types.intp), emit


@intrinsic
def store(_: Any, array: Any, index: Any, vector: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        builder.store(arguments[2], _address(context, builder, array, *arguments[:2]), align=4)

    return types.void(array, types.intp, Vector(array.dtype)), emit


@intrinsic
def filled(_: Any, array: Any, value: Any) -> Any:
    """A vector of the array's precision, with ``value`` in every lane."""
    vector = Vector(array.dtype)

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _broadcast(builder, arguments[1], vector.lanes)

    return vector(array, array.dtype), emit


@intrinsic
def scratch(_: Any, array: Any) -> Any:
    """A state of `SCRATCH_VECTORS` vectors with any contents, which lasts as long as its caller."""
    vector, state = Vector(array.dtype), types.Array(array.dtype, 3, "C")
    size = VECTOR_BYTES // vector.lanes

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        memory = alloca_once(builder, context.get_value_type(vector), size=SCRATCH_VECTORS)
        result = context.make_array(state)(context, builder)
        number = context.get_value_type(types.intp)
        context.populate_array(
            result,
            data=builder.bitcast(memory, result.data.type),
            shape=[*map(number, (SCRATCH_VECTORS // 2, 2, vector.lanes))],
            strides=[*map(number, (2 * VECTOR_BYTES, VECTOR_BYTES, size))],
            itemsize=number(size),
            meminfo=None,
        )
        return result._getvalue()

    return state(array), emit


@intrinsic
def popcount(_: Any, bits: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.ctpop(arguments[0])

    return types.int64(types.int64), emit


@intrinsic
def signed(_: Any, vector: Any, bits: Any) -> Any:
    """The vector times (−1)^popcount(bits)."""
    width = vector.dtype.bitwidth

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        count = builder.trunc(builder.ctpop(arguments[1]), ir.IntType(width))
        return _negate_odd(builder, arguments[0], _broadcast(builder, count, vector.lanes), width)

    return vector(vector, types.int64), emit


@intrinsic
def signed_lanes(_: Any, vector: Any, mask: Any) -> Any:
    """The vector with lane k times (−1)^popcount(k & mask)."""
    width, lanes = vector.dtype.bitwidth, vector.lanes
    integers = ir.VectorType(ir.IntType(width), lanes)

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        masks = _broadcast(builder, builder.trunc(arguments[1], integers.element), lanes)
        bits = builder.and_(masks, integers(list(range(lanes))))
        parities = builder.lshr(integers([_PARITY_OF_NIBBLES] * lanes), bits)
        return _negate_odd(builder, arguments[0], parities, width)

    return vector(vector, types.int64), emit


@intrinsic
def swapped_lanes(_: Any, vector: Any, mask: Any) -> Any:
    """The vector with lane k taken from lane k ^ mask."""
    # x86 permutes 32-bit words, so a double moves as two of them.
    count = VECTOR_BYTES // 4
    words, indices = ir.VectorType(ir.FloatType(), count), ir.VectorType(_INDEX, count)

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        source = builder.bitcast(arguments[0], words)
        flips = builder.mul(builder.trunc(arguments[1], _INDEX), _INDEX(count // vector.lanes))
        order = builder.xor(_broadcast(builder, flips, count), indices(list(range(count))))
        return builder.bitcast(_permute(builder, source, order), arguments[0].type)

    return vector(vector, types.int64), emit


def _define_arithmetic(operation: Callable[..., Any], instruction: str) -> None:
    @intrinsic
    def apply(_: Any, left: Any, right: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            return getattr(builder, instruction)(*arguments, flags=["contract"])

        return left(left, right), emit

    @overload(operation, jit_options={"forceinline": True})
    def implement(left, right):  # type: ignore[no-untyped-def]  # Numba compares signatures.
        if isinstance(left, Vector) and left == right:
            return lambda left, right: apply(left, right)
        return None


_define_arithmetic(operator.add, "fadd")
_define_arithmetic(operator.sub, "fsub")
_define_arithmetic(operator.mul, "fmul")
