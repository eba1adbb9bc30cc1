"""State preparation as gates, up to a global phase (Möttönen et al., quant-ph/0407010).

The gates depend on the qubits alone and the angles on the state alone, so one circuit serves a
different state in every row.
"""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from qgcore.errors import InputError
from qgcore.ir.angles import Angle
from qgcore.ir.gates import Gate
from qgcore.ir.operations import MAX_GATES


def count_preparation_angles(n_qubits: int) -> int:
    count = 2 * (2**n_qubits - 1)
    if 2 * count > MAX_GATES:
        raise InputError(
            f"Preparing a state of {n_qubits} qubits takes more than {MAX_GATES:,} gates. "
            "Use fewer qubits, or a simulator that loads states, such as 'native'."
        )
    return count


def preparation_gates(qubits: Sequence[int], angles: Iterable[Angle]) -> Iterator[Gate]:
    """Gates that take |0…0⟩ to the state whose `preparation_angles` are ``angles``."""
    remaining = iter(angles)
    for level, target in enumerate(qubits):
        # A Gray code visits each parity of the earlier qubits with one CNOT. The RZ half retraces
        # the RY half's path, which saves the two CNOTs where they meet.
        flips = [
            Gate("cx", (qubits[level - (step & -step).bit_length()], target))
            for step in range(1, 2**level)
        ]
        for rotation, path in (("ry", flips), ("rz", flips[::-1])):
            yield Gate(rotation, target, next(remaining))
            for flip in path:
                yield flip
                yield Gate(rotation, target, next(remaining))


def preparation_angles(states: np.ndarray) -> np.ndarray:
    """The angles for states of shape (rows, 2**k), as (rows, 2 * (2**k - 1))."""
    count_preparation_angles(states.shape[1].bit_length() - 1)  # It refuses too wide a state.
    sizes, phases = np.abs(states).astype(float), np.angle(states).astype(float)
    levels: list[np.ndarray] = []
    while sizes.shape[1] > 1:
        tilts = 2 * np.arctan2(sizes[:, 1::2], sizes[:, ::2])
        twists = phases[:, 1::2] - phases[:, ::2]
        levels = [along_gray_code(tilts), along_gray_code(twists)[:, ::-1], *levels]
        sizes = np.hypot(sizes[:, ::2], sizes[:, 1::2])
        phases = (phases[:, ::2] + phases[:, 1::2]) / 2
    return np.hstack(levels)


def along_gray_code(angles: np.ndarray) -> np.ndarray:
    """Turn an angle for each control pattern into one for each parity, by a Walsh transform."""
    rows, size = angles.shape
    for bit in range(size.bit_length() - 1):
        low, high = np.moveaxis(angles.reshape(rows, -1, 2, 2**bit), 2, 0)
        angles = np.stack([low + high, low - high], axis=2) / 2
    steps = np.arange(size)
    return angles.reshape(rows, size)[:, steps ^ (steps >> 1)]
