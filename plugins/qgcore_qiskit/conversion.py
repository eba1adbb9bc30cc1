"""From Qiskit to the IR."""

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit import Delay, Measure, Reset
from qiskit.circuit.classical import expr
from qiskit.circuit.library import Initialize
from qiskit.quantum_info import Pauli, SparseObservable, SparsePauliOp, Statevector

from qgcore.errors import InputError
from qgcore.ir import (
    Angle,
    CircuitBuilder,
    Expectation,
    PauliSum,
    Prepare,
    check_no_options,
    expectation_of,
    split_parameters,
)
from qgcore_qiskit.gates import (
    bodies,
    is_sub_circuit,
    operation_of,
    to_angle,
    to_pauli_sum,
    to_unitary,
)
from qgcore_qiskit.translation import AmplitudeEmbedding

_RAW_FEATURES = "qiskit_machine_learning.circuit.library.raw_feature_vector.ParameterizedInitialize"

Observable: TypeAlias = SparsePauliOp | SparseObservable | Pauli


def from_qiskit(
    circuit: QuantumCircuit | Observable,
    inputs: Any = (),
    *,
    weights: Any = None,
    observables: Any = None,
    dt: float | None = None,
) -> Any:
    """A circuit as a `Circuit`, up to a global phase, or an observable as a `PauliSum`.

    Qubits keep their numbers, and library and custom gates are decomposed. Final measurements
    become `Probabilities`, whose outcomes read as Qiskit's bit strings do.

    Args:
        inputs: The parameters that take a value for each row: parameters, vectors or their names.
        weights: The others, in order. By default that is the order of ``circuit.parameters``.
        observables: What to measure, as for Qiskit's estimators: one or a list, each an operator
            or a label with qubit 0 last.
        dt: The seconds in a device's time step, ``backend.dt``, for delays that are counted in
            those. With 0, such delays are left out.
    """
    if isinstance(circuit, Observable):
        check_no_options(inputs=inputs, weights=weights, observables=observables, dt=dt)
        return to_pauli_sum(circuit)
    if not isinstance(circuit, QuantumCircuit):
        raise InputError(
            f"from_qiskit takes a QuantumCircuit or a SparsePauliOp, not {type(circuit).__name__}."
        )
    names = [parameter.name for parameter in circuit.parameters]
    inputs, weights = split_parameters(names, inputs, weights)
    measurement = None if observables is None else _expectation(observables, circuit.num_qubits)
    builder = CircuitBuilder(dt)
    _add(builder, circuit, range(circuit.num_qubits), range(circuit.num_clbits))
    return builder.build(circuit.num_qubits, inputs, weights, measurement)


def _expectation(observables: Any, n_qubits: int) -> Expectation:
    several = [observables] if isinstance(observables, Observable | PauliSum | str) else observables
    sums = [each if isinstance(each, PauliSum) else to_pauli_sum(each) for each in several]
    if widths := {each.n_qubits for each in sums} - {n_qubits}:
        raise InputError(
            f"An observable on {widths.pop()} qubit(s) does not fit a circuit of {n_qubits}. For a "
            "transpiled circuit, pass observable.apply_layout(circuit.layout)."
        )
    return expectation_of(sums)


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
        elif isinstance(operation, Delay):
            builder.wait(targets, *_duration(operation))
        elif isinstance(operation, Initialize):
            for preparation in _preparations(operation.params, targets):
                builder.prepare(preparation, operation.name)
        elif _is_embedding(operation):
            builder.prepare(Prepare(targets[::-1], map(to_angle, operation.params)), operation.name)
        elif is_sub_circuit(operation):
            for body in bodies(operation):
                _add(builder, body, targets, [index_of[bit] for bit in step.clbits])
        else:
            builder.apply(to_unitary(operation, targets), operation.name)


def _duration(delay: Delay) -> tuple[Angle | None, str]:
    """Its length and unit. Of Qiskit's expressions, only a plain duration has a fixed length."""
    if delay.unit != "expr":
        return to_angle(delay.duration), delay.unit
    if isinstance(delay.duration, expr.Value):
        return delay.duration.value.value(), delay.duration.value.unit()
    return None, "s"


def _is_embedding(operation: Any) -> bool:
    """Whether it is our amplitude embedding, or ``raw_feature_vector``'s, and still unbound."""
    kind = type(operation)
    is_theirs = f"{kind.__module__}.{kind.__name__}" == _RAW_FEATURES
    return (kind is AmplitudeEmbedding or is_theirs) and operation.is_parameterized()


def _preparations(state: Sequence[Any], qubits: Sequence[int]) -> list[Prepare]:
    """Qiskit gives a state as a label for each qubit, as one whole number, or as amplitudes."""
    if len(state) == 1 and not isinstance(state[0], str):
        state = format(int(np.real(state[0])), f"0{len(qubits)}b")
    if isinstance(state[0], str):
        labels = zip(qubits[::-1], state, strict=True)
        return [Prepare(qubit, Statevector.from_label(label).data) for qubit, label in labels]
    return [Prepare(qubits[::-1], state)]
