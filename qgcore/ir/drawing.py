"""Circuits as text."""

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, cast

from qgcore.ir.angles import format_angle
from qgcore.ir.gates import DELAY
from qgcore.ir.measurements import Counts, Expectation, Fidelity, Measurement, Probabilities
from qgcore.ir.operations import Operation, Prepare, Repeat
from qgcore.summaries import counted

if TYPE_CHECKING:
    from qgcore.ir.circuit import Circuit

Labels = dict[int, str]

MOST_DRAWN_OPERATIONS = 5_000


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


def draw_corner(circuit: "Circuit", most_qubits: int, most_columns: int) -> str:
    """`draw` without the measurement, cut short at the bottom and on the right."""
    operations = circuit.operations[:MOST_DRAWN_OPERATIONS]
    lines = draw(circuit.replace(operations=operations, measurement=None)).splitlines()
    is_cut = len(lines[0]) > most_columns or len(operations) < len(circuit.operations)
    shown = [line[:most_columns] + "…" * is_cut for line in lines[:most_qubits]]
    hidden = len(lines) - len(shown)
    return "\n".join(shown + [f"… and {counted(hidden, 'more qubit')}"] * bool(hidden))


def describe_size(circuit: "Circuit") -> str:
    sizes = circuit.n_qubits, len(circuit.inputs), len(circuit.weights), circuit.n_gates
    return ", ".join(map(counted, sizes, ("qubit", "input", "weight", "gate")))


def overview(circuit: "Circuit", most_columns: int) -> str:
    """What a notebook shows: the circuit's size, its first gates and its measurement."""
    lines = [describe_size(circuit), draw_corner(circuit, 32, most_columns)]
    if circuit.measurement:
        text = _describe(circuit.measurement)
        lines.append(text[:most_columns] + "…" * (len(text) > most_columns))
    return "\n".join(lines)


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
