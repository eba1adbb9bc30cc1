"""From Cirq to the IR."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import count
from typing import Any

import cirq

from qgcore.errors import InputError
from qgcore.ir import Circuit, CircuitBuilder, Prepare, Unitary, split_parameters
from qgcore_cirq.gates import decomposition, to_unitary


def from_cirq(
    circuit: cirq.AbstractCircuit,
    inputs: Any = (),
    qubits: Sequence[cirq.Qid] | None = None,
    *,
    weights: Any = None,
) -> Circuit:
    """A Cirq circuit in the IR, up to a global phase.

    Other gates and subcircuits are decomposed, and angles must be linear in the symbols. Final
    measurements become `Probabilities`, in the order in which they appear.

    Args:
        inputs: The symbols, or their names, that take a value for each row.
        qubits: Which of Cirq's qubits are 0, 1 and so on. By default, the circuit's own, sorted.
        weights: The other symbols, in order. By default they are sorted by name, with ``w2``
            before ``w10``.
    """
    if not isinstance(circuit, cirq.AbstractCircuit):
        raise InputError(f"from_cirq takes a cirq.Circuit, not {type(circuit).__name__}.")
    names = sorted(_parameter_names(circuit), key=_counting_order)
    inputs, weights = split_parameters(names, inputs, weights)
    order = sorted(circuit.all_qubits()) if qubits is None else list(qubits)
    index_of = {qubit: index for index, qubit in enumerate(order)}
    if len(index_of) < len(order):
        raise InputError(f"A qubit is listed twice in {order}. List each once.")
    if strangers := [q for q in circuit.all_qubits() if q not in index_of or q.dimension != 2]:
        raise InputError(f"{strangers[0]} is not among the qubits {order}, or no qubit.")

    builder, bits = CircuitBuilder(), count(step=-1)
    for step in _steps(circuit.all_operations()):
        gate, targets = step.gate, [index_of[qubit] for qubit in step.qubits]
        if isinstance(gate, cirq.MeasurementGate) and not gate.confusion_map:
            for qubit, is_inverted in zip(targets, gate.full_invert_mask(), strict=True):
                if is_inverted:
                    builder.apply(Unitary.gate("x", qubit), "measure")
                builder.measure(qubit, next(bits))
        elif isinstance(gate, cirq.StatePreparationChannel):
            builder.prepare(Prepare(targets, gate.state), str(gate))
        else:
            builder.apply(to_unitary(step, index_of), type(gate or step).__name__)
    return builder.build(len(order), inputs, weights)


def _steps(operations: Iterable[cirq.Operation]) -> Iterator[cirq.Operation]:
    """The operations with subcircuits opened, since they may measure or prepare."""
    for step in operations:
        is_subcircuit = isinstance(step.untagged, cirq.CircuitOperation)
        parts = decomposition(step.untagged) if is_subcircuit else None
        yield from [step] if parts is None else _steps(parts)


def _parameter_names(circuit: cirq.AbstractCircuit) -> set[str]:
    # Some gates, such as PhasedFSimGate, do not list their symbols, but their parts do.
    def is_plain(step: cirq.Operation) -> bool:
        return not cirq.is_parameterized(step) or bool(cirq.parameter_names(step))

    steps = cirq.decompose(_steps(circuit.all_operations()), keep=is_plain, on_stuck_raise=None)
    return set(cirq.parameter_names(steps))


def _counting_order(name: str) -> list[str | int]:
    return [int(part) if part.isdecimal() else part for part in re.split(r"(\d+)", name)]
