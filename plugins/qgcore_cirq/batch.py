"""Simulates all of a request's rows in one pass of Cirq, whose sweeps start afresh for each.

The row number is one more qudit, and a gate whose angle varies is controlled by it.
"""

from collections.abc import Sequence
from functools import cache
from typing import Any

import cirq
import numpy as np
from scipy.linalg import schur

from qgcore.backends import NOISY_GATES, Capabilities, Noise, NoisySimulator, Request, check_memory
from qgcore.ir import GATES, Circuit, Gate, Probabilities, State
from qgcore_cirq.translation import ROTATIONS, gate_operations

# Each gate is a few passes over a slice of the rows, which should stay in the processor's cache.
SLICE_AMPLITUDES = 2**16


class BatchBackend(NoisySimulator):
    """State vectors on `cirq.Simulator`, or density matrices through `cirq.apply_channel`."""

    def __init__(self, noise: Noise, *, is_mixed: bool, **settings: Any) -> None:
        super().__init__(noise, **settings)
        self.is_mixed = is_mixed
        self.capabilities = Capabilities(
            measurements={Probabilities} if is_mixed else {Probabilities, State},
            gates=NOISY_GATES if noise else GATES.keys(),
            repeats=True,
            preparations=not noise,
            noisy=bool(noise),
        )

    def run(self, requests: Sequence[Request]) -> list[np.ndarray]:
        return [self._answer(request) for request in requests]

    def seconds_per_row(self, circuit: Circuit) -> float:
        per_amplitude = 4e-8 if self.noise.depolarizing else 4e-9
        return 1e-6 + circuit.n_gates * per_amplitude * 2.0 ** min(self._index_bits(circuit), 60)

    def _index_bits(self, circuit: Circuit) -> int:
        return circuit.n_qubits * (2 if self.is_mixed else 1)

    def _answer(self, request: Request) -> np.ndarray:
        bits = self._index_bits(request.circuit)
        check_memory(5 * 16 << bits, f"Cirq's {request.circuit.n_qubits} qubits", "Use fewer.")
        size = max(1, SLICE_AMPLITUDES >> bits)
        slices = (request.take(slice(row, row + size)) for row in range(0, request.rows, size))
        return np.concatenate([self._measure(part) for part in slices])

    def _measure(self, request: Request) -> np.ndarray:
        if self.is_mixed:
            return marginal(_final_populations(request, self.noise), request.circuit)
        return measure_states(_final_states(request), request.circuit)


def measure_states(states: np.ndarray, circuit: Circuit) -> np.ndarray:
    is_whole = isinstance(circuit.measurement, State)
    return states if is_whole else marginal(states.real**2 + states.imag**2, circuit)


def marginal(populations: np.ndarray, circuit: Circuit) -> np.ndarray:
    """From the probabilities of all qubits, (rows, 2**n), to those of the measured ones."""
    assert isinstance(circuit.measurement, Probabilities)
    qubits, rows = circuit.measurement.qubits, len(populations)
    tensor = populations.reshape(rows, *[2] * circuit.n_qubits)
    ordered = np.moveaxis(tensor, np.add(qubits, 1), range(1, len(qubits) + 1))
    return ordered.reshape(rows, 2 ** len(qubits), -1).sum(axis=2)


def _final_states(request: Request) -> np.ndarray:
    row = cirq.NamedQid("row", dimension=request.rows)
    circuit = cirq.Circuit.from_moments(
        *map(cirq.Moment.from_ops, _operations(request, Noise(), row))
    )
    # With the row last, each gate's inner loop runs over the rows.
    order = [*cirq.LineQubit.range(request.circuit.n_qubits), row]
    norm = np.sqrt(request.rows)
    initial = request.initial_states().T.ravel() / norm
    simulator = cirq.Simulator(dtype=np.complex128, split_untangled_states=False)
    result = simulator.simulate(circuit, qubit_order=order, initial_state=initial)
    return norm * result.final_state_vector.reshape(-1, request.rows).T


def _final_populations(request: Request, noise: Noise) -> np.ndarray:
    n_qubits, row = request.circuit.n_qubits, cirq.NamedQid("row", dimension=request.rows)
    states = request.initial_states().T
    density = np.ascontiguousarray(states[:, None] * states.conj(), complex)
    density = density.reshape(*[2] * (2 * n_qubits), request.rows)
    buffers = [np.empty_like(density) for _ in range(3)]
    for operation in _operations(request, noise, row):
        # Rows never interfere, so both sides of the density matrix share the row's one axis.
        left, right = (
            [2 * n_qubits if qubit == row else side + qubit.x for qubit in operation.qubits]
            for side in (0, n_qubits)
        )
        result = cirq.apply_channel(
            operation, cirq.ApplyChannelArgs(density, *buffers, left, right)
        )
        buffers = [density if buffer is result else buffer for buffer in buffers]
        density = result
    return density.reshape(2**n_qubits, 2**n_qubits, -1).diagonal().real


def _operations(request: Request, noise: Noise, row: cirq.Qid) -> list[cirq.Operation]:
    def rotation(gate: Gate, qubits: list[cirq.Qid]) -> cirq.Operation:
        assert gate.angle is not None
        angle = request.angle(gate.angle)
        if angle.ndim:
            return RowRotation(gate.name, angle).on(*qubits, row)
        return ROTATIONS[gate.name](float(angle)).on(*qubits)

    return list(gate_operations(request.circuit, noise, rotation))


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
