"""Bundles: rotations that are multiplied into one small matrix, which then costs a single pass.

Their flips span two dimensions, so they mix amplitudes only within fours: the corners k, k ^ a,
k ^ b and k ^ a ^ b. Their signs span a few more, and an index's parities with those are its class.
So their product is

    ψ[k] ← Σ matrix[4·class(k) + corner] · ψ[k ^ corner].

A rotation acts on that matrix as a Pauli rotation acts on a small state. The kernels that turn
states therefore build the matrix too, and find its angles' slopes.
"""

from collections.abc import Iterable

import numpy as np

from qgcore_native.rotations import Pauli
from qgcore_native.simd import SCRATCH_VECTORS
from qgcore_native.spans import Span, choose

CORNERS = 4
MOST_SIGNS = (SCRATCH_VECTORS // 2 // CORNERS).bit_length() - 1
# A matrix is built again for each tile, so it must be much smaller than one.
SPARE_BITS = 5
# Multiplying by a matrix takes about as long as this many rotations.
MATRIX_PASSES = 4
PATIENCE = 64

BUNDLE = np.dtype(
    [
        ("visited", np.int64),  # The bits that vary over the first corners.
        ("size", np.int64),  # Of the matrix, in packs.
        ("share", float),  # Below 1 if corners lie in one pack, so that each four is met again.
        ("flips", np.int64, CORNERS),
        ("lane_flips", np.int64, CORNERS),
        ("rows", np.int64, CORNERS),  # What each corner toggles in 4·class.
        ("signs", np.int64, MOST_SIGNS),
    ]
)


def multiplying_visits(visited: int) -> int:
    """The work of multiplying by a matrix, where a rotation of one pack counts as 1."""
    return MATRIX_PASSES * CORNERS << visited.bit_count()


class Bundle:
    """Takes what it can of ``paulis``. They lie in a tile whose packs have the bits ``reached``."""

    def __init__(self, paulis: Iterable[Pauli], reached: int, lane_bits: int) -> None:
        self._lane_bits = lane_bits
        self._flips = Span(2)
        self._signs = Span(min(MOST_SIGNS, reached.bit_length() - SPARE_BITS))
        self.chosen = choose(paulis, PATIENCE, self._flips, self._signs)
        for bit in range(2):
            self._flips.include(1 << lane_bits + bit)
        pivots = sum(1 << vector.bit_length() - 1 for vector in self._flips.basis) >> lane_bits
        self.visited, self._share = reached ^ pivots, 2 ** pivots.bit_count() / CORNERS
        self.size = CORNERS << len(self._signs.basis)

    @staticmethod
    def fits(reached: int) -> bool:
        """Whether a tile is large enough for the matrix of two qubits."""
        return reached.bit_length() - SPARE_BITS >= 2

    def on_matrix(self, pauli: Pauli) -> Pauli:
        flips = CORNERS * self._signs.parities(pauli.flips) + self._flips.decompose(pauli.flips)[0]
        signs = CORNERS * self._signs.decompose(pauli.signs)[0]
        lane_signs = pauli.signs % 2**self._lane_bits
        return Pauli(flips << self._lane_bits, signs << self._lane_bits | lane_signs, pauli.turns)

    def record(self) -> tuple[object, ...]:
        """The fields of `BUNDLE`."""
        a, b = self._flips.basis
        corners, signs = (0, a, b, a ^ b), self._signs.basis
        return (
            self.visited,
            self.size,
            self._share,
            [corner >> self._lane_bits for corner in corners],
            [corner % 2**self._lane_bits for corner in corners],
            [CORNERS * self._signs.parities(corner) for corner in corners],
            [vector >> self._lane_bits for vector in signs] + [0] * (MOST_SIGNS - len(signs)),
        )
