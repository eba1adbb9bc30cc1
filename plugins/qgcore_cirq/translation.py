"""From the IR to Cirq."""

from collections.abc import Callable, Iterator
from math import pi
from typing import Any

import cirq
import numpy as np
import sympy

from qgcore.backends import Noise
from qgcore.errors import InputError
from qgcore.ir import Circuit, Counts, Gate, Parameter, Probabilities

KEY = "c"
"""The key that `to_cirq` measures into."""

FIXED_GATES: dict[str, cirq.Gate] = {
    "x": cirq.X,
    "y": cirq.Y,
    "z": cirq.Z,
    "h": cirq.H,
    "s": cirq.S,
    "sdg": cirq.S**-1,
    "t": cirq.T,
    "tdg": cirq.T**-1,
    "sx": cirq.X**0.5,
    "sxdg": cirq.X**-0.5,
    "swap": cirq.SWAP,
    "cx": cirq.CNOT,
    "cy": cirq.Y.controlled(),
    "cz": cirq.CZ,
    "ccx": cirq.TOFFOLI,
    "cswap": cirq.FREDKIN,
}

# Cirq's powers count half turns, and need a shift of −1/2 to have the phase of exp(−iθP/2).
ROTATIONS: dict[str, Callable[[Any], cirq.Gate]] = {
    "rx": cirq.rx,
    "ry": cirq.ry,
    "rz": cirq.rz,
    "p": lambda angle: cirq.ZPowGate(exponent=angle / pi),
    "rxx": lambda angle: cirq.XXPowGate(exponent=angle / pi, global_shift=-0.5),
    "ryy": lambda angle: cirq.YYPowGate(exponent=angle / pi, global_shift=-0.5),
    "rzz": lambda angle: cirq.ZZPowGate(exponent=angle / pi, global_shift=-0.5),
    "cp": lambda angle: cirq.CZPowGate(exponent=angle / pi),
    "crx": lambda angle: cirq.ControlledGate(cirq.rx(angle)),
    "cry": lambda angle: cirq.ControlledGate(cirq.ry(angle)),
    "crz": lambda angle: cirq.ControlledGate(cirq.rz(angle)),
}


def to_cirq(circuit: Circuit, noise: Noise | None = None) -> cirq.Circuit:
    """The circuit on Cirq's line qubits, with parameters as SymPy symbols of the same names.

    Probabilities and counts are measured under the key ``c`` in a last moment; other measurements
    are left off. Idle qubits get an identity, without which Cirq would forget them.
    """
    qubits = cirq.LineQubit.range(circuit.n_qubits)
    operations = []
    for preparation in circuit.preparations:
        if isinstance(preparation.state, str):
            raise InputError(
                f"A Cirq circuit has no run-time states, such as {preparation.state!r}. "
                "Give that Prepare its amplitudes."
            )
        channel = cirq.StatePreparationChannel(np.array(preparation.state))
        operations.append(channel.on(*(qubits[qubit] for qubit in preparation.qubits)))
    operations += gate_operations(circuit, noise or Noise(), _symbolic)
    busy = {qubit for operation in operations for qubit in operation.qubits}
    translated = cirq.Circuit(cirq.I.on_each(q for q in qubits if q not in busy), operations)
    if isinstance(circuit.measurement, Probabilities | Counts):
        read = [qubits[qubit] for qubit in circuit.measurement.qubits]
        translated.append(cirq.Moment(cirq.measure(read, key=KEY)))
    return translated


def gate_operations(
    circuit: Circuit, noise: Noise, rotation: Callable[[Gate, list[cirq.Qid]], cirq.Operation]
) -> Iterator[cirq.Operation]:
    """The gates with their errors, then the readout errors. ``rotation`` makes each rotation."""
    translated = {}
    for gate in circuit.gate_counts:
        qubits = [cirq.LineQubit(qubit) for qubit in gate.qubits]
        is_fixed = gate.angle is None
        translated[gate] = [FIXED_GATES[gate.name](*qubits) if is_fixed else rotation(gate, qubits)]
        if noise.depolarizing:
            translated[gate] += cirq.depolarize(noise.depolarizing).on_each(qubits)
    for gate in circuit.gates():
        yield from translated[gate]
    if noise.readout and isinstance(circuit.measurement, Probabilities | Counts):
        read = map(cirq.LineQubit, circuit.measurement.qubits)
        yield from cirq.bit_flip(noise.readout).on_each(read)


def _symbolic(gate: Gate, qubits: list[cirq.Qid]) -> cirq.Operation:
    angle: Any = gate.angle
    if isinstance(angle, Parameter):
        symbol = sympy.Symbol(angle.name)
        angle = (symbol if angle.scale == 1 else angle.scale * symbol) + angle.offset
    return ROTATIONS[gate.name](angle).on(*qubits)
