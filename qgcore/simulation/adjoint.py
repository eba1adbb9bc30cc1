"""Plans the adjoint method's way back through a circuit."""

from collections.abc import Iterable, Sequence
from functools import cache, lru_cache
from typing import NamedTuple

import numpy as np

from qgcore.ir import GATES, Circuit, Gate, Parameter
from qgcore.simulation.fusion import Step, fuse_diagonals, gates_of, takes_inputs
from qgcore.simulation.paulis import Paulis


class Layer(NamedTuple):
    """Rotations whose slopes can all be read from one pair of states."""

    undone: list[Step]
    """What leads back to those states from the previous layer's."""
    generators: Paulis
    columns: list[int]
    """The parameters that turn them, counting through the inputs and then the weights."""
    shares: np.ndarray
    """(columns, generators)."""


@lru_cache(maxsize=32)
def layers(circuit: Circuit, wrt: frozenset[str]) -> list[Layer]:
    """From the last gate back. A rotation joins a layer if it commutes with the gates between."""
    wanted = {name for kind in wrt for name in getattr(circuit, kind)}
    inverse = cache(lambda step: step.inverse())
    groups: list[tuple[list[Step], list[Gate]]] = [([], [])]
    passed: list[Step] = []
    seen: set[tuple[int, str]] = set()
    for step in reversed(fuse_diagonals(circuit)):
        gates = gates_of(step)
        if turned := [gate for gate in gates if _parameter(gate) in wanted]:
            axes = _axes(turned)
            if any((qubit, other) in seen for qubit, axis in axes for other in {*"XYZ"} - {axis}):
                groups.append((passed, []))
                passed, seen = [], set()
            groups[-1][1].extend(turned)
        passed.append(inverse(step))
        seen |= _axes(gates)
    read = cache(lambda rotations: _generators(rotations, circuit))
    return [Layer(undone, *read(tuple(rotations))) for undone, rotations in groups if rotations]


@lru_cache(maxsize=32)
def meets_inputs(circuit: Circuit, wrt: frozenset[str]) -> bool:
    """Whether the way back differs from row to row."""
    undone = {step for layer in layers(circuit, wrt) for step in layer.undone}
    return "inputs" in wrt or any(takes_inputs(step, circuit) for step in undone)


def _parameter(gate: Gate) -> str | None:
    return gate.angle.name if isinstance(gate.angle, Parameter) else None


def _axes(gates: Iterable[Gate]) -> set[tuple[int, str]]:
    """Each qubit with each Pauli that the gates are made of there. A rotation has one on each."""
    return {
        (qubit, letter)
        for gate in gates
        for factor in GATES[gate.name].factors
        for qubit, letter in zip(gate.qubits, factor.pauli, strict=True)
        if letter != "I"
    }


def _generators(
    rotations: Sequence[Gate], circuit: Circuit
) -> tuple[Paulis, list[int], np.ndarray]:
    """The slope of exp(−iθP/2) is Im⟨the loss's slope by the state|P|the state⟩ / 2."""
    terms = []
    for gate in rotations:
        assert isinstance(gate.angle, Parameter)
        for pauli, _, slope in GATES[gate.name].factors:
            letters = dict(zip(gate.qubits, pauli, strict=True))
            string = "".join(letters.get(qubit, "I") for qubit in range(circuit.n_qubits))
            terms.append((string, circuit.columns[gate.angle.name], gate.angle.scale * slope / 2))
    strings, owners, shares = zip(*terms, strict=True)
    columns = sorted(set(owners))
    return Paulis(strings), columns, np.equal.outer(columns, owners) * shares
