"""Reduces a circuit to Pauli rotations, the one operation that the kernels know.

CNOT and SWAP never touch the state. They only relabel its basis states, linearly over GF(2), so
a `Frame` tracks the relabelling and later gates act through it.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from copy import copy
from itertools import groupby
from math import pi, remainder
from typing import NamedTuple

from qgcore.ir import GATES, Angle, Circuit, Expectation, Probabilities, State

# A table costs as much memory as the state, and pays only in place of several passes.
MAX_TABLES = 2
MIN_TABLE_PASSES = 3

MAX_SHUFFLED_QUBITS = 12


class Pauli(NamedTuple):
    """Takes the stored state ψ to (−i)^turns · (−1)^popcount(k & signs) · ψ[k ^ flips]."""

    flips: int
    signs: int
    turns: int


class Rotation(NamedTuple):
    pauli: Pauli
    angle: Angle


Operation = Rotation | int
"""An integer stands for the table of that index."""


class Frame:
    """How X and Z on each qubit act on stored indices. It starts as the circuit does."""

    def __init__(self, circuit: Circuit) -> None:
        self.flips = [1 << qubit for qubit in range(circuit.n_qubits)]
        if keeps_callers_order(circuit):
            self.flips.reverse()
        self.signs = list(self.flips)

    def cx(self, control: int, target: int) -> None:
        self.flips[control] ^= self.flips[target]
        self.signs[target] ^= self.signs[control]

    def swap(self, a: int, b: int) -> None:
        for masks in (self.flips, self.signs):
            masks[a], masks[b] = masks[b], masks[a]

    def renamed(self, rename: Callable[[int], int]) -> "Frame":
        """The same frame, for a state whose stored bits have been permuted."""
        frame = copy(self)
        frame.flips, frame.signs = list(map(rename, self.flips)), list(map(rename, self.signs))
        return frame

    def pauli(self, letters: str, qubits: Iterable[int]) -> Pauli:
        flips = signs = 0
        for letter, qubit in zip(letters, qubits, strict=True):
            flips ^= self.flips[qubit] if letter in "XY" else 0
            signs ^= self.signs[qubit] if letter in "YZ" else 0
        return Pauli(flips, signs, letters.count("Y") % 4)

    def outcome_basis(self, qubits: Sequence[int]) -> list[int]:
        """For each stored bit, the bits of the outcome of ``qubits`` that it toggles."""
        return [
            sum((self.signs[q] >> bit & 1) << place for place, q in enumerate(reversed(qubits)))
            for bit in range(len(self.signs))
        ]


class Reduced(NamedTuple):
    operations: list[Operation]
    tables: list[tuple[Rotation, ...]]
    """Runs of diagonal rotations that recur, so that their product is worth computing once."""
    frame: Frame
    """As it stands at the measurement."""


def reduce_circuit(circuit: Circuit) -> Reduced:
    frame = Frame(circuit)
    rotations = _rotations(circuit, frame)
    runs = [tuple(run) for _, run in groupby(rotations, key=lambda r: not r.pauli.flips)]
    savings = {
        run: (uses - 1) * passes
        for run, uses in Counter(run for run in runs if not run[0].pauli.flips).items()
        if uses > 1 and (passes := len({r.pauli for r in run if any(r.pauli)})) >= MIN_TABLE_PASSES
    }
    tables = sorted(savings, key=savings.__getitem__, reverse=True)[:MAX_TABLES]
    operations: list[Operation] = []
    for run in runs:
        operations += [tables.index(run)] if run in tables else run
    merged = list(_postpone_half_turns(_merge_constant_phases(operations)))
    return Reduced(_drop_unseen_phases(merged, circuit, frame), tables, frame)


def keeps_callers_order(circuit: Circuit) -> bool:
    """Whether so many numbers are copied in or out that any other order of bits would be slow."""
    if circuit.preparations or isinstance(circuit.measurement, State):
        return circuit.n_qubits > MAX_SHUFFLED_QUBITS
    read = circuit.measurement.qubits if isinstance(circuit.measurement, Probabilities) else ()
    return len(read) > MAX_SHUFFLED_QUBITS


def grow_table(table: Sequence[Rotation], n_qubits: int) -> list[Rotation]:
    """Rotations that make the table from |0…0⟩, times cos(π/4) for each qubit.

    Each bit is spread just before the first rotation that reads it, so most meet a small state.
    """
    spreads = [Rotation(Pauli(1 << bit, 1 << bit, 1), pi / 2) for bit in range(n_qubits)]
    return sorted([*spreads, *table], key=lambda rotation: rotation.pauli.signs.bit_length())


def _rotations(circuit: Circuit, frame: Frame) -> Iterator[Rotation]:
    # The gates of a repeated block are the same objects each time, and so are their rotations.
    known: dict[int, list[Rotation]] = {}
    for gate in circuit.gates():
        if gate.name in ("cx", "swap"):
            getattr(frame, gate.name)(*gate.qubits)
            known.clear()
            continue
        if id(gate) not in known:
            known[id(gate)] = [
                Rotation(frame.pauli(letters, gate.qubits), _turn(gate.angle, fixed, slope))
                for letters, fixed, slope in GATES[gate.name].factors
            ]
        yield from known[id(gate)]


def _turn(angle: Angle | None, fixed: float, slope: float) -> Angle:
    if angle is None or not slope:
        return fixed
    return angle if (fixed, slope) == (0, 1) else slope * angle + fixed


def _merge_constant_phases(operations: Iterable[Operation]) -> Iterator[Operation]:
    """Hold each constant diagonal rotation back while it commutes, so that equal ones add up."""
    held: dict[Pauli, float] = defaultdict(float)
    for operation in operations:
        if isinstance(operation, Rotation):
            pauli, angle = operation
            if pauli.flips:
                due = [other for other in held if (other.signs & pauli.flips).bit_count() % 2]
                yield from (Rotation(other, held.pop(other)) for other in due)
            elif isinstance(angle, int | float):
                held[pauli] += angle
                continue
        yield operation
    yield from (Rotation(pauli, angle) for pauli, angle in held.items())


def _postpone_half_turns(operations: Iterable[Operation]) -> Iterator[Operation]:
    """A diagonal half turn, as in H or Z, only reverses later rotations. One pass does them all."""
    signs, phase = 0, 0.0
    for operation in operations:
        match operation:
            case Rotation(Pauli(0, 0, _), float(angle)):
                phase += angle
            case Rotation(Pauli(0, own, _), float(angle)) if not remainder(angle, pi):
                signs ^= own * (round(angle / pi) % 2)
                phase += angle
            case Rotation(pauli, angle) if (pauli.flips & signs).bit_count() % 2:
                yield Rotation(pauli._replace(turns=pauli.turns ^ 2), angle)
            case _:
                yield operation
    if signs:
        yield Rotation(Pauli(0, signs, 0), pi)
        phase -= pi
    if phase := remainder(phase, 4 * pi):
        yield Rotation(Pauli(0, 0, 0), phase)


def _drop_unseen_phases(
    operations: list[Operation], circuit: Circuit, frame: Frame
) -> list[Operation]:
    """Only a state shows a phase on bits that no later gate or observable flips."""
    measurement = circuit.measurement
    if isinstance(measurement, State):
        return operations
    flipped, kept = 0, []
    for letters in measurement.paulis if isinstance(measurement, Expectation) else ():
        flipped |= frame.pauli(letters, range(circuit.n_qubits)).flips
    for operation in reversed(operations):
        if isinstance(operation, Rotation):
            if not (operation.pauli.flips or operation.pauli.signs & flipped):
                continue
            flipped |= operation.pauli.flips
        kept.append(operation)
    return kept[::-1]
