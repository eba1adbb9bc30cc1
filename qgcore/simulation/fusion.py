"""Fewer, larger steps for simulators in which each step is a pass over all the rows' states."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache

import numpy as np

from qgcore.backends.request import Request
from qgcore.ir import GATES, Circuit, Gate, Parameter, gate_matrix

MAX_QUBITS = 10
"""A wider diagonal would take longer to work out than its gates take to apply."""
KEPT_STEPS = 256
"""A good size for a cache of translated steps. Repeated blocks need one, but each entry can hold
arrays as long as the rows."""

_DIAGONAL_ROTATIONS = frozenset(
    name
    for name, kind in GATES.items()
    if kind.takes_angle and not any(factor.pauli.strip("IZ") for factor in kind.factors)
)


@dataclass(frozen=True, eq=False)
class Diagonal:
    """Consecutive diagonal rotations, as one gate that multiplies each amplitude by a phase.

    `phases` gives those phases over `qubits`, for each row of a request.
    """

    gates: tuple[Gate, ...]

    @cached_property
    def qubits(self) -> tuple[int, ...]:
        return tuple(sorted({qubit for gate in self.gates for qubit in gate.qubits}))

    @cached_property
    def rates(self) -> np.ndarray:
        """(2**k, gates): how far a radian of each gate turns each value of `qubits`."""
        bits = dict(zip(self.qubits, np.indices([2] * len(self.qubits)), strict=True))
        columns = []
        for gate in self.gates:
            own = spectrum(gate.name)[0].reshape([2] * len(gate.qubits))
            columns.append(own[tuple(bits[qubit] for qubit in gate.qubits)].ravel())
        return np.column_stack(columns)

    def phases(self, request: Request) -> np.ndarray:
        """The diagonal for each row, (2**k, rows)."""
        angles = [np.broadcast_to(request.angle(g.angle or 0.0), request.rows) for g in self.gates]
        return np.exp(1j * (self.rates @ np.array(angles)))

    def phases_by_qubit(self, request: Request) -> np.ndarray:
        """The same, as the factor for states that have an axis for each qubit and then the rows."""
        shape = [1 + (qubit in self.qubits) for qubit in range(request.circuit.n_qubits)]
        return self.phases(request).reshape(*shape, request.rows)

    def inverse(self) -> "Diagonal":
        return Diagonal(tuple(gate.inverse() for gate in self.gates))


Step = Gate | Diagonal
"""What a simulator applies in one pass: a `Gate`, or a `Diagonal` that stands for several."""


@lru_cache(maxsize=32)
def fuse_diagonals(circuit: Circuit) -> tuple[Step, ...]:
    """The circuit's gates, with a `Diagonal` for each run of diagonal rotations that recur.

    >>> from qgcore.ir import Repeat
    >>> block = Repeat([Gate("rz", 0, 0.1), Gate("rzz", (0, 1), 0.2), Gate("h", 0)], 2)
    >>> [type(step).__name__ for step in fuse_diagonals(Circuit(2, [block]))]
    ['Diagonal', 'Gate', 'Diagonal', 'Gate']
    """
    shared = cache(Diagonal)
    return tuple(shared(run) if len(run) > 1 else run[0] for run in _runs(circuit))


@lru_cache(maxsize=32)
def split_shared_tail(circuit: Circuit) -> tuple[tuple[Step, ...], tuple[Step, ...]]:
    """The fused steps up to the last that takes an input, and the rest, which all rows share."""
    steps = fuse_diagonals(circuit)
    cut = max((k + 1 for k, step in enumerate(steps) if takes_inputs(step, circuit)), default=0)
    return steps[:cut], steps[cut:]


def gates_of(step: Step) -> tuple[Gate, ...]:
    return step.gates if isinstance(step, Diagonal) else (step,)


def takes_inputs(step: Step, circuit: Circuit) -> bool:
    angles = (gate.angle for gate in gates_of(step))
    return any(isinstance(angle, Parameter) and angle.name in circuit.inputs for angle in angles)


@cache
def spectrum(name: str) -> tuple[np.ndarray, np.ndarray]:
    """Rates and a basis, in whose columns the named rotation is diag(exp(i · rates · θ))."""
    matrix = gate_matrix(name, 1.0)
    if name in _DIAGONAL_ROTATIONS:
        return np.angle(matrix.diagonal()), np.eye(len(matrix))
    sines, basis = np.linalg.eigh((matrix - matrix.conj().T) / 2j)
    return np.arcsin(sines), basis


def _runs(circuit: Circuit) -> Iterator[tuple[Gate, ...]]:
    run: list[Gate] = []
    qubits: set[int] = set()
    for gate in circuit.gates():
        joins = gate.name in _DIAGONAL_ROTATIONS and circuit.gate_counts[gate] > 1
        if run and not (joins and len(qubits.union(gate.qubits)) <= MAX_QUBITS):
            yield tuple(run)
            run, qubits = [], set()
        if joins:
            run.append(gate)
            qubits.update(gate.qubits)
        else:
            yield (gate,)
    if run:
        yield tuple(run)
