"""From the IR to Cirq."""

from collections.abc import Callable, Set
from dataclasses import dataclass
from functools import cache
from math import pi
from typing import Any

import cirq
import numpy as np

from qgcore.ir import DELAY, GATES, Circuit, Counts, Gate, Prepare, Probabilities, to_sympy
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


@dataclass(frozen=True)
class AmplitudeEmbedding(cirq.Gate):
    """Prepares its amplitudes, padded and normalised, once their symbols are resolved."""

    n_qubits: int
    amplitudes: tuple[Any, ...]

    def _num_qubits_(self) -> int:
        return self.n_qubits

    def _parameter_names_(self) -> Set[str]:
        return cirq.parameter_names(self.amplitudes)

    def _resolve_parameters_(self, resolver: cirq.ParamResolver, recursive: bool) -> cirq.Gate:
        values = tuple(resolver.value_of(amplitude, recursive) for amplitude in self.amplitudes)
        if cirq.parameter_names(values):
            return AmplitudeEmbedding(self.n_qubits, values)
        padding = (0, 2**self.n_qubits - len(values))
        return cirq.StatePreparationChannel(np.pad(np.array(values, dtype=complex), padding))


def to_cirq(circuit: Circuit, noise: Noise | None = None) -> cirq.Circuit:
    """The circuit on Cirq's line qubits, with parameters as SymPy symbols of the same names.

    Probabilities and counts are measured under the key ``c`` in a last moment; other measurements
    are left off. Idle qubits get an identity, without which Cirq would forget them.
    """
    qubits = cirq.LineQubit.range(circuit.n_qubits)

    @cache
    def translate(step: Gate | Channel) -> cirq.Operation:
        angle = None if isinstance(step, Channel) or step.angle is None else to_sympy(step.angle)
        return to_gate(step, angle).on(*(qubits[qubit] for qubit in step.qubits))

    operations = [
        _preparation(step).on(*(qubits[q] for q in step.qubits)) for step in circuit.preparations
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
    if step.name == DELAY:
        return cirq.WaitGate(cirq.Duration(nanos=1e9 * angle), len(step.qubits))
    if step.name not in GATES:
        pauli, turns = cirq.DensePauliString(step.name[1:].upper()), angle / (2 * pi)
        return cirq.PauliStringPhasorGate(pauli, exponent_neg=turns, exponent_pos=-turns)
    return FIXED_GATES[step.name] if angle is None else ROTATIONS[step.name](angle)


def _preparation(step: Prepare) -> cirq.Gate:
    if step.is_embedding:
        return AmplitudeEmbedding(len(step.qubits), tuple(map(to_sympy, step.state)))  # type: ignore[arg-type]
    return cirq.StatePreparationChannel(step.amplitudes())
