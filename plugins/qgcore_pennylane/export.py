"""The IR's circuits and observables, for people who work in PennyLane."""

from collections.abc import Callable
from typing import Any, overload

import pennylane as qml

from qgcore.errors import InputError
from qgcore.ir import Circuit, Expectation, PauliSum, fold
from qgcore_pennylane.translation import FUNCTIONS_OF_TENSORS, measurements, to_operation


@overload
def to_pennylane(circuit: Circuit) -> Callable[..., Any]: ...
@overload
def to_pennylane(circuit: PauliSum) -> qml.operation.Operator: ...
def to_pennylane(circuit: Circuit | PauliSum) -> Any:
    """A circuit as a quantum function, or a `PauliSum` as an operator, on wires 0 to n − 1.

    The function takes ``inputs`` and ``weights``. It suits a `QNode` or `TorchLayer`, broadcasts
    over rows of inputs, and returns the circuit's measurement. A fidelity is left off.
    """
    if isinstance(circuit, PauliSum):
        words = {
            qml.pauli.PauliWord(dict(zip(qubits, letters, strict=True))): size
            for letters, qubits, size in circuit
        }
        return qml.pauli.PauliSentence(words).operation(wire_order=[0])
    if circuit.has_delays:
        raise InputError(
            "PennyLane has no delay. Remove it, or export to Qiskit, Cirq or OpenQASM."
        )
    states = {step: step.amplitudes() for step in circuit.preparations if not step.is_embedding}
    wires = range(circuit.n_qubits)

    def quantum_function(inputs: Any = (), weights: Any = ()) -> Any:
        values = _bind(circuit, inputs, weights)
        for step in circuit.preparations:
            if step.is_embedding:
                _embed([_value(values, amplitude) for amplitude in step.state], step.qubits)
            else:
                qml.StatePrep(states[step], wires=step.qubits)
        for gate in circuit.gates():
            to_operation(gate, values, wires)
        if isinstance(circuit.measurement, Expectation):
            return [qml.expval(to_pennylane(each)) for each in circuit.measurement.sums]
        return next(iter(measurements(circuit, wires)), None)

    return quantum_function


def _bind(circuit: Circuit, inputs: Any, weights: Any) -> dict[str, Any]:
    columns = qml.math.T(inputs) if circuit.inputs else ()
    flat = qml.math.reshape(weights, (-1,)) if circuit.weights else ()
    if (len(columns), len(flat)) != (len(circuit.inputs), len(circuit.weights)):
        raise InputError(
            f"The circuit takes {len(circuit.inputs)} inputs and {len(circuit.weights)} "
            f"weights, not {len(columns)} and {len(flat)}."
        )
    return dict(zip(circuit.inputs + circuit.weights, [*columns, *flat], strict=True))


def _value(values: dict[str, Any], angle: Any) -> Any:
    return fold(angle, values.__getitem__, FUNCTIONS_OF_TENSORS)


def _embed(amplitudes: list[Any], wires: tuple[int, ...]) -> None:
    # Adding zero gives constants and weights the rows, and the type, that inputs have.
    zero = 0 * max(amplitudes, key=lambda a: (qml.math.ndim(a), not isinstance(a, float)))
    rows = qml.math.stack([amplitude + zero for amplitude in amplitudes], axis=-1)
    qml.AmplitudeEmbedding(rows, wires, pad_with=0.0)
