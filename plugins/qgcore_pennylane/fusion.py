"""Fewer, larger operations for ``default.qubit``, where a gate is several passes over all rows."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache, reduce
from typing import Any

import numpy as np
import pennylane as qml
from pennylane.devices.qubit import apply_operation
from pennylane.operation import Operator

from qgcore.backends import Request
from qgcore.ir import Circuit, Expectation, Operation, Parameter, Prepare, Probabilities, State
from qgcore.simulation import Diagonal, fuse_diagonals
from qgcore_pennylane.tapes import Runner
from qgcore_pennylane.translation import angle_value

MAX_MATRIX_QUBITS = 8
"""Past this, one product with a matrix takes longer than what it stands for."""


class FusingRunner(Runner):
    def exact(self, request: Request, values: Sequence[Any]) -> Any:
        if not (parts := split_parities(request.circuit)):
            return super().exact(request, values)
        circuit, signs = parts
        probabilities = super().exact(replace(request, circuit=circuit), values)
        return probabilities @ qml.math.convert_like(signs, probabilities)

    def _steps(self, circuit: Circuit) -> Iterable[Any]:
        return fuse_diagonals(circuit)

    def _operations(self, request: Request, values: Sequence[Any]) -> list[Operator]:
        if not (parts := split_shared_tail(request.circuit, request.rows)):
            return super()._operations(request, values)
        head, tail = parts
        # The device itself finds the tail's matrix, by running it on each basis state.
        basis = np.eye(2**tail.n_qubits, dtype=complex)
        each_state = Request(tail, np.empty((len(basis), 0)), request.weights, {"initial": basis})
        matrix = qml.math.T(self.exact(each_state, values[len(head.inputs) :]))
        before = super()._operations(replace(request, circuit=head), values)
        return [*before, qml.QubitUnitary(matrix, self.wires)]

    def _operation(self, step: Any, value_of: Mapping[str, Any]) -> Operator:
        if isinstance(step, Diagonal):
            return Phases.of(step, value_of, self.wires)
        return super()._operation(step, value_of)


class Phases(qml.DiagonalQubitUnitary):
    """A diagonal gate, which the device need not spread into a matrix."""

    @classmethod
    def of(cls, step: Diagonal, value_of: Mapping[str, Any], wires: Sequence[Hashable]) -> "Phases":
        angles = [angle_value(gate.angle, value_of) for gate in step.gates]
        # Adding this gives every angle the same shape, and makes it the same kind of array.
        zero = 0 * sum(angles)
        stacked = qml.math.stack([zero + angle for angle in angles], axis=-1)
        # Fixed angles too must be tensors, if the state is one.
        stacked = qml.math.convert_like(stacked, next(iter(value_of.values()), stacked))
        turns = stacked @ qml.math.convert_like(step.rates.T, stacked)
        return cls(qml.math.exp(1j * turns), [wires[qubit] for qubit in step.qubits])


@apply_operation.register
def _apply_phases(op: Phases, state: Any, is_state_batched: bool = False, **_: Any) -> Any:
    width, rows = len(state.shape) - is_state_batched, [-1] if op.batch_size else []
    shape = [2] * len(op.wires) + [1] * (width - len(op.wires))
    source, target = (
        tuple(axis - width for axis in axes) for axes in (range(len(op.wires)), op.wires)
    )
    phases = qml.math.moveaxis(qml.math.reshape(op.data[0], rows + shape), source, target)
    return qml.math.multiply(state, phases)


@lru_cache(maxsize=32)
def split_shared_tail(circuit: Circuit, rows: int) -> tuple[Circuit, Circuit] | None:
    """The circuit up to its last input, and the rest, if that is better applied as one matrix.

    The rest takes no inputs, starts from a given state and measures the state.
    """
    n_qubits, gates = circuit.n_qubits, list(circuit.gates())
    varies = (isinstance(g.angle, Parameter) and g.angle.name in circuit.inputs for g in gates)
    cut = max((index + 1 for index, flag in enumerate(varies) if flag), default=0)
    if n_qubits > MAX_MATRIX_QUBITS or rows < 4 << n_qubits or len(gates) - cut <= n_qubits:
        return None
    head = circuit.replace(operations=[*circuit.preparations, *gates[:cut]])
    tail: list[Operation] = [Prepare(range(n_qubits)), *gates[cut:]]
    return head, Circuit(n_qubits, tail, State(), weights=circuit.weights)


@lru_cache(maxsize=32)
def split_parities(circuit: Circuit) -> tuple[Circuit, np.ndarray] | None:
    """For expectations in I and Z: one measurement of probabilities, and each outcome's signs.

    The device would square and sum the amplitudes again for every string.
    """
    measurement, n_qubits = circuit.measurement, circuit.n_qubits
    if not isinstance(measurement, Expectation) or n_qubits > MAX_MATRIX_QUBITS:
        return None
    if any(pauli.strip("IZ") for pauli in measurement.paulis):
        return None
    eigenvalues = {"I": np.array([1.0, 1.0]), "Z": np.array([1.0, -1.0])}
    signs = [reduce(np.kron, [eigenvalues[letter] for letter in p]) for p in measurement.paulis]
    return circuit.replace(measurement=Probabilities(range(n_qubits))), np.column_stack(signs)
