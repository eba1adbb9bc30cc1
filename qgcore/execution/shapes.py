"""Makes light cones of one shape the rows of one circuit."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from qgcore.execution.formulas import Formulas
from qgcore.execution.tracing import Cone, Tracer
from qgcore.ir import (
    Angle,
    Circuit,
    Counts,
    Expectation,
    Gate,
    Measurement,
    Parameter,
    PauliString,
    Prepare,
    Probabilities,
)

Angles = tuple[Angle | None, ...]


@dataclass(eq=False)
class Patch:
    """A cone, and what is measured in it: strings, or for a readout one string of its qubits."""

    qubits: frozenset[int]
    steps: set[int] = field(default_factory=set)
    strings: dict[PauliString, int] = field(default_factory=dict)
    start: int = 0
    """Its first factor."""

    def take(self, cone: Cone, string: PauliString) -> "tuple[Patch, int]":
        # The further gates of another cone commute with this string, so they do no harm.
        self.steps.update(cone.steps)
        return self, self.strings.setdefault(string, len(self.strings))


class Shape(NamedTuple):
    """One circuit that stands for several cones."""

    circuit: Circuit
    n_cones: int
    weights: list[int]
    """The places of its weights among the whole circuit's."""
    has_weights_as_inputs: bool


class _Outline(NamedTuple):
    """What cones of one shape have in common: all but their angles, on qubits from 0."""

    n_qubits: int
    preparations: tuple[Prepare, ...]
    gates: tuple[tuple[str, tuple[int, ...]], ...]
    strings: tuple[PauliString, ...]


def group_by_shape(
    patches: Iterable[Patch], tracer: Tracer, whole: Circuit, is_sampled: bool
) -> tuple[list[Shape], Formulas]:
    """The shapes, and their inputs cone after cone. Each patch learns where its answer starts."""
    groups: dict[_Outline, dict[tuple[Angles, Patch | None], list[Patch]]] = defaultdict(dict)
    for patch in patches:
        outline, angles = _outline(patch, tracer)
        # Equal cones run once, unless they would then share their samples.
        groups[outline].setdefault((angles, patch if is_sampled else None), []).append(patch)
    weights = {name: place for place, name in enumerate(whole.weights)}
    shapes, inputs, start = [], [], 0
    for outline, cones in groups.items():
        measurement, width = _measurement(outline, whole)
        for equal in cones.values():
            for patch in equal:
                patch.start = start
            start += width
        shape, columns = _shape(outline, [angles for angles, _ in cones], measurement, weights)
        shapes.append(shape)
        inputs += [angle for of_cone in zip(*columns, strict=True) for angle in of_cone]
    return shapes, Formulas(inputs, whole)


def _outline(patch: Patch, tracer: Tracer) -> tuple[_Outline, Angles]:
    steps = [tracer.steps[place] for place in sorted(patch.steps)]
    order = dict.fromkeys([*(q for step in steps for q in step.qubits), *sorted(patch.qubits)])
    number = {qubit: place for place, qubit in enumerate(order)}

    def local(qubits: Iterable[int]) -> tuple[int, ...]:
        return tuple(number[qubit] for qubit in qubits)

    gates = [step for step in steps if isinstance(step, Gate)]
    outline = _Outline(
        len(number),
        tuple(Prepare(local(s.qubits), s.state) for s in steps if isinstance(s, Prepare)),
        tuple((gate.name, local(gate.qubits)) for gate in gates),
        tuple(PauliString(letters, local(qubits)) for letters, qubits in patch.strings),
    )
    return outline, tuple(gate.angle for gate in gates)


def _measurement(outline: _Outline, whole: Circuit) -> tuple[Measurement, int]:
    """A shape's measurement, and how many factors or bits it gives."""
    if isinstance(whole.measurement, Expectation):
        paulis = [string.dense(outline.n_qubits) for string in outline.strings]
        return Expectation(paulis), len(paulis)
    read = outline.strings[0].qubits
    if isinstance(whole.measurement, Counts):
        return Counts(read), len(read)
    return Probabilities(read), 2 ** len(read)


def _shape(
    outline: _Outline, cones: list[Angles], measurement: Measurement, weights: dict[str, int]
) -> tuple[Shape, list[Angles]]:
    """The shape, and each of its inputs in each cone.

    An angle becomes an input, unless it is the same number or weight in every cone.
    """
    columns: dict[Angles, Parameter] = {}
    gates, kept = [], {}
    for (name, qubits), angles in zip(outline.gates, zip(*cones, strict=True), strict=True):
        angle = angles[0]
        is_input = isinstance(angle, Parameter) and angle.name not in weights
        if is_input or any(other != angle for other in angles):
            angle = columns.setdefault(angles, Parameter(f"_cone{len(columns)}"))
        elif isinstance(angle, Parameter):
            kept[angle.name] = weights[angle.name]
        gates.append(Gate(name, qubits, angle))
    operations: list[Gate | Prepare] = [*outline.preparations, *gates]
    circuit = Circuit(
        outline.n_qubits, operations, measurement, inputs=columns.values(), weights=kept
    )
    has_weights = any(getattr(angle, "name", None) in weights for own in columns for angle in own)
    return Shape(circuit, len(cones), list(kept.values()), has_weights), list(columns)
