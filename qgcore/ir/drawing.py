"""Circuits as text."""

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, cast

from qgcore.ir.angles import format_angle
from qgcore.ir.gates import DELAY
from qgcore.ir.measurements import Counts, Expectation, Fidelity, Measurement, Probabilities
from qgcore.ir.operations import Operation, Prepare, Repeat

if TYPE_CHECKING:
    from qgcore.ir.circuit import Circuit

Labels = dict[int, str]


def draw(circuit: "Circuit") -> str:
    """One line for each qubit, then the measurement. A repeated block is drawn once, in brackets.

    >>> from qgcore.ir import Circuit, Gate
    >>> print(draw(Circuit(3, [Gate("h", 0), Repeat([Gate("cx", (0, 2))], 5)])))
    0: ─H──[──●──]×5─
    1: ────[──┼──]×5─
    2: ────[──X──]×5─
    """
    columns: list[Labels] = []
    free_from = [0] * circuit.n_qubits
    for labels in _labels(circuit.operations):
        span = range(min(labels), max(labels) + 1)
        column = max(free_from[qubit] for qubit in span)
        if column == len(columns):
            columns.append({})
        for qubit in span:
            columns[column][qubit] = labels.get(qubit, "┼")
            free_from[qubit] = column + 1
    widths = [max(map(len, column.values())) for column in columns]
    lines = [
        f"{qubit:>{len(str(circuit.n_qubits - 1))}}: ─"
        + "──".join(c.get(qubit, "").ljust(w, "─") for c, w in zip(columns, widths, strict=True))
        + "─"
        for qubit in range(circuit.n_qubits)
    ]
    return "\n".join(lines + ([_describe(circuit.measurement)] if circuit.measurement else []))


def _labels(operations: Iterable[Operation]) -> Iterator[Labels]:
    for operation in operations:
        qubits = operation.qubits
        if isinstance(operation, Prepare):
            name = operation.state if isinstance(operation.state, str) else "ψ"
            yield {qubit: f"|{name}⟩{place}" for place, qubit in enumerate(qubits)}
        elif isinstance(operation, Repeat):
            if qubits:
                span = range(qubits[0], qubits[-1] + 1)
                yield dict.fromkeys(span, "[")
                yield from _labels(operation.body)
                yield dict.fromkeys(span, f"]×{operation.times}")
        elif operation.name == DELAY:
            yield dict.fromkeys(qubits, f"DELAY({1e6 * cast(float, operation.angle):.4g} µs)")
        else:
            base = operation.name.lstrip("c")
            controls = len(operation.name) - len(base)
            label = "×" if base == "swap" else base.replace("dg", "†").upper()
            if operation.angle is not None:
                label += f"({format_angle(operation.angle, '.3g')})"
            yield {qubit: "●" if place < controls else label for place, qubit in enumerate(qubits)}


def _describe(measurement: Measurement) -> str:
    match measurement:
        case Expectation(observables=observables):
            return " ".join(f"⟨{observable}⟩" for observable in observables)
        case Probabilities(qubits) | Counts(qubits):
            return f"{type(measurement).__name__.lower()} of {', '.join(map(str, qubits))}"
        case Fidelity(target):
            return f"fidelity with |{target}⟩"
    return "state"
