"""A single-precision matrix product for AVX-512.

The BLAS inside torch keeps to AVX2 on AMD processors, at half the speed, and oneDNN compiles and
caches a kernel for every shape, of which batches of graphs have thousands.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic
from numpy import ndarray

from qgcore.compiling import compiled

LANES = 16
TILE_ROWS, TILE_VECTORS = 6, 4
"""A tile of the result stays in 24 of the 32 vector registers."""
BLOCK_ROWS, BLOCK_DEPTH = 144, 144
"""A panel of ``b`` stays in the first-level cache while it meets a block of ``a``."""

_INDEX, _INT32 = ir.IntType(64), ir.IntType(32)
_VECTOR, _MASK = ir.VectorType(ir.FloatType(), LANES), ir.VectorType(ir.IntType(1), LANES)
_MATRIX = types.Array(types.float32, 2, "A", readonly=True)


@intrinsic(prefer_literal=True)
def _tile(_: Any, start: Any, a: Any, b: Any, out: Any, vectors: Any) -> Any:
    """``out = start + a @ b`` for at most TILE_ROWS rows and ``vectors * LANES`` columns."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        start, a, b, out = (
            context.make_array(kind)(context, builder, value)
            for kind, value in zip(signature.args[:4], values, strict=False)
        )
        height, width = cgutils.unpack_tuple(builder, out.shape)

        def call(name: str, result: ir.Type, *arguments: Any) -> Any:
            kind = ir.FunctionType(result, [argument.type for argument in arguments])
            function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}")
            return builder.call(function, arguments)

        def address(array: Any, row: Any, column: Any) -> Any:
            down, across = cgutils.unpack_tuple(builder, array.strides)
            offset = builder.add(builder.mul(row, down), builder.mul(column, across))
            as_bytes = builder.bitcast(array.data, cgutils.voidptr_t)
            return builder.bitcast(builder.gep(as_bytes, [offset]), array.data.type)

        def splat(value: Any) -> Any:
            vector = ir.VectorType(value.type, LANES)(ir.Undefined)
            first = builder.insert_element(vector, value, _INT32(0))
            return builder.shuffle_vector(first, vector, ir.VectorType(_INT32, LANES)(None))

        def load(array: Any, row: Any, column: int) -> Any:
            source = address(array, row, _INDEX(column)), _INT32(4), masks[column], _VECTOR(None)
            return call(f"masked.load.v{LANES}f32.p0", _VECTOR, *source)

        # Columns past the edge are masked. Rows past it repeat the last, and store the same sums.
        masks = {
            column: builder.icmp_signed(
                "<", ir.VectorType(_INDEX, LANES)(list(range(column, column + LANES))), splat(width)
            )
            for column in range(0, vectors.literal_value * LANES, LANES)
        }
        last = builder.sub(height, _INDEX(1))
        rows = [call("smin.i64", _INDEX, _INDEX(row), last) for row in range(TILE_ROWS)]
        sums = [
            {c: cgutils.alloca_once_value(builder, load(start, row, c)) for c in masks}
            for row in rows
        ]
        with cgutils.for_range(builder, builder.extract_value(b.shape, 0)) as loop:
            right = {column: load(b, loop.index, column) for column in masks}
            for row, totals in zip(rows, sums, strict=True):
                left = splat(builder.load(address(a, row, loop.index)))
                for column, total in totals.items():
                    terms = left, right[column], builder.load(total)
                    builder.store(call(f"fmuladd.v{LANES}f32", _VECTOR, *terms), total)
        for row, totals in zip(rows, sums, strict=True):
            for column, total in totals.items():
                target = address(out, row, _INDEX(column)), _INT32(4), masks[column]
                call(f"masked.store.v{LANES}f32.p0", ir.VoidType(), builder.load(total), *target)

    return types.void(start, a, b, out, vectors), generate


@compiled(types.void(_MATRIX, _MATRIX, _MATRIX, types.float32[:, :]))
def multiply_add(start: ndarray, a: ndarray, b: ndarray, out: ndarray) -> None:
    """``out = start + a @ b`` in float32. Only ``a`` may have gaps within a row."""
    height, width = out.shape
    panels = -(-width // (TILE_VECTORS * LANES))
    panel_width = -(-width // (panels * LANES)) * LANES
    for top in range(0, height, BLOCK_ROWS):
        for near in range(0, len(b), BLOCK_DEPTH):
            depths = slice(near, near + BLOCK_DEPTH)
            for left in range(0, width, panel_width):
                columns = slice(left, left + panel_width)
                panel = b[depths, columns]
                for row in range(top, min(top + BLOCK_ROWS, height), TILE_ROWS):
                    rows = slice(row, row + TILE_ROWS)
                    tile, block = out[rows, columns], a[rows, depths]
                    initial = tile if near else start[rows, columns]
                    if tile.shape[1] > 3 * LANES:
                        _tile(initial, block, panel, tile, 4)
                    elif tile.shape[1] > 2 * LANES:
                        _tile(initial, block, panel, tile, 3)
                    elif tile.shape[1] > LANES:
                        _tile(initial, block, panel, tile, 2)
                    else:
                        _tile(initial, block, panel, tile, 1)
