"""Finds the operations that a measurement depends on: its backward light cone.

Carried back through a circuit, an observable becomes a sum of Pauli strings. They all lie in a
group, of which only the generators are kept. A gate that commutes with every generator cannot
change the observable, and stays outside the cone, even if it acts on the cone's qubits.
"""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable
from functools import lru_cache
from heapq import heappop, heappush
from math import pi, remainder
from typing import NamedTuple

from qgcore.ir import DELAY, GATES, Angle, Circuit, Gate, PauliString, Prepare

MAX_GENERATORS = 4096


class Cone(NamedTuple):
    qubits: frozenset[int]
    steps: tuple[int, ...]
    """Places in `Tracer.steps`, in order."""


class Tracer:
    """Each trace visits only the operations on the cone's own qubits, however wide the circuit."""

    def __init__(self, circuit: Circuit) -> None:
        # Only exact simulators have light cones, and there a delay does nothing.
        gates = (gate for gate in circuit.gates() if gate.name != DELAY)
        self.steps: list[Gate | Prepare] = [*circuit.preparations, *gates]
        self._history: dict[int, list[int]] = defaultdict(list)
        for place, step in enumerate(self.steps):
            for qubit in step.qubits:
                self._history[qubit].append(place)

    def trace(self, string: PauliString) -> list[Cone]:
        """The cone of each letter of the string, united, and then in parts that share no qubit."""
        group, steps, reached = _Group(), self.steps, set(string.qubits)
        for letter, qubit in zip(*string, strict=True):
            group.add(letter, [qubit])
        pending: list[int] = []
        taken: list[int] = []
        place = len(steps)
        qubits: Iterable[int] = reached
        while True:
            for qubit in qubits:
                history = self._history[qubit]
                if earlier := bisect_left(history, place):
                    heappush(pending, -history[earlier - 1])
            while pending and -pending[0] == place:
                heappop(pending)
            if not pending:
                return self._parts(reached, taken[::-1])
            step = steps[place := -heappop(pending)]
            if isinstance(step, Prepare) or group.pass_through(step):
                taken.append(place)
                reached.update(step.qubits)
            qubits = reached.intersection(step.qubits)

    def _parts(self, qubits: set[int], places: list[int]) -> list[Cone]:
        parts = connected(qubits, (self.steps[place].qubits for place in places))
        part_of = {qubit: index for index, part in enumerate(parts) for qubit in part}
        steps: list[list[int]] = [[] for _ in parts]
        for place in places:
            steps[part_of[self.steps[place].qubits[0]]].append(place)
        return [Cone(part, tuple(own)) for part, own in zip(parts, steps, strict=True)]


def connected(qubits: Iterable[int], links: Iterable[tuple[int, ...]]) -> list[frozenset[int]]:
    """The sets of qubits that chains of links join, by their lowest qubit."""
    parts = {qubit: {qubit} for qubit in sorted(qubits)}
    for first, *others in links:
        for other in others:
            if parts[first] is not parts[other]:
                smaller, larger = sorted((parts[first], parts[other]), key=len)
                larger |= smaller
                parts.update(dict.fromkeys(smaller, larger))
    return [frozenset(part) for part in {id(part): part for part in parts.values()}.values()]


class _Group:
    """Generators without their signs. For each qubit, bit k says what generator k has there."""

    def __init__(self) -> None:
        self._x: dict[int, int] = defaultdict(int)
        self._z: dict[int, int] = defaultdict(int)
        self._count = 0

    def add(self, letters: str, qubits: Iterable[int]) -> None:
        self._multiply(letters, qubits, 1 << self._count)
        self._count += 1

    def pass_through(self, gate: Gate) -> bool:
        """Carry the group back through the gate, and say whether the gate matters."""
        matters = False
        for letters, quarter_turns in _factors(gate.name, _constant(gate.angle)):
            opposed = 0
            for letter, qubit in zip(letters, gate.qubits, strict=True):
                opposed ^= self._z[qubit] if letter in "XY" else 0
                opposed ^= self._x[qubit] if letter in "YZ" else 0
            if opposed:
                matters = True
                if quarter_turns is None:
                    self.add(letters, gate.qubits)
                elif quarter_turns % 2:  # Such a turn takes a string to just one other.
                    self._multiply(letters, gate.qubits, opposed)
        if self._count > MAX_GENERATORS + 4 * len(self._x):
            self._coarsen()
        return matters

    def _multiply(self, letters: str, qubits: Iterable[int], generators: int) -> None:
        for letter, qubit in zip(letters, qubits, strict=True):
            self._x[qubit] ^= generators if letter in "XY" else 0
            self._z[qubit] ^= generators if letter in "YZ" else 0

    def _coarsen(self) -> None:
        """Become the larger group of each qubit's own letters, so that deep circuits stay quick."""
        self._count = 0
        for bits in (self._x, self._z):
            for qubit in [qubit for qubit, generators in bits.items() if generators]:
                bits[qubit] = 1 << self._count
                self._count += 1


def _constant(angle: Angle | None) -> float | None:
    return angle if isinstance(angle, float) else None


@lru_cache(maxsize=1024)
def _factors(name: str, angle: float | None) -> list[tuple[str, int | None]]:
    """The gate's rotations from last to first, each with its whole quarter turns if it has such."""
    factors = []
    for letters, fixed, slope in reversed(GATES[name].factors):
        turn = fixed + slope * (angle or 0.0)
        is_whole = (angle is not None or not slope) and abs(remainder(turn, pi / 2)) < 1e-14
        factors.append((letters, round(turn / (pi / 2)) if is_whole else None))
    return factors
