"""Simulates all of a request's rows in one state vector of Aer's, with no job and no circuit.

A job spends far longer on each row's bookkeeping than on a small circuit. Here the row number is a
register of further qubits, and a gate whose angle varies is controlled by it.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import cache, lru_cache
from operator import methodcaller
from typing import Any

import numpy as np
from qiskit_aer.quantum_info.states.aer_state import AerState

from qgcore.backends import Request
from qgcore.ir import Circuit, Counts, State
from qgcore.simulation import Diagonal, Evolve, StateVectorSimulator, Step
from qgcore_qiskit.aer import AerBackend
from qgcore_qiskit.program import mirrored
from qgcore_qiskit.translation import GATE_CLASSES

Instruction = Callable[[AerState], None]

MAX_QUBITS = 16
"""A wider circuit is worth a job, which fuses its gates and holds just one copy of its state."""
KEPT_STEPS = 256
"""Translations to keep for a block that repeats. Each can hold arrays as long as the rows."""

_OWN_KERNELS = ("x", "y", "z", "h", "cx", "cy", "cz")


class StateVectorBackend(StateVectorSimulator):
    """Runs on `AerState`, the simulator behind Aer's own `AerStatevector`, or else on ``jobs``."""

    chunk_amplitudes = 2**15

    def __init__(self, jobs: AerBackend, **settings: Any) -> None:
        super().__init__(**settings)
        self.capabilities = replace(jobs.capabilities, repeats=True, plain_sampler=True)
        self._jobs = jobs

    def run(self, requests: Sequence[Request]) -> list[Any]:
        return [self._answer(request) for request in requests]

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

    def seconds_per_row(self, circuit: Circuit) -> float:
        sampling = 6e-5 + 1e-7 * self.shots if self.shots else 0
        return 3e-7 + circuit.n_gates * 5e-9 * 2.0 ** min(circuit.n_qubits, 60) + sampling

    def _answer(self, request: Request) -> Any:
        circuit, measurement = request.circuit, request.circuit.measurement
        if circuit.n_qubits > MAX_QUBITS:
            self._jobs.rng = self.rng
            return self._jobs.run([request])[0]
        if not isinstance(measurement, Counts):
            return super().run([request])[0]
        (states,) = super().run([replace(request, circuit=circuit.replace(measurement=State()))])
        qubits = mirrored(measurement.qubits, circuit)
        return [self._sample(amplitudes, qubits) for amplitudes in states]

    def _sample(self, amplitudes: np.ndarray, qubits: list[int]) -> dict[str, int]:
        state = AerState(method="statevector", seed_simulator=self.rng.integers(2**31))
        state.initialize(np.ascontiguousarray(amplitudes))
        counts = state.sample_counts(qubits, self.shots)
        return {f"{outcome:0{len(qubits)}b}": count for outcome, count in counts.items()}


def _instructions(step: Step, request: Request, row_qubits: int) -> list[Instruction]:
    # The row register is least significant. A gate's controls come first, as in the IR.
    qubits = [row_qubits + qubit for qubit in mirrored(step.qubits[::-1], request.circuit)]

    def by_row(targets: list[int], phases: np.ndarray) -> Instruction:
        diagonal = _padded(phases, 2**row_qubits).ravel()
        return methodcaller("apply_diagonal", [*range(row_qubits), *targets], diagonal)

    if isinstance(step, Diagonal):
        return [by_row(qubits[::-1], step.phases(request))]
    if step.name in _OWN_KERNELS:
        return [methodcaller(f"apply_{step.name}", *qubits)]
    angles = [] if step.angle is None else [request.angle(step.angle)]
    if not (angles and angles[0].size > 1):
        matrix = GATE_CLASSES[step.name](*(angle.item() for angle in angles)).to_matrix()
        return [methodcaller("apply_unitary", qubits, matrix)]
    rates, basis = _spectrum(step.name)
    turn = by_row(qubits, np.exp(1j * np.outer(rates, angles[0])))
    if basis is None:
        return [turn]
    there, back = (methodcaller("apply_unitary", qubits, m) for m in (basis.conj().T, basis))
    return [there, turn, back]


@cache
def _spectrum(name: str) -> tuple[np.ndarray, np.ndarray | None]:
    """In this basis, or the usual one if None, Qiskit's gate is diag(exp(i · rates · θ))."""
    matrix = GATE_CLASSES[name](1.0).to_matrix()
    if np.count_nonzero(matrix) == len(matrix):
        return np.angle(matrix.diagonal()), None
    sines, basis = np.linalg.eigh((matrix - matrix.conj().T) / 2j)
    return np.arcsin(sines), basis


def _padded(array: np.ndarray, rows: int) -> np.ndarray:
    padded = np.zeros((*array.shape[:-1], rows), array.dtype)
    padded[..., : array.shape[-1]] = array
    return padded
