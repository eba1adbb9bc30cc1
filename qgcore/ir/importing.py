"""What every reader of another toolkit's circuits shares: measurements, resets and parameters."""

import re
from collections.abc import Iterable, Sequence
from itertools import product
from numbers import Real
from typing import Any

from qgcore.errors import InputError, unknown_name
from qgcore.ir.angles import Angle
from qgcore.ir.circuit import Circuit, Operation, Prepare
from qgcore.ir.gates import DELAY, Gate
from qgcore.ir.measurements import Expectation, Measurement, Probabilities
from qgcore.ir.paulis import PauliSum
from qgcore.ir.synthesis import Unitary, check_size

_PER_SECOND = {"s": 1, "ms": 1e3, "us": 1e6, "ns": 1e9, "ps": 1e12}


class CircuitBuilder:
    """Collects a program's steps in order, and refuses any that is not gates, then a measurement.

    The global phase is dropped, unless `keep_phase` is called. ``dt`` is the length in seconds of
    a device's time step, for a program that counts its delays in those.
    """

    def __init__(self, dt: float | None = None) -> None:
        if dt is not None and not (isinstance(dt, Real) and 0 <= dt < 1e-3):
            raise InputError(
                f"dt is a device's time step in seconds, such as 4e-9, or else 0. It is not {dt!r}."
            )
        self._dt = dt
        self._operations: list[Operation] = []
        self._phases: list[Angle] = []
        self._touched: set[int] = set()
        self._measured: set[int] = set()
        self._qubit_in_bit: dict[int, int] = {}

    def is_fresh(self, qubits: Iterable[int]) -> bool:
        """Whether nothing has touched these qubits, so that they are still in |0⟩."""
        return self._touched.isdisjoint(qubits)

    def apply(self, unitary: Unitary, name: str) -> None:
        """``name`` is what the program calls this step, for messages."""
        self._touch(unitary.qubits, name)
        self._operations += unitary.gates
        self._phases += unitary.phases
        check_size(len(self._operations))

    def wait(self, qubits: Iterable[int], length: Angle | None, unit: str = "s") -> None:
        """A delay, which joins an equal one just before it on other qubits.

        It means nothing to a qubit that is still in |0⟩, or has been measured. The unit is ``s``,
        ``ms``, ``us``, ``ns``, ``ps`` or ``dt``. A length of None is left to a scheduler.
        """
        waiting = tuple(q for q in qubits if q in self._touched and q not in self._measured)
        if not waiting or length == 0 or (seconds := self._seconds(length, unit)) == 0:
            return
        match self._operations[-1]:
            case Gate(name, others, angle) if (name, angle) == (DELAY, seconds) and not (
                set(others) & set(waiting)
            ):
                self._operations[-1] = Gate(DELAY, others + waiting, seconds)
            case _:
                self.apply(Unitary.gate(DELAY, waiting, seconds), DELAY)

    def reset(self, qubits: Sequence[int], name: str = "reset") -> None:
        if not self.is_fresh(qubits):
            raise InputError(
                f"The circuit resets part-way, at {name!r} on qubits {list(qubits)}. qgcore runs "
                "gates and then one measurement: move it to the start, or use a further qubit."
            )

    def prepare(self, preparation: Prepare, name: str) -> None:
        self.reset(preparation.qubits, name)
        self._touch(preparation.qubits, name)
        self._operations.append(preparation)

    def measure(self, qubit: int, bit: int) -> None:
        """Outcomes read from the highest bit to the lowest, as Qiskit and OpenQASM print them."""
        if bit in self._qubit_in_bit:
            raise InputError(
                f"The circuit measures part-way: qubit {qubit} overwrites the bit that holds qubit "
                f"{self._qubit_in_bit[bit]}. Give each measurement a bit of its own."
            )
        self._touch([qubit], "measure")
        self._measured.add(qubit)
        self._qubit_in_bit[bit] = qubit

    def keep_phase(self) -> None:
        """Add gates that make up the global phase so far."""
        for phase in Unitary.join([Unitary(phases=tuple(self._phases))]).phases:
            self._operations += [Gate("p", 0, 2 * phase), Gate("rz", 0, -2 * phase)]
        self._phases.clear()

    def unitary(self) -> Unitary:
        """The steps so far, which must all be gates."""
        return Unitary(tuple(self._operations), tuple(self._phases))  # type: ignore[arg-type]

    def build(
        self,
        n_qubits: int,
        inputs: Sequence[str],
        weights: Sequence[str],
        measurement: Measurement | None = None,
    ) -> Circuit:
        """``measurement`` is for a program that has measured nothing itself."""
        if self._qubit_in_bit:
            if measurement is not None:
                raise InputError(
                    "The circuit ends in measurements of its own, and observables were given too. "
                    "Remove one or the other."
                )
            bits = sorted(self._qubit_in_bit, reverse=True)
            measurement = Probabilities(self._qubit_in_bit[bit] for bit in bits)
        return Circuit(n_qubits, self._operations, measurement, inputs=inputs, weights=weights)

    def _seconds(self, length: Angle | None, unit: str) -> Angle:
        if length is None:
            raise InputError(
                "A delay has no fixed length: it depends on a stretch or on a schedule. Give it a "
                "time such as 20us, or remove it."
            )
        if unit != "dt":
            return length / _PER_SECOND[unit]
        if self._dt is None:
            raise InputError(
                "A delay is counted in dt, a device's time step, whose length is not known. Give "
                "it a time such as 20us, or convert with dt=backend.dt, or with dt=0 to leave "
                "such delays out."
            )
        return length * self._dt if self._dt else 0.0

    def _touch(self, qubits: Sequence[int], name: str) -> None:
        if not self._measured.isdisjoint(qubits):
            raise InputError(
                f"The circuit measures part-way: {name!r} on qubits {list(qubits)} follows a "
                "measurement. qgcore runs gates and then one measurement: move it to the end, or "
                "remove it."
            )
        self._touched.update(qubits)


def check_no_options(**options: object) -> None:
    """Refuse a converter's options for circuits where it was given an observable."""
    for name, value in options.items():
        if value is not None and not (isinstance(value, tuple) and not value):
            raise InputError(f"{name} applies to a circuit, not to an observable. Leave it out.")


def expectation_of(observables: Iterable[PauliSum]) -> Expectation:
    """The `Expectation` of these observables. A lone term of coefficient 1 becomes a string."""
    return Expectation(
        each.terms[0].string.dense(each.n_qubits)
        if [term.coefficient for term in each] == [1]
        else each
        for each in observables
    )


def element_names(name: str, shape: Sequence[int]) -> list[str]:
    """The names of the parameters that make up an array of this shape, row by row.

    >>> element_names("w", (2, 1)), element_names("w", ())
    (['w[0,0]', 'w[1,0]'], ['w'])
    """
    indices = product(*(map(str, range(size)) for size in shape))
    return [f"{name}[{','.join(index)}]" if index else name for index in indices]


def is_input_name(name: str) -> bool:
    """Whether a parameter is an input by its name, for where nobody can be asked.

    >>> [is_input_name(name) for name in ("x", "x[0]", "_x_0_", "inputs", "in0_mass", "xi")]
    [True, True, True, True, True, False]
    """
    return bool(re.fullmatch(r"_?(x|inputs?)(_?\d+_?|\[.*\])?|in\d+_.*", name))


def split_parameters(
    names: Sequence[str], inputs: Any = (), weights: Any = None
) -> tuple[list[str], list[str]]:
    """A program's parameters as inputs and weights, from a user's choice of either or both.

    A choice is a name, an object with a name, or several. ``"x"`` also stands for all of ``x[0]``,
    ``x[1]`` and so on. By default the weights are all that are left, in their order in ``names``.

    >>> split_parameters(["a", "x[0]", "x[1]", "z"], inputs="x")
    (['x[0]', 'x[1]'], ['a', 'z'])
    """
    members: dict[str, list[str]] = {}
    for name in names:
        members.setdefault(name.partition("[")[0], []).append(name)
    members |= {name: [name] for name in names}

    def expand(choice: Any) -> list[str]:
        if isinstance(choice, set | frozenset):
            raise InputError("A set of parameters has no order. Give them as a list.")
        if isinstance(choice, Iterable) and not isinstance(choice, str):
            return [name for item in choice for name in expand(item)]
        name = getattr(choice, "name", choice)
        if name not in members:
            raise unknown_name("parameter", name, {name.partition("[")[0] for name in members})
        return members[name]

    chosen = expand(inputs)
    rest = dict.fromkeys(names)
    for name in chosen:
        rest.pop(name, None)
    trained = list(rest) if weights is None else expand(weights)
    if left_out := rest.keys() - trained:
        raise InputError(f"Parameter {min(left_out)!r} is in neither inputs nor weights. Add it.")
    return chosen, trained
