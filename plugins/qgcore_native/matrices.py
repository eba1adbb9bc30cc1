"""The kernels' work with a bundle's matrix. `qgcore_native.bundles` explains its layout."""

from typing import Any

import numpy as np

from qgcore_native.bundles import CORNERS, MOST_SIGNS
from qgcore_native.packs import (
    Pack,
    called,
    conjugate,
    inlined,
    next_subset,
    plus_times,
    read,
    swapped,
    times,
    write,
)
from qgcore_native.simd import filled, popcount

Four = tuple[Pack, Pack, Pack, Pack]


@called
def set_identity(bundle: Any, matrix: np.ndarray) -> None:
    for k in range(bundle.size):
        write(matrix, k, (filled(matrix, k % CORNERS == 0), filled(matrix, 0)))


@called
def multiply(bundle: Any, matrix: np.ndarray, state: np.ndarray) -> None:
    k = 0
    for _ in range(1 << popcount(bundle.visited)):
        four, first_row = _read_four(bundle, state, k), _row(bundle, k)
        for corner in range(CORNERS):
            row, (a, b, c, d) = first_row ^ bundle.rows[corner], _seen_from(corner, four)
            total = plus_times(times(read(matrix, row), a), read(matrix, row + 1), b)
            total = plus_times(
                plus_times(total, read(matrix, row + 2), c), read(matrix, row + 3), d
            )
            write(state, k ^ bundle.flips[corner], swapped(total, bundle.lane_flips[corner]))
        k = next_subset(k, bundle.visited)


@called
def set_overlaps(bundle: Any, psi: np.ndarray, lam: np.ndarray, matrix: np.ndarray) -> None:
    """The entries of |ψ⟩⟨λ| that the matrix has, each summed over its class."""
    zero, share = filled(matrix, 0), filled(matrix, bundle.share)
    for k in range(bundle.size):
        write(matrix, k, (zero, zero))
    k = 0
    for _ in range(1 << popcount(bundle.visited)):
        four, first_row = _read_four(bundle, lam, k), _row(bundle, k)
        for corner in range(CORNERS):
            row, own = first_row ^ bundle.rows[corner], _read_corner(bundle, psi, k, corner)
            a, b, c, d = _seen_from(corner, four)
            _add_overlap(matrix, row, own, a)
            _add_overlap(matrix, row + 1, own, b)
            _add_overlap(matrix, row + 2, own, c)
            _add_overlap(matrix, row + 3, own, d)
        k = next_subset(k, bundle.visited)
    for k in range(bundle.size):
        real, imaginary = read(matrix, k)
        write(matrix, k, (share * real, share * imaginary))


@inlined
def _add_overlap(matrix: np.ndarray, place: int, ket: Pack, bra: Pack) -> None:
    write(matrix, place, plus_times(read(matrix, place), ket, conjugate(bra)))


@inlined
def _row(bundle: Any, k: int) -> int:
    row = 0
    for place in range(MOST_SIGNS):
        row |= (popcount(k & bundle.signs[place]) & 1) << place
    return CORNERS * row


@inlined
def _read_corner(bundle: Any, state: np.ndarray, k: int, corner: int) -> Pack:
    """The corner's amplitudes, each in the lane of the first corner that it mixes with."""
    return swapped(read(state, k ^ bundle.flips[corner]), bundle.lane_flips[corner])


@inlined
def _read_four(bundle: Any, state: np.ndarray, k: int) -> Four:
    # Plain literals would make Numba compile `_read_corner` again for each.
    b, c, d = np.int64(1), np.int64(2), np.int64(3)
    return (
        read(state, k),
        _read_corner(bundle, state, k, b),
        _read_corner(bundle, state, k, c),
        _read_corner(bundle, state, k, d),
    )


@inlined
def _seen_from(corner: int, four: Four) -> Four:
    """Entry j is ``four[corner ^ j]``."""
    a, b, c, d = four
    if corner & 1:
        a, b, c, d = b, a, d, c
    return (c, d, a, b) if corner & 2 else (a, b, c, d)
