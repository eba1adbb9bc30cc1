"""Simulates all of a request's rows in one pass of Cirq, whose sweeps start afresh for each.

The row number is one more qudit, and a gate whose angle varies is controlled by it. That qudit is
the last axis, so that each gate's inner loop runs over the rows.
"""

from collections.abc import Iterable, Sequence
from functools import cache
from typing import Any

import cirq
import numpy as np
from scipy.linalg import schur

from qgcore.backends import (
    NOISY_GATES,
    Capabilities,
    Channel,
    Evolve,
    Noise,
    NoisySimulator,
    Request,
    StateVectorSimulator,
    check_memory,
    marginal,
)
from qgcore.ir import GATES, Circuit, Gate, Probabilities
from qgcore_cirq.translation import ROTATIONS, to_gate

# Each gate is a few passes over a chunk of the rows, which should stay in the processor's cache.
CHUNK_ENTRIES = 2**16


class StateVectorBackend(StateVectorSimulator):
    """State vectors, through `cirq.apply_unitary`."""

    def bind(self, request: Request) -> Evolve:
        n_qubits, translate = (
            request.circuit.n_qubits,
            cache(lambda gate: _over_rows(gate, request)),
        )

        def evolve(states: np.ndarray, gates: Iterable[Gate]) -> np.ndarray:
            tensor = states.reshape(len(states), *[2] * n_qubits, request.rows)
            buffer = np.empty_like(tensor)
            for gate in gates:
                own = translate(gate)
                axes = _axes(own, gate.qubits, first=1, row=1 + n_qubits)
                result = cirq.apply_unitary(own, cirq.ApplyUnitaryArgs(tensor, buffer, axes))
                tensor, buffer = result, tensor if result is buffer else buffer
            return tensor.reshape(states.shape)

        return evolve

    def seconds_per_row(self, circuit: Circuit) -> float:
        return 3e-7 + circuit.n_gates * 2e-9 * 2.0 ** min(circuit.n_qubits, 60)


class DensityMatrixBackend(NoisySimulator):
    """Density matrices, through `cirq.apply_channel`."""

    def __init__(self, noise: Noise, **settings: Any) -> None:
        super().__init__(noise, **settings)
        self.capabilities = Capabilities(
            gates=NOISY_GATES if noise else GATES.keys(),
            repeats=True,
            preparations=not noise,
            noisy=bool(noise),
        )

    def run(self, requests: Sequence[Request]) -> list[np.ndarray]:
        return [self._answer(request) for request in requests]

    def seconds_per_row(self, circuit: Circuit) -> float:
        per_entry = 4e-8 if self.noise.depolarizing else 4e-9
        return 1e-6 + circuit.n_gates * per_entry * 4.0 ** min(circuit.n_qubits, 30)

    def _answer(self, request: Request) -> np.ndarray:
        n_qubits, measurement = request.circuit.n_qubits, request.circuit.measurement
        assert isinstance(measurement, Probabilities)
        check_memory(5 * 16 << 2 * n_qubits, f"A density matrix of {n_qubits} qubits", "Use fewer.")
        chunks = request.chunks(CHUNK_ENTRIES >> 2 * n_qubits)
        return marginal(np.hstack([self._populations(c) for c in chunks]), measurement.qubits)

    def _populations(self, request: Request) -> np.ndarray:
        n_qubits, translate = (
            request.circuit.n_qubits,
            cache(lambda step: _over_rows(step, request)),
        )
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
        return density.reshape(2**n_qubits, 2**n_qubits, -1).diagonal().real.T.copy()


def _over_rows(step: Gate | Channel, request: Request) -> cirq.Gate:
    if isinstance(step, Channel) or step.angle is None:
        return to_gate(step)
    angle = request.angle(step.angle)
    return RowRotation(step.name, angle) if angle.ndim else to_gate(step, float(angle))


def _axes(gate: cirq.Gate, qubits: Sequence[int], first: int, row: int) -> list[int]:
    """Where a tensor holds the gate's qudits, given the axes of qubit 0 and of the row."""
    return [first + qubit for qubit in qubits] + [row] * isinstance(gate, RowRotation)


class RowRotation(cirq.Gate):
    """One of Cirq's rotations, by the angle that a last qudit selects."""

    def __init__(self, name: str, angles: np.ndarray) -> None:
        rates, projectors = _spectrum(name)
        self._shape = (*[2] * GATES[name].n_qubits, len(angles))
        matrix = projectors @ np.exp(1j * np.outer(rates, angles))
        is_used = np.abs(projectors).max(axis=2) > 1e-12
        self._terms = [
            [(column, matrix[line, column]) for column in np.flatnonzero(used).tolist()]
            for line, used in enumerate(is_used)
        ]

    def _qid_shape_(self) -> tuple[int, ...]:
        return self._shape

    def _has_unitary_(self) -> bool:
        return True

    def _apply_unitary_(self, args: cirq.ApplyUnitaryArgs) -> np.ndarray:
        source, out = (
            np.moveaxis(tensor, args.axes, [*range(len(args.axes) - 1), -1])
            for tensor in (args.target_tensor, args.available_buffer)
        )
        basis = list(np.ndindex(self._shape[:-1]))
        for bits, ((first, factor), *others) in zip(basis, self._terms, strict=True):
            line = np.multiply(source[basis[first]], factor, out=out[bits])
            for column, factor in others:
                line += source[basis[column]] * factor
        return args.available_buffer


@cache
def _spectrum(name: str) -> tuple[np.ndarray, np.ndarray]:
    """Rates and projectors: Cirq's gate is Σ_k projectors[…, k] · exp(i · rates[k] · θ)."""
    diagonal, vectors = schur(cirq.unitary(ROTATIONS[name](1.0)), output="complex")
    return np.angle(diagonal.diagonal()), vectors[:, None] * vectors.conj()
