"""The IR's circuits and observables, for people who work in Cirq."""

from typing import Any, overload

import cirq

from qgcore.ir import Circuit, PauliSum
from qgcore_cirq import translation


@overload
def to_cirq(circuit: Circuit) -> cirq.Circuit: ...
@overload
def to_cirq(circuit: PauliSum) -> cirq.PauliSum: ...
def to_cirq(circuit: Circuit | PauliSum) -> Any:
    """A circuit or a `PauliSum` on Cirq's line qubits. Parameters become symbols of their names.

    Probabilities and counts are measured under the key ``c`` in a last moment. A Cirq circuit holds
    no other measurement. Idle qubits get an identity, without which Cirq would forget them.
    """
    if not isinstance(circuit, PauliSum):
        return translation.to_cirq(circuit)
    return cirq.PauliSum.from_pauli_strings(
        [
            cirq.DensePauliString(letters, coefficient=size).on(*map(cirq.LineQubit, qubits))
            for letters, qubits, size in circuit
        ]
    )
