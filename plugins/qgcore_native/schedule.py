"""Orders rotations so that they visit as little memory as they can.

From |0…0⟩, amplitudes are zero wherever no flip has reached yet, and can be skipped. So the state
grows one dimension at a time, after every rotation that could run without it. A state too large
for the cache is cut into tiles, and each tile takes every rotation that could run within it.
"""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from qgcore_native.layout import Layout
from qgcore_native.rotations import Pauli, Rotation

Operation = Rotation | int

# How many rotations a tile may pass over in search of more. It keeps the search linear.
MOST_PASSED_OVER = 256
_ANY_TABLE = Pauli(flips=0, signs=-1, turns=0)


class Span:
    """The vectors that XORs of some pack indices reach, with a basis in echelon form."""

    def __init__(self, basis: Iterable[int] = ()) -> None:
        self.basis = list(basis)

    def decompose(self, vector: int) -> tuple[int, int]:
        """Which basis vectors make up ``vector``, as bits, and the remainder outside the span."""
        coordinates = 0
        for place, member in enumerate(self.basis):
            if vector ^ member < vector:
                vector ^= member
                coordinates |= 1 << place
        return coordinates, vector

    def include(self, vector: int, most: int) -> bool:
        """Grow to hold ``vector``, unless that takes more than ``most`` dimensions."""
        remainder = self.decompose(vector)[1]
        if remainder and len(self.basis) == most:
            return False
        self.basis += [remainder] if remainder else []
        return True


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
    reached = Span(() if starts_at_zero else units)

    def grow() -> list[Operation]:
        reached.include(_pauli(pending[0]).flips >> layout.lane_bits, layout.pack_bits)
        return _take(pending, reached, len(reached.basis), layout, patience=len(pending))

    first: list[Operation] = []
    while pending and (len(reached.basis) < layout.tile_bits or not layout.is_tiled):
        first += grow()
    if first:
        # A state that is one tile is worked on in place, and so in its own coordinates.
        tile = Span(reached.basis if layout.is_tiled else units)
        yield Group(first, tile, [], is_sparse=starts_at_zero)
    while pending:
        yield from _in_tiles(deque(grow()), reached, layout)


def _in_tiles(pending: deque[Operation], reached: Span, layout: Layout) -> Iterator[Group]:
    while pending:
        tile = Span()
        operations = _take(pending, tile, layout.tile_bits, layout, MOST_PASSED_OVER)
        # The lowest indices come first, because they keep a tile's packs side by side.
        whole = Span(tile.basis)
        for vector in sorted(reached.basis):
            whole.include(vector, layout.pack_bits)
        size = layout.tile_bits
        yield Group(operations, Span(whole.basis[:size]), whole.basis[size:])


def _take(
    pending: deque[Operation], span: Span, most: int, layout: Layout, patience: int
) -> list[Operation]:
    """Remove those that fit ``span`` and commute with all that they would overtake."""
    taken: list[Operation] = []
    passed: list[Operation] = []
    passed_flips = passed_signs = 0
    while pending and len(passed) < patience:
        operation = pending.popleft()
        flips, signs, _ = _pauli(operation)
        commutes = not flips & passed_signs and not signs & passed_flips
        if commutes and span.include(flips >> layout.lane_bits, most):
            taken.append(operation)
        else:
            passed.append(operation)
            passed_flips |= flips
            passed_signs |= signs
    pending.extendleft(reversed(passed))
    return taken


def _pauli(operation: Operation) -> Pauli:
    return operation.pauli if isinstance(operation, Rotation) else _ANY_TABLE
