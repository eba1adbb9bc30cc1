"""The IR's circuits and observables, for people who work in Cirq."""

from collections.abc import Iterator, Set
from dataclasses import dataclass
from math import pi
from typing import Any, cast, overload

import cirq
import numpy as np

from qgcore.ir import DELAY, GATES, Circuit, PauliSum, to_sympy
from qgcore_cirq import translation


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


@overload
def to_cirq(circuit: Circuit) -> cirq.Circuit: ...
@overload
def to_cirq(circuit: PauliSum) -> cirq.PauliSum: ...
def to_cirq(circuit: Circuit | PauliSum) -> Any:
    """A circuit or a `PauliSum` on Cirq's line qubits. Parameters become symbols of their names.

    Probabilities and counts are measured under the key ``c`` in a last moment. A Cirq circuit holds
    no other measurement. Idle qubits get an identity, without which Cirq would forget them.
    """
    line = cirq.LineQubit.range(circuit.n_qubits)
    if isinstance(circuit, PauliSum):
        return cirq.PauliSum.from_pauli_strings(
            [
                cirq.DensePauliString(letters, coefficient=size).on(*(line[q] for q in qubits))
                for letters, qubits, size in circuit
            ]
        )
    steps = [gate.on(*(line[qubit] for qubit in qubits)) for gate, qubits in _gates(circuit)]
    busy = {qubit for step in steps for qubit in step.qubits}
    identities, *ending = translation.to_cirq(Circuit(circuit.n_qubits, (), circuit.measurement))
    return cirq.Circuit(identities.without_operations_touching(busy).operations, steps, ending)


def _gates(circuit: Circuit) -> Iterator[tuple[cirq.Gate, tuple[int, ...]]]:
    for step in circuit.preparations:
        if step.is_embedding:
            amplitudes = tuple(map(to_sympy, step.state))  # type: ignore[arg-type]
            yield AmplitudeEmbedding(len(step.qubits), amplitudes), step.qubits
        else:
            yield cirq.StatePreparationChannel(step.amplitudes()), step.qubits
    for gate in circuit.gates():
        angle: Any = None if gate.angle is None else to_sympy(gate.angle)
        if gate.name == DELAY:
            duration = cirq.Duration(nanos=1e9 * cast(float, gate.angle))
            yield cirq.WaitGate(duration, len(gate.qubits)), gate.qubits
        elif gate.name in GATES:
            yield translation.to_gate(gate, angle), gate.qubits
        else:
            pauli, turns = cirq.DensePauliString(gate.name[1:].upper()), angle / (2 * pi)
            phasor = cirq.PauliStringPhasorGate(pauli, exponent_neg=turns, exponent_pos=-turns)
            yield phasor, gate.qubits
