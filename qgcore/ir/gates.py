"""The gate set. Each gate is defined once, exactly, as a product of Pauli rotations."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import reduce
from math import pi
from numbers import Integral, Real
from types import MappingProxyType
from typing import NamedTuple

import numpy as np

from qgcore.errors import InputError, unknown_name
from qgcore.ir.angles import Angle, as_angle

DELAY = "delay"
"""The name of the gate that lets qubits wait. Its angle is a time in seconds."""
MAX_DELAY = 1.0
"""Seconds: far past any qubit's coherence, so that a time given in µs or ns is caught."""


class Factor(NamedTuple):
    """exp(−i·(fixed + slope·θ)·P/2), where θ is the gate's angle. All-``I`` is a global phase."""

    pauli: str
    fixed: float = 0.0
    slope: float = 0.0


@dataclass(frozen=True)
class GateKind:
    factors: tuple[Factor, ...]
    """In the order they act."""

    @property
    def n_qubits(self) -> int:
        return len(self.factors[0].pauli)

    @property
    def takes_angle(self) -> bool:
        return any(factor.slope for factor in self.factors)

    @property
    def is_pauli_rotation(self) -> bool:
        """Whether results are a + b·cos θ + c·sin θ, as parameter shift and row reuse need."""
        turning = [f for f in self.factors if f.slope and f.pauli.strip("I")]
        return len(turning) == 1 and turning[0].slope == 1

    def controlled(self) -> "GateKind":
        return GateKind(
            tuple(
                Factor(letter + pauli, share * fixed, share * slope)
                for pauli, fixed, slope in self.factors
                for letter, share in (("I", 0.5), ("Z", -0.5))
            )
        )


def _phase(pauli: str, fixed: float = 0.0, slope: float = 0.0) -> GateKind:
    """The gate that multiplies the −1 eigenstate of ``pauli`` by exp(i·(fixed + slope·θ))."""
    return GateKind((Factor("I", -fixed, -slope), Factor(pauli, fixed, slope)))


class _Kinds(dict[str, GateKind]):
    def __missing__(self, name: str) -> GateKind:
        if name == DELAY:
            return GateKind((Factor("I"),))
        if not is_rotation_name(name):
            raise KeyError(name)
        return GateKind((Factor(name[1:].upper(), slope=1),))


def is_rotation_name(name: str) -> bool:
    """Whether it names the rotation about a Pauli string, as ``rx`` and ``rxyz`` do."""
    return isinstance(name, str) and re.fullmatch("r[xyz]+", name) is not None


def _define_gates() -> _Kinds:
    gates = _Kinds({pauli.lower(): _phase(pauli, pi) for pauli in "XYZ"})
    gates["h"] = GateKind((*gates["z"].factors, Factor("Y", pi / 2)))
    for name, pauli, angle in (("s", "Z", pi / 2), ("t", "Z", pi / 4), ("sx", "X", pi / 2)):
        gates[name], gates[f"{name}dg"] = _phase(pauli, angle), _phase(pauli, -angle)
    gates["p"] = _phase("Z", slope=1)
    gates |= {name: gates[name] for name in ("rx", "ry", "rz", "rxx", "ryy", "rzz")}
    gates["swap"] = GateKind((Factor("II", -pi / 2), *(Factor(2 * p, pi / 2) for p in "XYZ")))
    for name in ("x", "y", "z", "p", "rx", "ry", "rz", "swap", "cx"):
        gates[f"c{name}"] = gates[name].controlled()
    return gates


GATES: Mapping[str, GateKind] = MappingProxyType(_define_gates())
"""Every gate, under its OpenQASM name. Controls come first among a gate's qubits.

A rotation about any other Pauli string, such as ``rxyz``, can be looked up too, but is not listed.
Nor is the delay, which is the identity on each of its qubits.
"""

_PAULIS = {
    "I": np.eye(2),
    "X": np.array([[0, 1], [1, 0]]),
    "Y": np.array([[0, -1j], [1j, 0]]),
    "Z": np.diag([1, -1]),
}


@dataclass(frozen=True, slots=True, init=False)
class Gate:
    """One of `GATES` on the given qubits: ``Gate("cx", (0, 1))`` or ``Gate("rx", 0, angle)``.

    Angles are in radians, and rotations are exp(−iθP/2). ``Gate("delay", qubits, seconds)`` lets
    any number of qubits wait together. Ideally it does nothing, but a device's qubits evolve.
    """

    name: str
    qubits: tuple[int, ...]
    angle: Angle | None

    def __init__(self, name: str, qubits: int | Iterable[int], angle: Angle | None = None) -> None:
        qubits = as_qubits(qubits)
        if name == DELAY:
            _check_duration(angle)
        else:
            _check_gate(name, qubits, angle)
        object.__setattr__(self, "name", name)
        object.__setattr__(self, "qubits", qubits)
        object.__setattr__(self, "angle", None if angle is None else as_angle(angle))

    @property
    def is_entangling(self) -> bool:
        return len(self.qubits) > 1 and self.name != DELAY

    def inverse(self) -> "Gate":
        if self.name == DELAY:
            return self
        if self.angle is not None:
            return Gate(self.name, self.qubits, -self.angle)
        adjoint = f"{self.name}dg" if f"{self.name}dg" in GATES else self.name.removesuffix("dg")
        return Gate(adjoint, self.qubits)


def _check_gate(name: str, qubits: tuple[int, ...], angle: Angle | None) -> None:
    if name not in GATES and not is_rotation_name(name):
        raise unknown_name("gate", name, [*GATES, DELAY])
    kind = GATES[name]
    if len(qubits) != kind.n_qubits:
        raise InputError(f"Gate {name!r} acts on {kind.n_qubits} qubit(s), not on {qubits}.")
    if kind.takes_angle != (angle is not None):
        raise InputError(f"Gate {name!r} takes {'an' if kind.takes_angle else 'no'} angle.")


def _check_duration(seconds: object) -> None:
    if not isinstance(seconds, Real) or not 0 <= float(seconds) < MAX_DELAY:
        raise InputError(
            f"A delay lasts a fixed number of seconds below {MAX_DELAY:g}, such as 20e-6, not "
            f"{seconds}. Use one circuit for each duration."
        )


def as_qubits(qubits: int | Iterable[int]) -> tuple[int, ...]:
    """One qubit or several, as a tuple of distinct indices."""
    given = tuple(qubits) if isinstance(qubits, Iterable) else (qubits,)
    are_indices = all(isinstance(qubit, (int, Integral)) and qubit >= 0 for qubit in given)
    if not given or not are_indices or len(set(given)) < len(given):
        raise InputError(f"Qubits must be distinct whole numbers from 0, not {given}.")
    return tuple(map(int, given))


def gate_matrix(name: str, angle: float | np.ndarray = 0.0) -> np.ndarray:
    """The gate's unitary, with its first qubit most significant; one for each of many angles.

    >>> gate_matrix("x").real.round().astype(int)
    array([[0, 1],
           [1, 0]])
    """
    identity = matrix = np.eye(2 ** GATES[name].n_qubits)
    for pauli, fixed, slope in GATES[name].factors:
        half = (fixed + slope * np.asarray(angle, dtype=float))[..., None, None] / 2
        generator = reduce(np.kron, (_PAULIS[letter] for letter in pauli))
        matrix = (np.cos(half) * identity - 1j * np.sin(half) * generator) @ matrix
    return matrix
