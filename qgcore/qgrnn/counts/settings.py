"""What is prepared, for how long it evolves, and how it is measured."""

from typing import Literal, NamedTuple

import numpy as np

BASES = "XYZI"
X, Y, Z, UNMEASURED = range(4)

BITS = "01-"
LOST = 2
"""The outcome of a qubit that was lost, or not measured."""

BitOrder = Literal["qgcore", "qiskit", "qiskit-outcomes"]


class Settings(NamedTuple):
    """A row for each setting. Bases index `BASES`, and bit 0 is the +1 eigenstate."""

    times: np.ndarray
    prepare_bases: np.ndarray
    prepare_bits: np.ndarray
    measure_bases: np.ndarray
    steps: np.ndarray
    """Trotter steps, or 0 where the evolution was exact."""
    orders: np.ndarray

    def take(self, rows: np.ndarray | slice) -> "Settings":
        return Settings(*(column[rows] for column in self))

    def on(self, qubits: np.ndarray | slice) -> "Settings":
        """The settings of some qubits, whose array gives the shape after the first axis."""
        prepared, bits, measured = (column[:, qubits] for column in self[1:4])
        return Settings(self.times, prepared, bits, measured, self.steps, self.orders)

    def series(self) -> list[np.ndarray]:
        """The rows in groups that differ only in their times, each in order of time."""
        groups: dict[bytes, list[int]] = {}
        words = np.hstack(self[1:4])
        for row in np.argsort(self.times, kind="stable").tolist():
            groups.setdefault(words[row].tobytes(), []).append(row)
        return list(map(np.array, groups.values()))


def digits(words: list[str], alphabet: str) -> np.ndarray:
    """Words of one length as a row of places in the alphabet each.

    >>> digits(["XZ", "IY"], BASES).tolist()
    [[0, 2], [3, 1]]
    """
    table = bytes.maketrans(alphabet.encode(), bytes(range(len(alphabet))))
    letters = bytearray("".join(words).encode().translate(table))
    return np.frombuffer(letters, np.int8).reshape(len(words), -1)


def spelt(rows: np.ndarray, alphabet: str) -> np.ndarray:
    """The inverse of `digits`."""
    letters = np.frombuffer(alphabet.encode(), np.uint8)[rows]
    return np.array([row.tobytes().decode() for row in letters], object)
