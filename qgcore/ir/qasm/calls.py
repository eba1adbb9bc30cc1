"""OpenQASM's gate calls, with their modifiers and broadcasting, and its gate definitions."""

from collections import ChainMap
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, TypeAlias

from openqasm3 import ast

from qgcore.errors import InputError, unknown_name
from qgcore.ir.angles import Angle
from qgcore.ir.qasm.library import GLOBAL_PHASE, Definition
from qgcore.ir.qasm.values import Register, Scope
from qgcore.ir.synthesis import Unitary

IDLE = (ast.QuantumBarrier, ast.QuantumNop)

Call: TypeAlias = ast.QuantumGate | ast.QuantumPhase


def is_opaque_delay(statement: Any, gates: Mapping[str, Definition]) -> bool:
    """Qiskit writes a delay in version 2 as an opaque gate, in dt. Parsing has changed its name."""
    is_named = isinstance(statement, ast.QuantumGate) and statement.name.name == "delay_"
    return is_named and "delay_" not in gates


def check_plain(statement: Any) -> None:
    """Refuse what a statement may carry besides its meaning as gates."""
    if getattr(statement, "annotations", None):
        raise InputError("qgcore cannot follow an annotation. Remove it.")
    if getattr(statement, "duration", None) and not isinstance(statement, ast.DelayInstruction):
        raise InputError("qgcore cannot set how long gates take. Remove that; to wait, use delay.")


def find(call: Call, gates: Mapping[str, Definition]) -> Definition:
    if isinstance(call, ast.QuantumPhase):
        return GLOBAL_PHASE
    if call.name.name not in gates:
        raise unknown_name("gate", call.name.name, gates)
    return gates[call.name.name]


def define(
    node: ast.QuantumGateDefinition, gates: Mapping[str, Definition], scope: Scope
) -> Definition:
    """The gate's `Definition`. Its body sees only the gates before it, so none can recur."""
    names = [identifier.name for identifier in (*node.arguments, *node.qubits)]
    if len(set(names)) < len(names):
        raise InputError(f"Gate {node.name.name!r} has two arguments of one name. Rename one.")
    calls = [step for step in node.body if not isinstance(step, IDLE)]
    if not all(isinstance(step, Call) and not is_opaque_delay(step, gates) for step in calls):
        raise InputError(f"Gate {node.name.name!r} may hold only calls of other gates.")
    for call in calls:
        check_plain(call)
    body = [(call, find(call, gates)) for call in calls]
    constants = {name: v for name, v in scope.names.items() if not isinstance(v, Register)}

    def build(angles: Sequence[Angle], qubits: Sequence[int]) -> Unitary:
        values = [*angles, *(Register("qubit", [qubit], is_single=True) for qubit in qubits)]
        inner = Scope(ChainMap(constants), scope.version).inner(
            dict(zip(names, values, strict=True))
        )
        return Unitary.join(expand(call, gate, inner) for call, gate in body)

    size = 1 + sum(gate.size for _, gate in body)
    return Definition(len(node.arguments), len(node.qubits), build, size)


def expand(call: Call, gate: Definition, scope: Scope) -> Unitary:
    """The call's gates, for each place in the registers that it is given."""
    is_phase = isinstance(call, ast.QuantumPhase)
    arguments = [call.argument] if isinstance(call, ast.QuantumPhase) else call.arguments
    counts = [_count_controls(modifier, scope) for modifier in call.modifiers]
    needed = sum(counts) + gate.n_qubits
    # A global phase may name the qubits that it acts on, or leave them out.
    given = min(len(call.qubits), needed) if is_phase else len(call.qubits)
    if (len(arguments), given) != (gate.n_angles, needed):
        name = "gphase" if isinstance(call, ast.QuantumPhase) else call.name.name
        raise InputError(
            f"Gate {name!r} takes {gate.n_angles} angle(s) and {needed} qubit(s) here, not "
            f"{len(arguments)} and {given}."
        )
    angles = [scope.angle(argument) for argument in arguments]

    def modified(qubits: Sequence[int]) -> Unitary:
        if len(set(qubits)) < len(qubits):
            raise InputError("A gate is given one qubit twice. Give it distinct qubits.")
        end = sum(counts)
        unitary = gate.build(angles, qubits[end:])
        for modifier, count in zip(call.modifiers[::-1], counts[::-1], strict=True):
            if count:
                values = [modifier.modifier.name == "ctrl"] * count
                unitary, end = unitary.controlled(qubits[end - count : end], values), end - count
            elif modifier.modifier.name == "inv":
                unitary = unitary.inverse()
            else:
                unitary = unitary.power(scope.angle(modifier.argument, division="real"))
        return unitary

    registers = [scope.register(operand, "qubit") for operand in call.qubits]
    return Unitary.join(map(modified, broadcast(registers)))


def broadcast(registers: Sequence[Register]) -> Iterator[list[int]]:
    """The members at each place. Single ones take part in all."""
    sizes = {len(register.members) for register in registers if not register.is_single} or {1}
    if len(sizes) > 1:
        raise InputError(f"Registers of sizes {sorted(sizes)} are paired. Give them one size.")
    for place in range(sizes.pop()):
        yield [register.members[0 if register.is_single else place] for register in registers]


def _count_controls(modifier: ast.QuantumGateModifier, scope: Scope) -> int:
    if modifier.modifier.name not in ("ctrl", "negctrl"):
        return 0
    return 1 if modifier.argument is None else scope.size(modifier.argument)
