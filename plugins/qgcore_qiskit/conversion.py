"""From Qiskit to the IR."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit import Measure, Reset
from qiskit.circuit.library import Initialize
from qiskit.quantum_info import Statevector

from qgcore.errors import InputError
from qgcore.ir import Circuit, CircuitBuilder, Prepare, split_parameters
from qgcore_qiskit.gates import bodies, is_sub_circuit, operation_of, to_unitary


def from_qiskit(circuit: QuantumCircuit, inputs: Any = (), *, weights: Any = None) -> Circuit:
    """A Qiskit circuit in the IR, with the same qubit numbers, up to a global phase.

    Library and custom gates are decomposed, and angles must be linear in the parameters. Final
    measurements become `Probabilities`, whose outcomes read as Qiskit's bit strings do.

    Args:
        inputs: The parameters that take a value for each row: parameters, vectors or their names.
        weights: The others, in order. By default that is the order of ``circuit.parameters``.
    """
    if not isinstance(circuit, QuantumCircuit):
        raise InputError(f"from_qiskit takes a QuantumCircuit, not {type(circuit).__name__}.")
    names = [parameter.name for parameter in circuit.parameters]
    inputs, weights = split_parameters(names, inputs, weights)
    builder = CircuitBuilder()
    _add(builder, circuit, range(circuit.num_qubits), range(circuit.num_clbits))
    return builder.build(circuit.num_qubits, inputs, weights)


def _add(
    builder: CircuitBuilder, circuit: QuantumCircuit, qubits: Sequence[int], bits: Sequence[int]
) -> None:
    index_of = dict(zip([*circuit.qubits, *circuit.clbits], [*qubits, *bits], strict=True))
    for step in circuit.data:
        operation, targets = operation_of(step), [index_of[qubit] for qubit in step.qubits]
        if isinstance(operation, Measure):
            builder.measure(targets[0], index_of[step.clbits[0]])
        elif isinstance(operation, Reset):
            builder.reset(targets)
        elif isinstance(operation, Initialize):
            for preparation in _preparations(operation.params, targets):
                builder.prepare(preparation, operation.name)
        elif is_sub_circuit(operation):
            for body in bodies(operation):
                _add(builder, body, targets, [index_of[bit] for bit in step.clbits])
        else:
            builder.apply(to_unitary(operation, targets), operation.name)


def _preparations(state: Sequence[Any], qubits: Sequence[int]) -> list[Prepare]:
    """Qiskit gives a state as a label for each qubit, as one whole number, or as amplitudes."""
    if len(state) == 1 and not isinstance(state[0], str):
        state = format(int(np.real(state[0])), f"0{len(qubits)}b")
    if isinstance(state[0], str):
        labels = zip(qubits[::-1], state, strict=True)
        return [Prepare(qubit, Statevector.from_label(label).data) for qubit, label in labels]
    return [Prepare(qubits[::-1], state)]
