"""Reduces a circuit to Pauli rotations, the one operation that the kernels know.

CNOT and SWAP never touch the state. They only relabel its basis states, linearly over GF(2), so
a `Frame` tracks the relabelling and later gates act through it.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

from qgcore.ir import GATES, Angle, Circuit, Parameter, State

# A table costs as much memory as the state, and pays only in place of several passes.
MAX_TABLES = 2
MIN_TABLE_ROTATIONS = 3


class Pauli(NamedTuple):
    """Takes the stored state ψ to (−i)^turns · (−1)^popcount(k & signs) · ψ[k ^ flips]."""

    flips: int
    signs: int
    turns: int


class Rotation(NamedTuple):
    pauli: Pauli
    angle: Angle


class Frame:
    """How X and Z on each qubit act on stored indices. At first, qubit q is bit q."""

    def __init__(self, n_qubits: int) -> None:
        self.flips = [1 << qubit for qubit in range(n_qubits)]
        self.signs = list(self.flips)

    def cx(self, control: int, target: int) -> None:
        self.flips[control] ^= self.flips[target]
        self.signs[target] ^= self.signs[control]

    def swap(self, a: int, b: int) -> None:
        for masks in (self.flips, self.signs):
            masks[a], masks[b] = masks[b], masks[a]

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
    operations: list[Rotation | int]
    """An integer stands for that table."""
    tables: list[tuple[Rotation, ...]]
    """Runs of diagonal rotations that recur, so that their product is worth computing once."""
    frame: Frame
    """As it stands at the measurement."""


def reduce_circuit(circuit: Circuit) -> Reduced:
    frame = Frame(circuit.n_qubits)
    rotations = _rotations(circuit, frame)
    runs = [
        _merged(run) if is_diagonal else tuple(run)
        for is_diagonal, run in groupby(rotations, key=lambda rotation: not rotation.pauli.flips)
    ]
    uses = Counter(r for r in runs if len(r) >= MIN_TABLE_ROTATIONS and not r[0].pauli.flips)
    recurring = [run for run, count in uses.items() if count > 1]
    tables = sorted(recurring, key=lambda run: -len(run) * (uses[run] - 1))[:MAX_TABLES]
    operations: list[Rotation | int] = []
    for run in runs:
        operations += [tables.index(run)] if run in tables else run
    return Reduced(operations, tables, frame)


def _rotations(circuit: Circuit, frame: Frame) -> Iterator[Rotation]:
    keeps_phase = isinstance(circuit.measurement, State)
    phase = 0.0
    for gate in circuit.gates():
        if gate.name == "cx":
            frame.cx(*gate.qubits)
        elif gate.name == "swap":
            frame.swap(*gate.qubits)
        else:
            for letters, fixed, slope in GATES[gate.name].factors:
                pauli = frame.pauli(letters, gate.qubits)
                angle = slope * gate.angle + fixed if slope and gate.angle is not None else fixed
                if any(pauli) or (keeps_phase and isinstance(angle, Parameter)):
                    yield Rotation(pauli, angle)
                elif not isinstance(angle, Parameter):
                    phase += angle
    if keeps_phase and phase:
        yield Rotation(Pauli(0, 0, 0), phase)


def _merged(diagonal: Iterable[Rotation]) -> tuple[Rotation, ...]:
    """Diagonal rotations commute, so constant ones about the same Pauli string add up."""
    constants: dict[Pauli, float] = {}
    varying = []
    for pauli, angle in diagonal:
        if isinstance(angle, Parameter):
            varying.append(Rotation(pauli, angle))
        else:
            constants[pauli] = constants.get(pauli, 0.0) + angle
    return *varying, *(Rotation(pauli, angle) for pauli, angle in constants.items() if angle)
