"""The Hamiltonian of neutral atoms that a laser drives to a Rydberg state."""

import numpy as np
from numpy.typing import ArrayLike

from qgcore.errors import InputError
from qgcore.ir import PauliSum

C6 = 865_723.0
"""In rad/µs·µm⁶, for the level 60S of rubidium."""

MAX_ATOMS = 1_000


def rydberg_hamiltonian(
    positions: ArrayLike, omega: float, delta: float = 0.0, *, c6: float = C6
) -> PauliSum:
    """(Ω/2)·ΣX − δ·Σn + Σ c6/r⁶·n_i·n_j, where n = (1 − Z)/2 is 1 for an atom in the Rydberg state.

    ``positions`` has a row of coordinates for each atom. With the default ``c6`` they are in µm,
    and ``omega`` and ``delta`` are in rad/µs.

    >>> print(rydberg_hamiltonian([[0, 0], [0, 1]], omega=2, c6=8))
    1·X0 + 1·X1 − 2·Z0 − 2·Z1 + 2·Z0 Z1 + 2·I
    """
    points = _points(positions)
    with np.errstate(all="ignore"):
        interactions = np.triu(c6 / np.linalg.norm(points[:, None] - points, axis=2) ** 6, 1)
    if np.isfinite(c6) and not np.isfinite(interactions).all():
        first, second = np.argwhere(~np.isfinite(interactions))[0]
        raise InputError(
            f"Atoms {first} and {second} are at the same position, so their "
            "interaction is infinite. Move or remove one."
        )
    return blockade_hamiltonian(interactions, omega, delta)


def blockade_hamiltonian(
    interactions: np.ndarray, omega: float, delta: float = 0.0, *, keeps_zeros: bool = True
) -> PauliSum:
    """The same for any strengths of n_i·n_j, which are above the diagonal of ``interactions``."""
    atoms = range(len(interactions))
    first, second = np.nonzero(np.triu((interactions != 0) | keeps_zeros, 1))
    quarters = interactions[first, second] / 4
    fields = delta / 2 - np.bincount(np.r_[first, second], np.tile(quarters, 2), len(atoms))
    pairs = zip(first.tolist(), second.tolist(), strict=True)
    terms = [
        *(("X", (atom,), omega / 2) for atom in atoms),
        *(("Z", (atom,), fields[atom]) for atom in atoms),
        *(("ZZ", pair, quarter) for pair, quarter in zip(pairs, quarters, strict=True)),
        ("", (), quarters.sum() - delta / 2 * len(atoms)),
    ]
    return PauliSum(terms, len(atoms))


def _points(positions: ArrayLike) -> np.ndarray:
    try:
        points = np.asarray(positions, float)
    except (TypeError, ValueError) as error:
        raise InputError("The positions must be a rectangular array of numbers.") from error
    points = points[:, None] if points.ndim == 1 else points
    if points.ndim != 2 or not 1 <= len(points) <= MAX_ATOMS:
        raise InputError(
            f"The positions need a row of coordinates for each of 1 to {MAX_ATOMS:,} atoms, and "
            f"have the shape {points.shape}."
        )
    if not (is_finite := np.isfinite(points).all(axis=1)).all():
        raise InputError(f"The position of atom {is_finite.argmin()} is not finite. Fill it in.")
    return points
