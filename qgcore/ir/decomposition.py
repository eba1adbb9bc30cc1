"""Rewrites circuits into a smaller gate set, up to a global phase."""

from collections.abc import Callable, Iterable, Iterator, Sequence, Set
from functools import cache
from itertools import chain
from math import inf, pi

from qgcore.errors import InputError
from qgcore.ir.angles import Parameter
from qgcore.ir.circuit import Circuit
from qgcore.ir.gates import DELAY, GATES, Gate
from qgcore.ir.operations import Operation, Repeat, conjugated
from qgcore.ir.paulis import PauliString, onto_last_qubit

# A rule is a list of gates on qubits 0, 1, 2, which stand for the replaced gate's qubits.
Rule = Sequence[Gate]
_THETA = Parameter("θ")
_COST_BY_WIDTH = {1: 1, 2: 10, 3: 60}


def decompose(circuit: Circuit, gate_set: Set[str]) -> Circuit:
    """The circuit in ``gate_set`` alone, by the rules with the fewest two-qubit gates.

    Delays stay as they are.

    >>> cz = Circuit(2, [Gate("cz", (0, 1))])
    >>> [gate.name for gate in decompose(cz, {"h", "cx"}).operations]
    ['h', 'cx', 'h']
    """
    kept = {*gate_set, DELAY}
    if all(gate.name in kept for gate in circuit.gate_counts):
        return circuit
    rules = _cheapest_rules(frozenset(GATES.keys() & gate_set))

    def expand(gate: Gate) -> Iterator[Gate]:
        if gate.name in kept:
            yield gate
            return
        if gate.name not in GATES:
            yield from chain.from_iterable(map(expand, _rotation_by_ladder(gate)))
            return
        if gate.name not in rules:
            raise InputError(
                f"Gate {gate.name!r} cannot be built from {', '.join(sorted(gate_set))}. "
                "A gate set needs cx, cz or rzz, and two rotation axes or rz with sx or h."
            )
        for step in rules[gate.name]:
            angle = step.angle
            if isinstance(angle, Parameter) and gate.angle is not None:
                angle = angle.scale * gate.angle + angle.offset
            yield from expand(Gate(step.name, (gate.qubits[q] for q in step.qubits), angle))

    return circuit.replace(operations=rewrite_gates(circuit.operations, expand))


def rewrite_gates(
    operations: Iterable[Operation], rewrite: Callable[[Gate], Iterable[Gate]]
) -> Iterator[Operation]:
    """Replace each gate by ``rewrite(gate)``, inside repeated blocks too."""
    for operation in operations:
        if isinstance(operation, Gate):
            yield from rewrite(operation)
        elif isinstance(operation, Repeat):
            yield Repeat(rewrite_gates(operation.body, rewrite), operation.times)  # type: ignore[arg-type]
        else:
            yield operation


@cache
def _cheapest_rules(gate_set: frozenset[str]) -> dict[str, Rule]:
    costs: dict[str, float] = {name: _COST_BY_WIDTH[GATES[name].n_qubits] for name in gate_set}
    chosen: dict[str, Rule] = {}
    rules = [(name, rule) for name, rule in _rules() if name not in gate_set]
    has_improved = True
    while has_improved:
        has_improved = False
        for name, rule in rules:
            cost = sum(costs.get(step.name, inf) for step in rule)
            if cost < costs.get(name, inf):
                costs[name], chosen[name], has_improved = cost, rule, True
    return chosen


def _rules() -> Iterator[tuple[str, Rule]]:
    for name in GATES:
        if rule := _rule_from_definition(name):
            yield name, rule

    def both(name: str) -> list[Gate]:
        return [Gate(name, 0), Gate(name, 1)]

    pair, cx = (0, 1), Gate("cx", (0, 1))
    yield "rz", (Gate("p", 0, _THETA),)
    yield "h", (Gate("s", 0), Gate("sx", 0), Gate("s", 0))
    yield "h", (Gate("ry", 0, pi / 2), Gate("x", 0))
    yield "sxdg", (Gate("z", 0), Gate("sx", 0), Gate("z", 0))
    yield "rx", conjugated([Gate("h", 0)], Gate("rz", 0, _THETA))
    yield "rz", conjugated([Gate("h", 0)], Gate("rx", 0, _THETA))
    yield "ry", conjugated([Gate("sx", 0)], Gate("rz", 0, _THETA))
    yield "rzz", conjugated([cx], Gate("rz", 1, _THETA))
    yield "rxx", conjugated(both("h"), Gate("rzz", pair, _THETA))
    yield "ryy", conjugated(both("sx"), Gate("rzz", pair, _THETA))
    yield "rzz", conjugated(both("h"), Gate("rxx", pair, _THETA))
    yield "cx", conjugated([Gate("h", 1)], Gate("cz", pair))
    yield "cz", conjugated([Gate("h", 1)], cx)
    yield "cy", conjugated([Gate("sdg", 1)], cx)
    yield "crx", conjugated([Gate("h", 1)], Gate("crz", pair, _THETA))
    yield "cry", conjugated([Gate("sx", 1)], Gate("crz", pair, _THETA))
    yield "swap", conjugated([cx], Gate("cx", (1, 0)))
    yield "cswap", conjugated([Gate("cx", (2, 1))], Gate("ccx", (0, 1, 2)))
    ccz = [
        step
        for control, phase in ((1, "tdg"), (0, "t"), (1, "tdg"), (0, "t"))
        for step in (Gate("cx", (control, 2)), Gate(phase, 2))
    ]
    yield "ccx", (*conjugated([Gate("h", 2)], *ccz), Gate("cp", pair, pi / 2))


def _rotation_by_ladder(gate: Gate) -> Rule:
    """A rotation about any Pauli string: RZ on the parity of its qubits, each in its own basis."""
    string = PauliString(gate.name[1:].upper(), gate.qubits)
    return conjugated(onto_last_qubit(string), Gate("rz", gate.qubits[-1], gate.angle))


def _rule_from_definition(name: str) -> Rule | None:
    """The gate's defining rotations, if each of them is itself a gate."""
    steps = []
    for pauli, fixed, slope in GATES[name].factors:
        qubits = [qubit for qubit, letter in enumerate(pauli) if letter != "I"]
        rotation = "r" + pauli.replace("I", "").lower()
        if qubits and rotation not in GATES:
            return None
        if qubits:
            steps.append(Gate(rotation, qubits, slope * _THETA + fixed if slope else fixed))
    return tuple(steps)
