"""Orders rotations so that they visit as little memory as they can.

From |0…0⟩, amplitudes are zero wherever no flip has reached yet, and can be skipped. So the state
grows one dimension at a time, after every rotation that could run without it. A state too large
for the cache is cut into tiles, and each tile takes every rotation that could run within it.
"""

from collections import deque
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from qgcore_native.layout import Layout
from qgcore_native.rotations import Operation, Pauli, Rotation
from qgcore_native.spans import ANY_TABLE, Span, choose, take

# How many operations to pass over in search of more that fit.
TILE_PATIENCE = 256
GROWTH_PATIENCE = 1024


class Group(NamedTuple):
    """Operations that all stay within the same tiles."""

    operations: list[Operation]
    tile: Span
    start_basis: list[int]
    """The pack indices whose XORs lead from one tile to the others that hold amplitudes."""
    is_sparse: bool = False
    """Whether only the first pack holds any, to begin with."""


def schedule(
    operations: Sequence[Operation], layout: Layout, *, starts_at_zero: bool
) -> Iterator[Group]:
    pending, units = deque(operations), [1 << bit for bit in range(layout.pack_bits)]
    reached = Span(layout.pack_bits, () if starts_at_zero else units)

    def grow() -> list[Operation]:
        reached.include(_pauli(pending[0]).flips >> layout.lane_bits)
        if (size := len(reached.basis)) == layout.pack_bits:
            return take(pending, [True] * len(pending))
        return _take_within(Span(size, reached.basis), pending, layout, GROWTH_PATIENCE)

    first: list[Operation] = []
    while pending and (len(reached.basis) < layout.tile_bits or not layout.is_tiled):
        first += grow()
    if first:
        # A state that is one tile is worked on in place, and so in its own coordinates.
        tile = Span(layout.tile_bits, reached.basis if layout.is_tiled else units)
        yield Group(first, tile, [], is_sparse=starts_at_zero)
    while pending:
        yield from _in_tiles(deque(grow()), reached, layout)


def _in_tiles(pending: deque[Operation], reached: Span, layout: Layout) -> Iterator[Group]:
    size = layout.tile_bits
    while pending:
        tile = Span(size)
        operations = _take_within(tile, pending, layout, TILE_PATIENCE)
        # The lowest indices come first, because they keep a tile's packs side by side.
        whole = Span(layout.pack_bits, tile.basis)
        for vector in sorted(reached.basis):
            whole.include(vector)
        yield Group(operations, Span(size, whole.basis[:size]), whole.basis[size:])


def _take_within(
    span: Span, pending: deque[Operation], layout: Layout, patience: int
) -> list[Operation]:
    return take(pending, choose(map(_pauli, pending), patience, span, None, layout.lane_bits))


def _pauli(operation: Operation) -> Pauli:
    return operation.pauli if isinstance(operation, Rotation) else ANY_TABLE
