"""A snapshot's noisy gates, as matrices that act on a state's Pauli coefficients.

The model is the one that Aer builds from a device: after each gate, depolarisation makes up what
relaxation leaves of its reported error. The basis of each qubit is I, X, Y, Z.
"""

from functools import cache, reduce
from math import exp, inf

import numpy as np
from qiskit.transpiler import Target

_PAULIS = np.array([[[1, 0], [0, 1]], [[0, 1], [1, 0]], [[0, -1j], [1j, 0]], [[1, 0], [0, -1]]])


def transfer_matrix(unitary: np.ndarray) -> np.ndarray:
    """Of one or two qubits. The first of them is the most significant, unlike in Qiskit."""
    paulis = _PAULIS if len(unitary) == 2 else _pairs_of_paulis()
    turned = unitary @ paulis @ unitary.conj().T
    return np.einsum("aij,bji->ab", paulis, turned).real / len(unitary)


def gate_noise(target: Target, name: str, qubits: tuple[int, ...]) -> np.ndarray:
    """What follows the ideal gate."""
    properties, size = target[name][qubits], 2 ** len(qubits)
    seconds, error = (getattr(properties, field, None) or 0 for field in ("duration", "error"))
    relaxed = reduce(np.kron, [relaxation(*coherence(target, qubit), seconds) for qubit in qubits])
    fidelity = (np.trace(relaxed) / size + 1) / (size + 1)
    excess = max(0, min(error, size / (size + 1)) - (1 - fidelity))
    depolarised = min(size * excess / (size * fidelity - 1), size**2 / (size**2 - 1))
    return relaxed * np.where(np.arange(size**2), 1 - depolarised, 1)


def coherence(target: Target, qubit: int) -> tuple[float, float]:
    """T1 and T2 in seconds, which are infinite where the calibration gives none."""
    properties = target.qubit_properties[qubit]
    t1 = properties.t1 or inf
    return t1, min(properties.t2 or inf, 2 * t1)


def relaxation(t1: float, t2: float, seconds: float) -> np.ndarray:
    """Of one qubit, towards |0⟩."""
    across, along = exp(-seconds / t2), exp(-seconds / t1)
    matrix = np.diag([1, across, across, along])
    matrix[3, 0] = 1 - along
    return matrix


@cache
def _pairs_of_paulis() -> np.ndarray:
    # Qiskit's matrices have their first qubit least significant.
    return np.array([np.kron(second, first) for first in _PAULIS for second in _PAULIS])
