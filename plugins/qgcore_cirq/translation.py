"""From the IR to Cirq."""

from collections.abc import Callable
from functools import cache
from math import pi
from typing import Any

import cirq
import sympy

from qgcore.ir import Angle, Circuit, Counts, Gate, Parameter, Probabilities
from qgcore.simulation import Channel, Noise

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

_CHANNELS = {"depolarizing": cirq.depolarize, "readout": cirq.bit_flip}


def to_cirq(circuit: Circuit, noise: Noise | None = None) -> cirq.Circuit:
    """The circuit on Cirq's line qubits, with parameters as SymPy symbols of the same names.

    Probabilities and counts are measured under the key ``c`` in a last moment; other measurements
    are left off. Idle qubits get an identity, without which Cirq would forget them.
    """
    qubits = cirq.LineQubit.range(circuit.n_qubits)

    @cache
    def translate(step: Gate | Channel) -> cirq.Operation:
        angle = _symbolic(step.angle) if isinstance(step, Gate) else None
        return to_gate(step, angle).on(*(qubits[qubit] for qubit in step.qubits))

    operations = [
        cirq.StatePreparationChannel(step.amplitudes()).on(*(qubits[q] for q in step.qubits))
        for step in circuit.preparations
    ]
    operations += map(translate, (noise or Noise()).steps(circuit))
    busy = {qubit for operation in operations for qubit in operation.qubits}
    translated = cirq.Circuit(cirq.I.on_each(q for q in qubits if q not in busy), operations)
    if isinstance(circuit.measurement, Probabilities | Counts):
        read = [qubits[qubit] for qubit in circuit.measurement.qubits]
        translated.append(cirq.Moment(cirq.measure(read, key=KEY)))
    return translated


def to_gate(step: Gate | Channel, angle: Any = None) -> cirq.Gate:
    """Cirq's gate, on no qubits yet. A rotation turns by ``angle``: a number or an expression."""
    if isinstance(step, Channel):
        return _CHANNELS[step.name](step.rate)
    return FIXED_GATES[step.name] if angle is None else ROTATIONS[step.name](angle)


def _symbolic(angle: Angle | None) -> Any:
    if not isinstance(angle, Parameter):
        return angle
    symbol = sympy.Symbol(angle.name)
    return (symbol if angle.scale == 1 else angle.scale * symbol) + angle.offset
