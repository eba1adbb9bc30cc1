"""From the IR to PennyLane."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import pennylane as qml

from qgcore.ir import FUNCTIONS, Circuit, Counts, Expectation, Gate, Probabilities, State, fold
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

FUNCTIONS_OF_TENSORS = {name: getattr(qml.math, name) for name in FUNCTIONS}

_CHANNELS = {"depolarizing": qml.DepolarizingChannel, "readout": qml.BitFlip}


def to_operation(
    step: Gate | Channel, value_of: Mapping[str, Any], wires: Sequence[Hashable]
) -> qml.operation.Operator:
    """``value_of`` holds an array or tensor for each parameter, and ``wires`` each qubit's wire."""
    targets = [wires[qubit] for qubit in step.qubits]
    if isinstance(step, Channel):
        return _CHANNELS[step.name](step.rate, targets)
    if step.angle is not None:
        angle = fold(step.angle, value_of.__getitem__, FUNCTIONS_OF_TENSORS)
        if step.name in OPERATIONS:
            return OPERATIONS[step.name](angle, wires=targets)
        return qml.PauliRot(angle, step.name[1:].upper(), wires=targets)
    if step.name in OPERATIONS:
        return OPERATIONS[step.name](wires=targets)
    return qml.adjoint(OPERATIONS[step.inverse().name](wires=targets))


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
