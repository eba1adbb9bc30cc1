"""Kernels between packed states and what callers see, each with its transpose for gradients."""

from typing import Any, NamedTuple

import numpy as np

from qgcore_native.packs import dot, fields, fixed_signs, inlined, kernel, mix, moved, read, write
from qgcore_native.simd import SCRATCH_VECTORS, filled, load, scratch, signed, store

# Packs that stay in the first-level cache while every observable visits them.
STRIPE = SCRATCH_VECTORS
STRIPE_BITS = STRIPE.bit_length() - 1

# Strings with the same flips are a family, and differ only in their signs. The first one `leads`:
# it multiplies a stripe's amplitudes for all, and folds the products by a Walsh transform until
# each member has only `width` of them to add. So m strings cost about log m passes.
OBSERVABLE = np.dtype(
    [
        (name, np.int64)
        for name in ("flips", "signs", "lane_flips", "lane_signs", "turns", "leads", "width")
    ]
)


class Outcomes(NamedTuple):
    """An outcome is the XOR of its lane's, its place's in a stripe, and its stripe's."""

    of_lane: np.ndarray
    in_stripe: np.ndarray
    stripe_basis: np.ndarray
    lane_bits: int


@kernel
def add_expectations(
    paulis: np.ndarray, states: np.ndarray, first: int, last: int, sums: np.ndarray
) -> None:
    """Add ⟨ψ|Pψ⟩ over the packs from ``first`` to ``last`` to ``sums``, (paulis, blocks, lanes)."""
    products, size = scratch(states), min(STRIPE, last - first)
    for block in range(len(states)):
        state = states[block]
        for start in range(first, last, size):
            for column, pauli in enumerate(paulis):
                flips, signs, lane_flips, turns = fields(pauli)
                if pauli.leads:
                    for k in range(start, start + size):
                        other = moved(read(state, k ^ flips), lane_flips, turns)
                        store(products, k - start, dot(read(state, k), other))
                    _walsh_transform(products, size, pauli.width)
                total, row = filled(state, 0), signs & (size - pauli.width)
                for k in range(pauli.width):
                    total = total + signed(load(products, row + k), (start + k) & signs)
                slot = column * len(states) + block
                store(sums, slot, load(sums, slot) + fixed_signs(total, pauli))


@kernel
def set_pauli_products(
    paulis: np.ndarray,
    states: np.ndarray,
    first: int,
    last: int,
    factors: np.ndarray,
    adjoints: np.ndarray,
) -> None:
    """Write the sum of 2·factor·Pψ into ``adjoints``."""
    zero, one, two = filled(states, 0), filled(states, 1), filled(states, 2)
    weights, size = scratch(states), min(STRIPE, last - first)
    for k in range(size):
        store(weights, k, zero)
    for block in range(len(states)):
        state, adjoint = states[block], adjoints[block]
        for start in range(first, last, size):
            is_blank = True
            for column in range(len(paulis) - 1, -1, -1):
                pauli = paulis[column]
                flips, signs, lane_flips, turns = fields(pauli)
                factor = two * fixed_signs(load(factors, column * len(states) + block), pauli)
                row = signs & (size - pauli.width)
                for k in range(pauli.width):
                    share = signed(factor, (start + k) & signs)
                    store(weights, row + k, load(weights, row + k) + share)
                if pauli.leads:
                    _walsh_transform(weights, size, pauli.width)
                    for k in range(start, start + size):
                        other = moved(read(state, k ^ flips), lane_flips, turns)
                        so_far = (zero, zero) if is_blank else read(adjoint, k)
                        write(adjoint, k, mix(one, so_far, load(weights, k - start), other))
                        store(weights, k - start, zero)
                    is_blank = False


@inlined
def _walsh_transform(vectors: np.ndarray, size: int, width: int) -> None:
    """Sums and differences across rows of ``width`` vectors, in place. It is its own transpose."""
    while width < size:
        k = 0
        while k < size:
            a, b = load(vectors, k), load(vectors, k + width)
            store(vectors, k, a + b)
            store(vectors, k + width, a - b)
            k = (k + width + 1) & ~width
        width *= 2


@kernel
def add_probabilities(outcomes: Outcomes, states: np.ndarray, out: np.ndarray) -> None:
    for index in range(_count_runs(outcomes, states, out)):
        row, block, start, lane, base = _run(outcomes, states, out, index)
        for k, outcome in enumerate(outcomes.in_stripe):
            pack = states[block, start + np.uintp(k)]
            out[row, base ^ outcome] += pack[0, lane] ** 2 + pack[1, lane] ** 2


@kernel
def scale_by_outcome(
    outcomes: Outcomes, states: np.ndarray, factors: np.ndarray, adjoints: np.ndarray
) -> None:
    for index in range(_count_runs(outcomes, states, factors)):
        row, block, start, lane, base = _run(outcomes, states, factors, index)
        for k, outcome in enumerate(outcomes.in_stripe):
            pack, scaled = states[block, start + np.uintp(k)], adjoints[block, start + np.uintp(k)]
            factor = 2 * factors[row, base ^ outcome]
            scaled[0, lane], scaled[1, lane] = factor * pack[0, lane], factor * pack[1, lane]


@kernel
def unpack_amplitudes(outcomes: Outcomes, states: np.ndarray, out: np.ndarray) -> None:
    for index in range(_count_runs(outcomes, states, out)):
        row, block, start, lane, base = _run(outcomes, states, out, index)
        for k, outcome in enumerate(outcomes.in_stripe):
            pack = states[block, start + np.uintp(k)]
            out[row, base ^ outcome] = complex(pack[0, lane], pack[1, lane])


@kernel
def pack_amplitudes(outcomes: Outcomes, amplitudes: np.ndarray, states: np.ndarray) -> None:
    for index in range(_count_runs(outcomes, states, amplitudes)):
        row, block, start, lane, base = _run(outcomes, states, amplitudes, index)
        for k, outcome in enumerate(outcomes.in_stripe):
            pack, amplitude = states[block, start + np.uintp(k)], amplitudes[row, base ^ outcome]
            pack[0, lane], pack[1, lane] = amplitude.real, amplitude.imag


# The four kernels above work in runs, each one lane of one stripe. A run stays within one row;
# visiting a pack's rows in turn instead would send them all to the same set of the cache.


@inlined
def _count_runs(outcomes: Outcomes, states: np.ndarray, rows: np.ndarray) -> int:
    return (len(rows) << outcomes.lane_bits) * (states.shape[1] // len(outcomes.in_stripe))


@inlined
def _run(outcomes: Outcomes, states: np.ndarray, rows: np.ndarray, index: int) -> tuple[Any, ...]:
    """A run's row, block, first pack, lane and first outcome.

    They are unsigned, which spares Numba its check for negative indices.
    """
    stripe, place = divmod(index, len(rows) << outcomes.lane_bits)
    block, lane = divmod(place, len(outcomes.of_lane))
    base = outcomes.of_lane[lane]
    for bit, toggled in enumerate(outcomes.stripe_basis):
        base ^= toggled if stripe >> bit & 1 else np.uintp(0)
    row, start = place >> outcomes.lane_bits, stripe * len(outcomes.in_stripe)
    return np.uintp(row), np.uintp(block), np.uintp(start), np.uintp(lane), base
