"""Many Pauli strings at once, on states of shape (2**n, rows)."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np


class _Group(NamedTuple):
    """Strings that flip the same qubits, and so differ only in the phase of each amplitude."""

    members: list[int]
    flipped: tuple[int, ...]
    high: np.ndarray
    low: np.ndarray
    """A member's phase at an index is the product of these two, at the index's two halves."""


class Paulis:
    """The strings, grouped so that all those in I and Z cost one pass over the states.

    >>> plus = np.full((2, 1), 0.5**0.5, complex)
    >>> Paulis(["X", "Z"]).between(plus, plus).real.round(9).tolist()
    [[1.0], [0.0]]
    """

    def __init__(self, strings: Sequence[str]) -> None:
        self._count, self._n_qubits = len(strings), len(strings[0])
        by_flips = defaultdict(list)
        for index, string in enumerate(strings):
            by_flips[tuple(q for q, letter in enumerate(string) if letter in "XY")].append(index)
        half = self._n_qubits // 2
        self._groups = [
            _Group(
                members,
                flipped,
                _signs(strings[m][:half] for m in members)
                * np.array([[1j ** strings[m].count("Y")] for m in members]),
                _signs(strings[m][half:] for m in members),
            )
            for flipped, members in by_flips.items()
        ]

    def between(self, bras: np.ndarray, kets: np.ndarray) -> np.ndarray:
        """⟨bra|P|ket⟩, as (strings, rows)."""
        values = np.empty((self._count, kets.shape[1]), complex)
        bras, kets = self._by_qubit(bras.conj()), self._by_qubit(kets)
        for members, flipped, high, low in self._groups:
            products = np.multiply(np.flip(bras, flipped), kets, order="C")
            halved = low @ products.view(float).reshape(high.shape[1], low.shape[1], -1)
            values[members] = np.einsum("sh,hsr->sr", high, halved.view(complex))
        return values

    def combined(self, coefficients: np.ndarray, kets: np.ndarray) -> np.ndarray:
        """Σ coefficient · P|ket⟩, for coefficients of shape (strings, rows)."""
        total = self._by_qubit(np.zeros(kets.shape, complex))
        for members, flipped, high, low in self._groups:
            weighted = np.multiply(high.T[:, :, None], coefficients[members], order="C")
            phases = (low.T @ weighted.view(float)).view(complex).reshape(kets.shape)
            total += np.flip(self._by_qubit(phases * kets), flipped)
        return total.reshape(kets.shape)

    def _by_qubit(self, states: np.ndarray) -> np.ndarray:
        return states.reshape(*[2] * self._n_qubits, -1)


def z_signs(masks: np.ndarray) -> np.ndarray:
    """The value of each string of Z and I at each outcome, with shape (2**n, strings).

    ``masks`` has shape (strings, n), and is true where a string has Z. Qubit 0 is the leftmost bit.

    >>> z_signs(np.array([[1, 0], [1, 1]])).T.tolist()
    [[1.0, 1.0, -1.0, -1.0], [1.0, -1.0, -1.0, 1.0]]
    """
    width = masks.shape[1]
    packed = masks.astype(bool) @ (1 << np.arange(width)[::-1])
    return 1.0 - 2 * (np.bitwise_count(np.arange(2**width)[:, None] & packed) % 2)


def _signs(strings: Iterable[str]) -> np.ndarray:
    """(strings, 2**n): −1 where an odd number of the qubits under Y or Z are 1."""
    return z_signs(np.array([[letter in "YZ" for letter in string] for string in strings])).T
