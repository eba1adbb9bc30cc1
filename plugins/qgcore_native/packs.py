"""Packs: one register's worth of complex amplitudes, as a real and an imaginary vector.

A state is an array of shape (packs, 2, lanes). The lanes hold different rows, or the amplitudes
of a few qubits, or both; `qgcore_native.layout.Layout` says which.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numba import njit

from qgcore.compiling import compiled
from qgcore_native.simd import Vector, load, signed, signed_lanes, store, swapped_lanes

Pack = tuple[Vector, Vector]
Fields = tuple[int, int, int, int]

# Kernels allocate nothing, so they do without reference counts (`_nrt`), which are atomic.
kernel = compiled(_nrt=False, error_model="numpy")
_INNER = {"_nrt": False, "no_cpython_wrapper": True, "no_cfunc_wrapper": True}
inlined = njit(forceinline=True, **_INNER)
called = njit(**_INNER)


@inlined
def read(state: np.ndarray, index: int) -> Pack:
    return load(state, 2 * index), load(state, 2 * index + 1)


@inlined
def write(state: np.ndarray, index: int, pack: Pack) -> None:
    store(state, 2 * index, pack[0])
    store(state, 2 * index + 1, pack[1])


@inlined
def mix(p: Vector, a: Pack, q: Vector, b: Pack) -> Pack:
    """p·a + q·b, for real p and q."""
    return p * a[0] + q * b[0], p * a[1] + q * b[1]


@inlined
def times(a: Pack, b: Pack) -> Pack:
    return a[0] * b[0] - a[1] * b[1], a[0] * b[1] + a[1] * b[0]


@inlined
def plus_times(total: Pack, a: Pack, b: Pack) -> Pack:
    """total + a·b, in the order that makes four fused multiply-adds."""
    return total[0] + a[0] * b[0] - a[1] * b[1], total[1] + a[0] * b[1] + a[1] * b[0]


@inlined
def conjugate(a: Pack) -> Pack:
    return a[0], signed(a[1], 1)


@inlined
def dot(a: Pack, b: Pack) -> Vector:
    """Re(conj(a)·b)."""
    return a[0] * b[0] + a[1] * b[1]


@inlined
def swapped(pack: Pack, lane_flips: int) -> Pack:
    if lane_flips:
        return swapped_lanes(pack[0], lane_flips), swapped_lanes(pack[1], lane_flips)
    return pack


@inlined
def next_subset(subset: int, bits: int) -> int:
    """Counts through the numbers that have only these bits."""
    return (subset - bits) & bits


# A Pauli string takes ψ to (−i)^turns · (−1)^popcount(k & signs) · ψ[k ^ flips]. The
# functions below do its work within a pack; the caller flips and signs the pack's index.


@inlined
def fields(pauli: Any) -> Fields:
    """Read before a loop: within it, each store would make LLVM read the record again."""
    return pauli.flips, pauli.signs, pauli.lane_flips, pauli.turns


def by_kind(loop: Callable[..., Any]) -> Callable[..., Any]:
    """Gives ``loop`` its Pauli string's `fields` first, as constants where they steer it.

    Each common kind of string then has its own copy of the loop, with no branch inside.
    """
    loop = inlined(loop)

    @inlined
    def dispatch(pauli: Any, *arguments: Any) -> Any:
        flips, signs, lane_flips, turns = fields(pauli)
        # Plain literals would make Numba compile the loop again for each.
        zero, one = np.int64(0), np.int64(1)
        if lane_flips or not (flips or turns & 1):
            return loop((flips, signs, lane_flips, turns), pauli, *arguments)
        if not flips:
            return loop((zero, signs, zero, one), pauli, *arguments)
        if turns & 1:
            return loop((flips, signs, zero, one), pauli, *arguments)
        return loop((flips, signs, zero, zero), pauli, *arguments)

    return dispatch


@inlined
def moved(pack: Pack, lane_flips: int, turns: int) -> Pack:
    """The part of a Pauli string that moves numbers about."""
    pack = swapped(pack, lane_flips)
    return (pack[1], signed(pack[0], 1)) if turns & 1 else pack


@inlined
def fixed_signs(vector: Vector, pauli: Any) -> Vector:
    """The vector times those signs of a Pauli string that are the same in every pack."""
    return signed(signed_lanes(vector, pauli.lane_signs), pauli.turns & 2)
