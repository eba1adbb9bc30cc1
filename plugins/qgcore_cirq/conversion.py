"""From Cirq to the IR."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from itertools import count
from typing import Any, TypeAlias

import cirq

from qgcore.errors import InputError
from qgcore.ir import (
    CircuitBuilder,
    PauliSum,
    Prepare,
    Unitary,
    check_no_options,
    expectation_of,
    from_sympy,
    split_parameters,
)
from qgcore_cirq.gates import decomposition, to_unitary
from qgcore_cirq.translation import AmplitudeEmbedding

Observable: TypeAlias = cirq.PauliSum | cirq.PauliString
Qubits = Sequence[cirq.Qid]


def from_cirq(
    circuit: cirq.AbstractCircuit | Observable,
    inputs: Any = (),
    qubits: Qubits | None = None,
    *,
    weights: Any = None,
    observables: Any = None,
) -> Any:
    """A circuit as a `Circuit`, up to a global phase, or a sum of Pauli strings as a `PauliSum`.

    Other gates and subcircuits are decomposed. Final measurements become `Probabilities`, in the
    order in which they appear.

    Args:
        inputs: The symbols, or their names, that take a value for each row.
        qubits: Which of Cirq's qubits are 0, 1 and so on. By default they are the circuit's own,
            sorted. In a sum, which may skip some, line qubits stand for their numbers.
        weights: The other symbols, in order. By default they are sorted by name, with ``w2``
            before ``w10``.
        observables: What to measure: a `cirq.PauliSum` or `cirq.PauliString`, or a list of them.
    """
    if isinstance(circuit, Observable):
        check_no_options(inputs=inputs, weights=weights, observables=observables)
        return _pauli_sum(circuit, _indices(circuit.qubits, qubits or _line(circuit.qubits)))
    if not isinstance(circuit, cirq.AbstractCircuit):
        raise InputError(
            f"from_cirq takes a cirq.Circuit or a cirq.PauliSum, not {type(circuit).__name__}."
        )
    names = sorted(_parameter_names(circuit), key=_counting_order)
    inputs, weights = split_parameters(names, inputs, weights)
    several = [observables] if isinstance(observables, Observable) else list(observables or ())
    if strangers := [each for each in several if not isinstance(each, Observable)]:
        raise InputError(f"{strangers[0]!r} is no observable. Give a cirq.PauliSum.")
    index_of = _indices(circuit.all_qubits().union(*(each.qubits for each in several)), qubits)
    sums = [_pauli_sum(each, index_of) for each in several]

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
        elif isinstance(gate, cirq.WaitGate):
            builder.wait(targets, from_sympy(gate.duration.total_picos()), "ps")
        elif isinstance(gate, cirq.ResetChannel):
            builder.reset(targets)
        elif isinstance(gate, AmplitudeEmbedding):
            builder.prepare(
                Prepare(targets, map(from_sympy, gate.amplitudes)), "AmplitudeEmbedding"
            )
        else:
            builder.apply(to_unitary(step, index_of), type(gate or step).__name__)
    return builder.build(len(index_of), inputs, weights, expectation_of(sums) if sums else None)


def _indices(used: Collection[cirq.Qid], qubits: Qubits | None) -> dict[cirq.Qid, int]:
    order = sorted(used) if qubits is None else list(qubits)
    index_of = {qubit: index for index, qubit in enumerate(order)}
    if len(index_of) < len(order):
        raise InputError(f"A qubit is listed twice in {order}. List each once.")
    if strangers := [qubit for qubit in used if qubit not in index_of or qubit.dimension != 2]:
        raise InputError(f"{strangers[0]} is not among the qubits {order}, or no qubit.")
    return index_of


def _line(used: Collection[cirq.Qid]) -> Qubits | None:
    if all(isinstance(qubit, cirq.LineQubit) and qubit.x >= 0 for qubit in used):
        return cirq.LineQubit.range(max((qubit.x for qubit in used), default=0) + 1)
    return None


def _pauli_sum(observable: Observable, index_of: Mapping[cirq.Qid, int]) -> PauliSum:
    terms = [
        ("".join(map(str, string.values())), [index_of[q] for q in string], string.coefficient)
        for string in cirq.PauliSum.wrap(observable)
    ]
    return PauliSum(terms, len(index_of))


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
