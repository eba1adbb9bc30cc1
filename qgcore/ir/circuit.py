"""Circuits: immutable, hashable data."""

import html
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, cast

from qgcore.errors import InputError, check_count
from qgcore.ir.angles import Angle, Expression, Parameter, parameter_names
from qgcore.ir.drawing import draw, overview
from qgcore.ir.gates import DELAY, Gate
from qgcore.ir.measurements import Counts, Expectation, Fidelity, Measurement, Probabilities
from qgcore.ir.operations import MAX_GATES, Operation, Prepare, Repeat, unroll

Names = Iterable[str | Parameter] | str | Parameter


@dataclass(frozen=True, init=False)
class Circuit:
    """Operations on ``n_qubits`` qubits that start in |0…0⟩, and what to measure after them.

    ``inputs`` take one value for each row, and ``weights`` one value for all rows. Their order
    here is the order of the columns of values.

    >>> x, w = Parameter("x"), Parameter("w")
    >>> gates = [Gate("ry", 0, x), Gate("rx", 1, 2 * w), Gate("cx", (0, 1))]
    >>> print(Circuit(2, gates, Expectation("IZ"), inputs=[x], weights=[w]))
    0: ─RY(x)────●─
    1: ─RX(2*w)──X─
    ⟨IZ⟩
    """

    n_qubits: int
    operations: tuple[Operation, ...]
    measurement: Measurement | None
    inputs: tuple[str, ...]
    weights: tuple[str, ...]

    def __init__(
        self,
        n_qubits: int,
        operations: Iterable[Operation] = (),
        measurement: Measurement | None = None,
        *,
        inputs: Names = (),
        weights: Names = (),
    ) -> None:
        check_count("The number of qubits", n_qubits)
        object.__setattr__(self, "n_qubits", int(n_qubits))
        object.__setattr__(self, "operations", tuple(operations))
        object.__setattr__(self, "measurement", measurement)
        object.__setattr__(self, "inputs", _names(inputs))
        object.__setattr__(self, "weights", _names(weights))
        self._check_operations()
        self._check_parameters()
        self._check_measurement()

    def replace(self, **changes: Any) -> "Circuit":
        """A copy with some fields changed: ``circuit.replace(measurement=State())``."""
        return Circuit(**(self.__getstate__() | changes))

    @cached_property
    def columns(self) -> dict[str, int]:
        """Each parameter's place, counting through the inputs and then the weights."""
        return {name: column for column, name in enumerate(self.inputs + self.weights)}

    @cached_property
    def gate_counts(self) -> Counter[Gate]:
        """How often each gate runs, counting every repetition."""
        return _count_gates(self.operations)

    @cached_property
    def n_gates(self) -> int:
        return self.gate_counts.total()

    @cached_property
    def preparations(self) -> tuple[Prepare, ...]:
        return tuple(step for step in self.operations if isinstance(step, Prepare))

    @cached_property
    def embeddings(self) -> tuple[Prepare, ...]:
        """The preparations whose amplitudes hold parameters."""
        return tuple(step for step in self.preparations if step.is_embedding)

    @property
    def angles(self) -> list[Angle]:
        """Those of the distinct gates, and then the amplitudes of the embeddings."""
        of_gates = [gate.angle for gate in self.gate_counts if gate.angle is not None]
        return of_gates + [cast(Angle, value) for step in self.embeddings for value in step.state]

    @cached_property
    def has_expressions(self) -> bool:
        """Whether `qgcore.execution` has an angle or an embedding to compute for the backend."""
        return bool(self.embeddings) or any(isinstance(a, Expression) for a in self.angles)

    @cached_property
    def has_delays(self) -> bool:
        return any(gate.name == DELAY for gate in self.gate_counts)

    @cached_property
    def state_widths(self) -> dict[str, int]:
        """The states that a run must supply, each with its number of qubits."""
        needs = [(p.state, len(p.qubits)) for p in self.preparations if isinstance(p.state, str)]
        if isinstance(self.measurement, Fidelity):
            needs.append((self.measurement.target, self.n_qubits))
        if len(set(needs)) > len(dict(needs)):
            raise InputError(f"One state name stands for two widths in {needs}. Rename one.")
        return dict(needs)

    def gates(self) -> Iterator[Gate]:
        """Every gate in order, with repeated blocks unrolled and preparations left out."""
        return unroll(self.operations)

    def __str__(self) -> str:
        return draw(self)

    def _repr_pretty_(self, printer: Any, _: bool) -> None:
        printer.text(overview(self, most_columns=99))

    def _repr_html_(self) -> str:
        # A drawing must scroll: folded, its wires would no longer line up.
        style = "white-space: pre; overflow-x: auto; line-height: 1.2"
        return f'<pre style="{style}">{html.escape(overview(self, most_columns=1_000))}</pre>'

    def __hash__(self) -> int:
        return self._hash

    def __getstate__(self) -> dict[str, Any]:
        # Caches stay behind: a string's hash differs in another process.
        return {field: getattr(self, field) for field in self.__dataclass_fields__}

    @cached_property
    def _hash(self) -> int:
        # Circuits key every compilation cache, so they are hashed on each run.
        return hash(tuple(self.__getstate__().values()))

    def _check_operations(self) -> None:
        touched: set[int] = set()
        for operation in self.operations:
            if not isinstance(operation, Operation):
                raise InputError(f"A circuit holds Gate, Prepare and Repeat, not {operation!r}.")
            if isinstance(operation, Prepare) and touched.intersection(operation.qubits):
                raise InputError(
                    f"Qubits {operation.qubits} are prepared after being used. Prepare them first."
                )
            touched.update(operation.qubits)
        self._check_qubits(touched)
        if self.n_gates > MAX_GATES:
            raise InputError(
                f"The circuit runs {self.n_gates:,} gates, past the limit of {MAX_GATES:,}. "
                "Use fewer layers or steps."
            )

    def _check_parameters(self) -> None:
        declared = Counter(self.inputs + self.weights)
        if repeated := [name for name, count in declared.items() if count > 1]:
            raise InputError(f"Parameter {repeated[0]!r} is declared twice. List it once.")
        for angle in self.angles:
            if unknown := [name for name in parameter_names(angle) if name not in declared]:
                raise InputError(
                    f"Parameter {unknown[0]!r} is not declared. "
                    "List it in the circuit's inputs or weights."
                )

    def _check_measurement(self) -> None:
        match self.measurement:
            case Expectation(observables=observables):
                for each in observables:
                    if isinstance(each, str) and len(each) != self.n_qubits:
                        raise InputError(
                            f"Pauli string {each!r} needs a letter for each of the "
                            f"{self.n_qubits} qubits. Fill the gaps with I."
                        )
                    if not isinstance(each, str) and each.n_qubits > self.n_qubits:
                        raise InputError(
                            f"An observable on {each.n_qubits} qubits does not fit a circuit of "
                            f"{self.n_qubits}. Give both the same n_qubits."
                        )
            case Probabilities(qubits) | Counts(qubits):
                self._check_qubits(qubits)
            case other if not isinstance(other, Measurement | None):
                raise InputError(
                    "A measurement is an Expectation, Probabilities, Counts, State or Fidelity, "
                    f"not {other!r}."
                )

    def _check_qubits(self, qubits: Iterable[int]) -> None:
        if (highest := max(qubits, default=0)) >= self.n_qubits:
            raise InputError(
                f"Qubit {highest} is outside a circuit of qubits 0 to {self.n_qubits - 1}."
            )


def _count_gates(operations: Iterable[Operation]) -> Counter[Gate]:
    counts: Counter[Gate] = Counter()
    for operation in operations:
        if isinstance(operation, Gate):
            counts[operation] += 1
        elif isinstance(operation, Repeat):
            for gate, count in _count_gates(operation.body).items():
                counts[gate] += count * operation.times
    return counts


def _names(parameters: Names) -> tuple[str, ...]:
    several = [parameters] if isinstance(parameters, str | Parameter) else parameters
    names = tuple(each.name if isinstance(each, Parameter) else each for each in several)
    if others := [name for name in names if not isinstance(name, str)]:
        raise InputError(
            f"A circuit lists its parameters, or their names, not {others[0]!r}. Give the values "
            "when you run it."
        )
    return names
