"""Simulates all of a request's rows in one pass of Cirq, whose sweeps start afresh for each.

The row number is one more qudit, and a gate whose angle varies is controlled by it. That qudit is
the last axis, so that each gate's inner loop runs over the rows.
"""

from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import Any

import cirq
import numpy as np

from qgcore.backends import Capabilities, Request, check_memory
from qgcore.ir import Circuit, Probabilities
from qgcore.simulation import (
    KEPT_STEPS,
    NOISY_GATES,
    Channel,
    Diagonal,
    Evolve,
    NoisySimulator,
    StateVectorSimulator,
    Step,
    marginal,
)
from qgcore_cirq.row_rotation import RowRotation
from qgcore_cirq.translation import to_gate

# Each gate is a few passes over a chunk of the rows, which should stay in the processor's cache.
CHUNK_ENTRIES = 2**16


class CirqStateBackend(StateVectorSimulator):
    """State vectors, through `cirq.apply_unitary`."""

    computed_by = "qgcore with Cirq"
    counterpart = "cirq:state_vector"

    def bind(self, request: Request) -> Evolve:
        n_qubits = request.circuit.n_qubits
        translate = lru_cache(KEPT_STEPS)(lambda step: _over_rows(step, request))

        def evolve(states: np.ndarray, steps: Iterable[Step]) -> np.ndarray:
            tensor = states.reshape(len(states), *[2] * n_qubits, request.rows)
            buffer = np.empty_like(tensor)
            for step in steps:
                own = translate(step)
                if isinstance(step, Diagonal):
                    tensor *= own
                    continue
                axes = _axes(own, step.qubits, first=1, row=1 + n_qubits)
                result = cirq.apply_unitary(own, cirq.ApplyUnitaryArgs(tensor, buffer, axes))
                tensor, buffer = result, tensor if result is buffer else buffer
            return tensor.reshape(states.shape)

        return evolve


class CirqDensityBackend(NoisySimulator):
    """Noisy density matrices, through `cirq.apply_channel`."""

    capabilities = Capabilities(gates=NOISY_GATES, repeats=True, noisy=True)
    computed_by = "qgcore with Cirq"
    counterpart = "cirq:density_matrix"

    def run(self, requests: Sequence[Request]) -> list[np.ndarray]:
        return [self._answer(request) for request in requests]

    def seconds_per_row(self, circuit: Circuit) -> float:
        per_entry = 4e-8 if self.noise.depolarizing else 4e-9
        return 1e-6 + circuit.n_gates * per_entry * 4.0 ** min(circuit.n_qubits, 30)

    def rows_per_call(self, circuit: Circuit) -> int:
        return max(1, CHUNK_ENTRIES >> 2 * circuit.n_qubits)

    def _answer(self, request: Request) -> np.ndarray:
        n_qubits, measurement = request.circuit.n_qubits, request.circuit.measurement
        assert isinstance(measurement, Probabilities)
        check_memory(5 * 16 << 2 * n_qubits, f"A density matrix of {n_qubits} qubits", "Use fewer.")
        translate = lru_cache(KEPT_STEPS)(lambda step: _over_rows(step, request))
        states = request.initial_states().T
        density = np.ascontiguousarray(states[:, None] * states.conj(), complex)
        density = density.reshape(*[2] * (2 * n_qubits), request.rows)
        buffers = [np.empty_like(density) for _ in range(3)]
        for step in self.noise.steps(request.circuit):
            own = translate(step)
            # Rows never interfere, so both sides of the density matrix share the row's one axis.
            sides = (_axes(own, step.qubits, first, row=2 * n_qubits) for first in (0, n_qubits))
            result = cirq.apply_channel(own, cirq.ApplyChannelArgs(density, *buffers, *sides))
            buffers = [density if buffer is result else buffer for buffer in buffers]
            density = result
        populations = density.reshape(2**n_qubits, 2**n_qubits, -1).diagonal().real.T
        return marginal(populations, measurement.qubits)


def _over_rows(step: Step | Channel, request: Request) -> Any:
    if isinstance(step, Diagonal):
        return step.phases_by_qubit(request)
    if isinstance(step, Channel) or step.angle is None:
        return to_gate(step)
    angle = request.angle(step.angle)
    return RowRotation(step.name, angle) if angle.ndim else to_gate(step, float(angle))


def _axes(gate: cirq.Gate, qubits: Sequence[int], first: int, row: int) -> list[int]:
    """Where a tensor holds the gate's qudits, given the axes of qubit 0 and of the row."""
    return [first + qubit for qubit in qubits] + [row] * isinstance(gate, RowRotation)
