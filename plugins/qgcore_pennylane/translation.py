"""From the IR to PennyLane."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any

import pennylane as qml

from qgcore.errors import InputError
from qgcore.ir import Angle, Circuit, Counts, Expectation, Gate, Parameter, Probabilities, State
from qgcore.simulation import Channel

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

_CHANNELS = {"depolarizing": qml.DepolarizingChannel, "readout": qml.BitFlip}


def to_pennylane(circuit: Circuit) -> Callable[..., Any]:
    """The circuit as a quantum function of ``inputs`` and ``weights``, on wires 0 to n − 1.

    It suits a `QNode` or `TorchLayer`, broadcasts over rows of inputs, and returns the circuit's
    measurement. A fidelity is left off.
    """
    states = {step.qubits: step.amplitudes() for step in circuit.preparations}
    wires = range(circuit.n_qubits)

    def quantum_function(inputs: Any = (), weights: Any = ()) -> Any:
        for qubits, state in states.items():
            qml.StatePrep(state, wires=qubits)
        columns = qml.math.T(inputs) if circuit.inputs else ()
        flat = qml.math.reshape(weights, (-1,)) if circuit.weights else ()
        if (len(columns), len(flat)) != (len(circuit.inputs), len(circuit.weights)):
            raise InputError(
                f"The circuit takes {len(circuit.inputs)} inputs and {len(circuit.weights)} "
                f"weights, not {len(columns)} and {len(flat)}."
            )
        value_of = dict(zip(circuit.inputs + circuit.weights, [*columns, *flat], strict=True))
        for gate in circuit.gates():
            to_operation(gate, value_of, wires)
        taken = measurements(circuit, wires)
        return taken if isinstance(circuit.measurement, Expectation) else next(iter(taken), None)

    return quantum_function


def to_operation(
    step: Gate | Channel, value_of: Mapping[str, Any], wires: Sequence[Hashable]
) -> qml.operation.Operator:
    """``value_of`` holds an array or tensor for each parameter, and ``wires`` each qubit's wire."""
    targets = [wires[qubit] for qubit in step.qubits]
    if isinstance(step, Channel):
        return _CHANNELS[step.name](step.rate, targets)
    if step.name not in OPERATIONS:
        return qml.adjoint(OPERATIONS[step.inverse().name](wires=targets))
    angles = [] if step.angle is None else [angle_value(step.angle, value_of)]
    return OPERATIONS[step.name](*angles, wires=targets)


def angle_value(angle: Angle | None, value_of: Mapping[str, Any]) -> Any:
    if not isinstance(angle, Parameter):
        return angle
    value = value_of[angle.name]
    return value if angle == Parameter(angle.name) else angle.scale * value + angle.offset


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
