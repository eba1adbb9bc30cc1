"""Simulates all of a request's rows in one state vector of Aer's, with no job and no circuit.

A job spends far longer on each row's bookkeeping than on a small circuit. Here the row number is a
register of further qubits, and a gate whose angle varies is controlled by it.
"""

from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache
from operator import methodcaller
from typing import Any

import numpy as np
from qiskit_aer import AerSimulator
from qiskit_aer.quantum_info.states.aer_state import AerState

from qgcore.backends import Request
from qgcore.ir import Circuit, gate_matrix
from qgcore.simulation import (
    KEPT_STEPS,
    Diagonal,
    Evolve,
    Noise,
    StateVectorSimulator,
    Step,
    spectrum,
)
from qgcore_qiskit.aer import AerBackend
from qgcore_qiskit.program import mirrored

Instruction = Callable[[AerState], None]

MAX_QUBITS = 16
"""A wider circuit is worth a job, which fuses its gates and holds just one copy of its state."""

MAX_ROWS = 2**10
"""Aer's diagonal gates slow down sharply as the register of rows widens."""

_OWN_KERNELS = ("x", "y", "z", "h", "cx", "cy", "cz")


class AerStateBackend(StateVectorSimulator):
    """Runs on `AerState`, the simulator behind Aer's own `AerStatevector`."""

    computed_by = "qgcore with Aer"
    counterpart = "qiskit:statevector"
    chunk_amplitudes = 2**15

    def run(self, requests: Sequence[Request]) -> list[Any]:
        if all(request.circuit.n_qubits <= MAX_QUBITS for request in requests):
            return super().run(requests)
        return AerBackend(AerSimulator(), "statevector", Noise()).run(requests)

    def rows_per_call(self, circuit: Circuit) -> int:
        return min(MAX_ROWS, super().rows_per_call(circuit))

    def bind(self, request: Request) -> Evolve:
        row_qubits = (request.rows - 1).bit_length()
        translate = lru_cache(KEPT_STEPS)(lambda step: _instructions(step, request, row_qubits))

        def evolve(states: np.ndarray, steps: Iterable[Step]) -> np.ndarray:
            padded = _padded(states, 2**row_qubits)
            state = AerState(method="statevector", fusion_enable=padded.size > 2**17)
            state.initialize(padded.ravel())
            for step in steps:
                for instruction in translate(step):
                    instruction(state)
            evolved = state.move_to_ndarray()
            state.close()
            return evolved.reshape(padded.shape)[..., : request.rows]

        return evolve


def _instructions(step: Step, request: Request, row_qubits: int) -> list[Instruction]:
    # The row register is least significant, and Aer lists a matrix's last qubit first.
    qubits = [row_qubits + qubit for qubit in mirrored(step.qubits, request.circuit)]

    def by_row(phases: np.ndarray) -> Instruction:
        diagonal = _padded(phases, 2**row_qubits).ravel()
        return methodcaller("apply_diagonal", [*range(row_qubits), *qubits], diagonal)

    if isinstance(step, Diagonal):
        return [by_row(step.phases(request))]
    if step.name in _OWN_KERNELS:
        return [methodcaller(f"apply_{step.name}", *qubits[::-1])]
    angle = request.angle(step.angle or 0.0)
    if angle.size == 1:
        return [methodcaller("apply_unitary", qubits, gate_matrix(step.name, angle.item()))]
    rates, basis = spectrum(step.name)
    turn = by_row(np.exp(1j * np.outer(rates, angle)))
    if np.array_equal(basis, np.eye(len(basis))):
        return [turn]
    there, back = (methodcaller("apply_unitary", qubits, m) for m in (basis.conj().T, basis))
    return [there, turn, back]


def _padded(array: np.ndarray, rows: int) -> np.ndarray:
    padded = np.zeros((*array.shape[:-1], rows), array.dtype)
    padded[..., : array.shape[-1]] = array
    return padded
