"""Kernels between packed states and what callers see, each with its transpose for gradients."""

from typing import NamedTuple

import numpy as np

from qgcore_native.packs import dot, fixed_signs, inlined, kernel, mix, moved, read, write
from qgcore_native.simd import filled, load, signed, store

# Packs that stay in the first-level cache while every observable visits them.
STRIPE = 128


class Outcomes(NamedTuple):
    """Where each stored amplitude belongs: in which row of its block, and at which outcome."""

    pack_basis: np.ndarray
    lane_outcomes: np.ndarray
    lane_bits: int


@kernel
def add_expectations(
    paulis: np.ndarray, states: np.ndarray, first: int, last: int, sums: np.ndarray
) -> None:
    """Add ⟨ψ|Pψ⟩ over the packs from ``first`` to ``last`` to ``sums``, (paulis, blocks, lanes)."""
    for block in range(len(states)):
        state = states[block]
        for start in range(first, last, STRIPE):
            for column, pauli in enumerate(paulis):
                flips, signs, lane_flips, turns = (
                    pauli.flips,
                    pauli.signs,
                    pauli.lane_flips,
                    pauli.turns,
                )
                total = filled(state, 0)
                for k in range(start, min(last, start + STRIPE)):
                    other = moved(read(state, k ^ flips), lane_flips, turns)
                    total = total + signed(dot(read(state, k), other), k & signs)
                slot = column * len(states) + block
                store(sums, slot, load(sums, slot) + fixed_signs(total, pauli))


@kernel
def add_pauli_products(
    paulis: np.ndarray,
    states: np.ndarray,
    first: int,
    last: int,
    factors: np.ndarray,
    adjoints: np.ndarray,
) -> None:
    """Add the sum of factor·Pψ to ``adjoints``."""
    one = filled(states, 1)
    for block in range(len(states)):
        state, adjoint = states[block], adjoints[block]
        for start in range(first, last, STRIPE):
            for column, pauli in enumerate(paulis):
                flips, signs, lane_flips, turns = (
                    pauli.flips,
                    pauli.signs,
                    pauli.lane_flips,
                    pauli.turns,
                )
                factor = fixed_signs(load(factors, column * len(states) + block), pauli)
                for k in range(start, min(last, start + STRIPE)):
                    other = moved(read(state, k ^ flips), lane_flips, turns)
                    write(adjoint, k, mix(one, read(adjoint, k), signed(factor, k & signs), other))


@kernel
def add_probabilities(outcomes: Outcomes, states: np.ndarray, out: np.ndarray) -> None:
    for block in range(len(states)):
        for k in range(states.shape[1]):
            pack, base = states[block, k], _pack_outcome(outcomes, k)
            for lane in range(_used_lanes(outcomes, block, out)):
                out[_place(outcomes, block, base, lane)] += pack[0, lane] ** 2 + pack[1, lane] ** 2


@kernel
def scale_by_outcome(
    outcomes: Outcomes, states: np.ndarray, factors: np.ndarray, adjoints: np.ndarray
) -> None:
    for block in range(len(states)):
        for k in range(states.shape[1]):
            pack, scaled, base = states[block, k], adjoints[block, k], _pack_outcome(outcomes, k)
            for lane in range(_used_lanes(outcomes, block, factors)):
                factor = factors[_place(outcomes, block, base, lane)]
                scaled[0, lane], scaled[1, lane] = factor * pack[0, lane], factor * pack[1, lane]


@kernel
def unpack_amplitudes(outcomes: Outcomes, states: np.ndarray, out: np.ndarray) -> None:
    for block in range(len(states)):
        for k in range(states.shape[1]):
            pack, base = states[block, k], _pack_outcome(outcomes, k)
            for lane in range(_used_lanes(outcomes, block, out)):
                out[_place(outcomes, block, base, lane)] = complex(pack[0, lane], pack[1, lane])


@kernel
def pack_amplitudes(outcomes: Outcomes, amplitudes: np.ndarray, states: np.ndarray) -> None:
    for block in range(len(states)):
        for k in range(states.shape[1]):
            pack, base = states[block, k], _pack_outcome(outcomes, k)
            for lane in range(_used_lanes(outcomes, block, amplitudes)):
                amplitude = amplitudes[_place(outcomes, block, base, lane)]
                pack[0, lane], pack[1, lane] = amplitude.real, amplitude.imag


@inlined
def _pack_outcome(outcomes: Outcomes, k: int) -> int:
    outcome = 0
    for bit in range(len(outcomes.pack_basis)):
        outcome ^= outcomes.pack_basis[bit] * (k >> bit & 1)
    return outcome


@inlined
def _used_lanes(outcomes: Outcomes, block: int, rows: np.ndarray) -> int:
    lanes = len(outcomes.lane_outcomes)
    return min(lanes, (len(rows) << outcomes.lane_bits) - block * lanes)


@inlined
def _place(outcomes: Outcomes, block: int, base: int, lane: int) -> tuple[int, int]:
    # Unsigned indices spare Numba its check for negative ones.
    row = (block * len(outcomes.lane_outcomes) + lane) >> outcomes.lane_bits
    return np.uintp(row), np.uintp(base ^ outcomes.lane_outcomes[np.uintp(lane)])  # type: ignore[return-value]


@kernel
def add_to_columns(
    slopes: np.ndarray, columns: np.ndarray, scales: np.ndarray, out: np.ndarray
) -> None:
    """The chain rule from angles to inputs: ``np.add.at`` would take longer than the circuit."""
    for angle, column in enumerate(columns):
        for row in range(len(out)):
            out[row, column] += scales[angle, 0] * slopes[angle, row]
