"""From the IR to PennyLane."""

from collections.abc import Callable, Hashable, Sequence
from typing import Any

import numpy as np
import pennylane as qml

from qgcore.backends import Noise
from qgcore.errors import InputError
from qgcore.ir import Circuit, Counts, Expectation, Gate, Parameter, Probabilities, State

OPERATIONS: dict[str, type[qml.operation.Operation]] = {
    "x": qml.X,
    "y": qml.Y,
    "z": qml.Z,
    "h": qml.Hadamard,
    "s": qml.S,
    "t": qml.T,
    "sx": qml.SX,
    "p": qml.PhaseShift,
    "rx": qml.RX,
    "ry": qml.RY,
    "rz": qml.RZ,
    "rxx": qml.IsingXX,
    "ryy": qml.IsingYY,
    "rzz": qml.IsingZZ,
    "swap": qml.SWAP,
    "cx": qml.CNOT,
    "cy": qml.CY,
    "cz": qml.CZ,
    "cp": qml.ControlledPhaseShift,
    "crx": qml.CRX,
    "cry": qml.CRY,
    "crz": qml.CRZ,
    "cswap": qml.CSWAP,
    "ccx": qml.Toffoli,
}
"""Each gate but ``sdg``, ``tdg`` and ``sxdg``, which are adjoints of these."""


def to_pennylane(circuit: Circuit) -> Callable[..., Any]:
    """The circuit as a quantum function of ``inputs`` and ``weights``, on wires 0 to n − 1.

    It suits a `QNode` or `TorchLayer`, broadcasts over rows of inputs, and returns the circuit's
    measurement. A fidelity is left off.
    """
    if named := [p.state for p in circuit.preparations if isinstance(p.state, str)]:
        raise InputError(
            f"The quantum function takes no run-time states, such as {named[0]!r}. "
            "Give that Prepare its amplitudes."
        )
    wires = range(circuit.n_qubits)

    def quantum_function(inputs: Any = (), weights: Any = ()) -> Any:
        for preparation in circuit.preparations:
            qml.StatePrep(np.array(preparation.state), wires=preparation.qubits)
        columns = qml.math.T(inputs) if circuit.inputs else ()
        flat = qml.math.reshape(weights, (-1,)) if circuit.weights else ()
        if (len(columns), len(flat)) != (len(circuit.inputs), len(circuit.weights)):
            raise InputError(
                f"The circuit takes {len(circuit.inputs)} inputs and {len(circuit.weights)} "
                f"weights, not {len(columns)} and {len(flat)}."
            )
        for operation in operations(circuit, [*columns, *flat], wires, Noise()):
            qml.apply(operation)
        taken = measurements(circuit, wires)
        return taken if isinstance(circuit.measurement, Expectation) else next(iter(taken), None)

    return quantum_function


@qml.QueuingManager.stop_recording()
def operations(
    circuit: Circuit, values: Sequence[Any], wires: Sequence[Hashable], noise: Noise
) -> list[qml.operation.Operator]:
    """The gates with their errors, then the readout errors.

    ``values`` holds an array or tensor for each input and then each weight.
    """
    value_of = dict(zip(circuit.inputs + circuit.weights, values, strict=True))
    translated = {}
    for gate in circuit.gate_counts:
        targets = [wires[qubit] for qubit in gate.qubits]
        translated[gate] = [_operation(gate, value_of, targets)]
        if noise.depolarizing:
            translated[gate] += [qml.DepolarizingChannel(noise.depolarizing, w) for w in targets]
    sequence = [operation for gate in circuit.gates() for operation in translated[gate]]
    if noise.readout and isinstance(circuit.measurement, Probabilities | Counts):
        sequence += [qml.BitFlip(noise.readout, wires[q]) for q in circuit.measurement.qubits]
    return sequence


def measurements(circuit: Circuit, wires: Sequence[Hashable]) -> list[Any]:
    match circuit.measurement:
        case Expectation(paulis):
            words = (qml.pauli.PauliWord(dict(zip(wires, p, strict=True))) for p in paulis)
            return [qml.expval(word.operation(wire_order=wires[:1])) for word in words]
        case Probabilities(qubits):
            return [qml.probs(wires=[wires[qubit] for qubit in qubits])]
        case Counts(qubits):
            return [qml.counts(wires=[wires[qubit] for qubit in qubits])]
        case State():
            return [qml.state()]
    return []


def _operation(gate: Gate, value_of: dict[str, Any], wires: list[Hashable]) -> Any:
    angle: Any = gate.angle
    if gate.name not in OPERATIONS:
        return qml.adjoint(OPERATIONS[gate.inverse().name](wires=wires))
    if angle is None:
        return OPERATIONS[gate.name](wires=wires)
    if isinstance(angle, Parameter):
        value = value_of[angle.name]
        angle = value if angle == Parameter(angle.name) else angle.scale * value + angle.offset
    return OPERATIONS[gate.name](angle, wires=wires)
