"""What a circuit holds besides gates: state preparations and repeated blocks."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from qgcore.errors import InputError, check_count
from qgcore.ir.angles import Angle, Expression, Parameter, as_angle
from qgcore.ir.gates import Gate, as_qubits

MAX_GATES = 2_000_000
"""The most gates in a circuit, counting every repetition."""

NORM_TOLERANCE = 1e-5
"""How far from 1 a state's norm may be. States stored in single precision pass."""


@dataclass(frozen=True, slots=True, init=False)
class Prepare:
    """Puts qubits that nothing has touched yet into a state; the first is most significant.

    ``state`` is the amplitudes, or the name of a state given at run time, which may differ from
    row to row. Amplitudes that hold parameters are an amplitude embedding: they are real, are
    padded with zeros to 2**k, and are normalised in each row.
    """

    qubits: tuple[int, ...]
    state: str | tuple[Any, ...]

    def __init__(
        self, qubits: int | Iterable[int], state: str | Iterable[complex | Angle] = "initial"
    ) -> None:
        qubits = as_qubits(qubits)
        state = state if isinstance(state, str) else tuple(state)
        if _holds_parameters(state):
            if len(state) > 2 ** len(qubits):
                raise InputError(
                    f"{len(qubits)} qubit(s) hold {2 ** len(qubits)} amplitudes, not {len(state)}. "
                    "Use more qubits."
                )
            state = tuple(map(as_angle, state))
        elif not isinstance(state, str):
            amplitudes = np.array(state, dtype=complex)
            norm = np.linalg.norm(amplitudes)
            if amplitudes.shape != (2 ** len(qubits),) or not abs(norm - 1) < NORM_TOLERANCE:
                raise InputError(
                    f"A state of {len(qubits)} qubit(s) has {2 ** len(qubits)} amplitudes and "
                    f"norm 1, not shape {amplitudes.shape} and norm {norm:.6g}."
                )
            state = tuple((amplitudes / norm if abs(norm - 1) > 1e-14 else amplitudes).tolist())
        object.__setattr__(self, "qubits", qubits)
        object.__setattr__(self, "state", state)

    @property
    def is_embedding(self) -> bool:
        return _holds_parameters(self.state)

    def amplitudes(self) -> np.ndarray:
        """The state, for exporting it to a format that has no states given at run time."""
        if isinstance(self.state, str) or self.is_embedding:
            named = repr(self.state) if isinstance(self.state, str) else "an amplitude embedding"
            raise InputError(
                f"An exported circuit has no run-time states, such as {named}. "
                "Give that Prepare its amplitudes."
            )
        return np.array(self.state)


@dataclass(frozen=True, slots=True, init=False)
class Repeat:
    """A block that runs ``times`` times with the same parameters, held as one node."""

    body: "tuple[Gate | Repeat, ...]"
    times: int

    def __init__(self, body: "Iterable[Gate | Repeat]", times: int) -> None:
        body = tuple(body)
        check_count("A repeat count", times, least=0, most=MAX_GATES)
        if not all(isinstance(operation, Gate | Repeat) for operation in body):
            raise InputError("A repeated block holds only gates and other repeated blocks.")
        object.__setattr__(self, "body", body)
        object.__setattr__(self, "times", int(times))

    @property
    def qubits(self) -> tuple[int, ...]:
        return tuple(sorted({qubit for operation in self.body for qubit in operation.qubits}))


Operation = Gate | Prepare | Repeat
"""Any step of a circuit."""


def unroll(operations: Iterable[Operation]) -> Iterator[Gate]:
    """Every gate in order, with repeated blocks written out and preparations left out."""
    for operation in operations:
        if isinstance(operation, Gate):
            yield operation
        elif isinstance(operation, Repeat) and operation.times:
            body = tuple(unroll(operation.body))
            for _ in range(operation.times):
                yield from body


def inverse(steps: Sequence[Gate | Repeat]) -> list[Gate | Repeat]:
    return [
        step.inverse() if isinstance(step, Gate) else Repeat(inverse(step.body), step.times)
        for step in reversed(steps)
    ]


def conjugated(change: Sequence[Gate], *inner: Gate) -> list[Gate]:
    """The change, the inner gates, and then the change undone."""
    return [*change, *inner, *(gate.inverse() for gate in reversed(change))]


def _holds_parameters(state: Iterable[object]) -> bool:
    return any(isinstance(amplitude, Parameter | Expression) for amplitude in state)
