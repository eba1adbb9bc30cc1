"""Simulates all of a request's rows in one state vector of Aer's, with no job and no circuit.

A job spends far longer on each row's bookkeeping than on a small circuit. Here the row number is a
register of further qubits, and a gate whose angle varies is controlled by it.
"""

from collections.abc import Callable, Iterable
from functools import cache
from operator import methodcaller

import numpy as np
from qiskit_aer.quantum_info.states.aer_state import AerState
from scipy.linalg import schur

from qgcore.backends import Evolve, Request, StateVectorSimulator
from qgcore.ir import Circuit, Gate
from qgcore_qiskit.translation import GATE_CLASSES

Step = Callable[[AerState], None]

_OWN_KERNELS = ("x", "y", "z", "h", "cx", "cy", "cz")


class StateVectorBackend(StateVectorSimulator):
    """Exact answers from `AerState`, the simulator behind Aer's own `AerStatevector`."""

    def bind(self, request: Request) -> Evolve:
        row_qubits = (request.rows - 1).bit_length()
        translate = cache(lambda gate: _steps(gate, request, row_qubits))

        def evolve(states: np.ndarray, gates: Iterable[Gate]) -> np.ndarray:
            padded = _padded(states, 2**row_qubits)
            state = AerState(method="statevector", fusion_enable=padded.size > 2**17)
            state.initialize(padded.ravel())
            for gate in gates:
                for step in translate(gate):
                    step(state)
            evolved = state.move_to_ndarray()
            state.close()
            return evolved.reshape(padded.shape)[..., : request.rows]

        return evolve

    def seconds_per_row(self, circuit: Circuit) -> float:
        return 3e-7 + circuit.n_gates * 3e-9 * 2.0 ** min(circuit.n_qubits, 60)


def _steps(gate: Gate, request: Request, row_qubits: int) -> list[Step]:
    # Aer counts qubits from the least significant, where the row register lies.
    qubits = [row_qubits + request.circuit.n_qubits - 1 - qubit for qubit in gate.qubits]
    if gate.name in _OWN_KERNELS:
        return [methodcaller(f"apply_{gate.name}", *qubits)]
    angles = [] if gate.angle is None else [request.angle(gate.angle)]
    if not (angles and angles[0].size > 1):
        matrix = GATE_CLASSES[gate.name](*(angle.item() for angle in angles)).to_matrix()
        return [methodcaller("apply_unitary", qubits, matrix)]

    rates, basis = _spectrum(gate.name)
    phases = np.exp(1j * np.outer(rates, _padded(angles[0], 2**row_qubits)))
    turn = methodcaller("apply_diagonal", [*range(row_qubits), *qubits], phases.ravel())
    if basis is None:
        return [turn]
    there, back = (methodcaller("apply_unitary", qubits, m) for m in (basis.conj().T, basis))
    return [there, turn, back]


@cache
def _spectrum(name: str) -> tuple[np.ndarray, np.ndarray | None]:
    """In this basis, or the usual one if None, Qiskit's gate is diag(exp(i · rates · θ))."""
    diagonal, basis = schur(GATE_CLASSES[name](1.0).to_matrix(), output="complex")
    return np.angle(diagonal.diagonal()), None if np.allclose(basis, np.eye(len(basis))) else basis


def _padded(array: np.ndarray, rows: int) -> np.ndarray:
    padded = np.zeros((*array.shape[:-1], rows), array.dtype)
    padded[..., : array.shape[-1]] = array
    return padded
