"""Runs an OpenQASM program's statements, to collect its circuit."""

import re
from collections import ChainMap, Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from math import prod
from typing import Any

import numpy as np
from openqasm3 import ast

from qgcore.errors import InputError, check_count
from qgcore.ir.angles import Parameter
from qgcore.ir.circuit import Circuit
from qgcore.ir.importing import CircuitBuilder, element_names, is_input_name, split_parameters
from qgcore.ir.operations import MAX_GATES
from qgcore.ir.qasm import calls
from qgcore.ir.qasm.library import LIBRARY
from qgcore.ir.qasm.parsing import parse, quote
from qgcore.ir.qasm.values import CONSTANTS, MAX_SIZE, Register, Scope
from qgcore.ir.synthesis import Unitary, check_size

_INCLUDES = ("stdgates.inc", "qelib1.inc")
_DYNAMIC = (ast.BranchingStatement, ast.WhileLoop, ast.SwitchStatement)


def read(text: str, inputs: Any, weights: Any, dt: float | None) -> Circuit:
    """See `from_qasm`."""
    reader = _Reader(CircuitBuilder(dt))
    try:
        program, version = parse(text)
        scope = Scope(ChainMap(CONSTANTS), version).inner(reader.physical_qubits(program))
        reader.run(program.statements, scope)
    except RecursionError:
        raise InputError("The OpenQASM program is nested too deeply. Flatten it.") from None
    except InputError as error:
        if reader.line is None:
            raise
        source = quote(re.split(r"\r\n?|\n", text)[reader.line - 1])
        raise InputError(
            f"Line {reader.line} of the OpenQASM program, {source}: {error}"
        ) from error
    if not reader.declared["qubit"]:
        raise InputError("The OpenQASM program has no qubits. Declare some, as in 'qubit[2] q;'.")

    names = reader.parameters
    if inputs is None and weights is not None:
        weights, inputs = split_parameters(names, weights)
    elif inputs is None:
        inputs = filter(is_input_name, names)
    return reader.builder.build(reader.declared["qubit"], *split_parameters(names, inputs, weights))


@dataclass(frozen=True)
class _Duration:
    length: float | None
    """None if only a device's schedule decides it."""
    unit: str = "s"


class _Reader:
    def __init__(self, builder: CircuitBuilder) -> None:
        self.builder = builder
        self.gates = dict(LIBRARY)
        self.declared: Counter[str] = Counter()
        self.parameters: list[str] = []
        self.line: int | None = None
        self._has_physical_qubits = False
        self._passes = 1  # How often the enclosing loops run the current statement.
        self._work = 0

    def physical_qubits(self, program: ast.Program) -> dict[str, Register]:
        """The qubits written as ``$0``, which need no declaration and keep their numbers."""
        numbers = {name: int(name[1:19]) for name in _identifiers(program) if name.startswith("$")}
        if numbers:
            self._allocate("qubit", max(numbers.values()) + 1)
            self._has_physical_qubits = True
        return {name: Register("qubit", [n], is_single=True) for name, n in numbers.items()}

    def run(self, statements: Sequence[Any], scope: Scope) -> None:
        for statement in statements:
            self.line = statement.span.start_line
            self._spend(1)
            calls.check_plain(statement)
            self._run(statement, scope)

    def _run(self, statement: Any, scope: Scope) -> None:
        match statement:
            case ast.DelayInstruction(duration=duration):
                self._wait(statement, _duration(duration, scope), scope)
            case ast.QuantumGate(arguments=[count]) if calls.is_opaque_delay(statement, self.gates):
                self._wait(statement, _Duration(scope.angle(count), "dt"), scope)  # type: ignore[arg-type]
            case ast.QuantumGate() | ast.QuantumPhase():
                self.builder.apply(self._expand(statement, scope), "gate")
            case ast.QuantumMeasurementStatement(measure=measure, target=target) if target:
                self._measure(measure, scope.register(target, "bit"), scope)
            case ast.QuantumMeasurementStatement():
                raise InputError("The result is stored nowhere. Write 'c = measure q;'.")
            case ast.QuantumReset(qubits=qubits):
                self.builder.reset(scope.register(qubits, "qubit").members)
            case ast.ForInLoop():
                self._loop(statement, scope)
            case ast.Box(body=body) | ast.CompoundStatement(statements=body):
                self.run(body, scope.inner({}))
            case ast.QuantumGateDefinition(name=ast.Identifier(name=name)):
                if self.gates.get(name) is not LIBRARY.get(name):
                    raise InputError(f"Gate {name!r} is defined twice. Rename one.")
                self.gates[name] = calls.define(statement, self.gates, scope)
            case ast.QubitDeclaration(qubit=name, size=size):
                if self._has_physical_qubits:
                    raise InputError("Declared qubits are mixed with physical ones. Use one kind.")
                scope.declare(name.name, self._register("qubit", size, scope))
            case ast.AliasStatement(target=name, value=value):
                scope.declare(name.name, scope.value(value))
            case ast.ClassicalDeclaration() | ast.ConstantDeclaration() | ast.IODeclaration():
                scope.declare(statement.identifier.name, self._variable(statement, scope))
            case ast.Include(filename=name):
                if name not in _INCLUDES:
                    raise InputError(f"Only {' and '.join(_INCLUDES)} are known. Paste {name} in.")
            case _ if isinstance(statement, _DYNAMIC):
                raise InputError(
                    "The program is dynamic: it runs gates on a condition, which qgcore cannot. "
                    "Use a controlled gate."
                )
            case _ if isinstance(statement, calls.IDLE):
                for operand in getattr(statement, "qubits", ()):
                    scope.register(operand, "qubit")
            case _:
                kind = re.sub(r"\B(?=[A-Z])", " ", type(statement).__name__).lower()
                raise InputError(
                    f"qgcore runs no {kind}. Write the program in gates, constants, for loops "
                    "and final measurements."
                )

    def _expand(self, call: calls.Call, scope: Scope) -> Unitary:
        gate = calls.find(call, self.gates)
        widths = (len(scope.register(operand, "qubit").members) for operand in call.qubits)
        self._spend(gate.size * max(widths, default=1) - 1)
        return calls.expand(call, gate, scope)

    def _wait(self, statement: Any, duration: _Duration, scope: Scope) -> None:
        named = [
            q for operand in statement.qubits for q in scope.register(operand, "qubit").members
        ]
        self.builder.wait(named or range(self.declared["qubit"]), duration.length, duration.unit)

    def _only_gates(self, block: Sequence[Any]) -> bool:
        return all(
            self._only_gates(step.block)
            if isinstance(step, ast.ForInLoop)
            else isinstance(step, calls.Call) and not calls.is_opaque_delay(step, self.gates)
            for step in block
        )

    def _least_work(self, statement: Any) -> int:
        name = statement.name.name if isinstance(statement, ast.QuantumGate) else ""
        return self.gates[name].size if name in self.gates else 1

    def _loop(self, loop: ast.ForInLoop, scope: Scope) -> None:
        values, counter = scope.sequence(loop.set_declaration), loop.identifier.name
        count = len(values[: MAX_GATES + 1])
        check_size(self._passes * count * max(1, sum(map(self._least_work, loop.block))))
        outside, self._passes = self._passes, self._passes * count
        if count and self._only_gates(loop.block) and counter not in _identifiers(loop.block):
            # Every pass is the same, so the block is built once and stays one node.
            builder, self.builder = self.builder, CircuitBuilder()
            self.run(loop.block, scope.inner({}))
            block, self.builder = self.builder.unitary(), builder
            self.builder.apply(block.power(count), "for")
        else:
            is_real = isinstance(loop.type, ast.FloatType | ast.AngleType)
            for value in values:
                self._spend(0 if loop.block else 1)
                self.run(loop.block, scope.inner({counter: 1.0 * value if is_real else value}))
        self._passes = outside

    def _measure(self, measure: Any, bits: Register, scope: Scope) -> None:
        if not isinstance(measure, ast.QuantumMeasurement):
            raise InputError("Bits start at 0, and only 'measure' may set them.")
        qubits = scope.register(measure.qubit, "qubit").members
        if len(qubits) != len(bits.members):
            raise InputError(f"{len(qubits)} qubit(s) go into {len(bits.members)} bit(s).")
        for qubit, bit in zip(qubits, bits.members, strict=True):
            self.builder.measure(qubit, bit)

    def _variable(self, statement: Any, scope: Scope) -> Any:
        """Nothing may be assigned to later, so a variable keeps its first value."""
        kind, first = statement.type, getattr(statement, "init_expression", None)
        is_input = getattr(statement, "io_identifier", None) is ast.IOKeyword.input
        base = kind.base_type if isinstance(kind, ast.ArrayType) else kind
        is_real = isinstance(base, ast.FloatType | ast.AngleType)
        if is_input and is_real:
            shape = [scope.size(size) for size in getattr(kind, "dimensions", ())]
            self._allocate("parameter", prod(shape))
            names = element_names(statement.identifier.name, shape)
            self.parameters += names
            return np.array([*map(Parameter, names)], dtype=object).reshape(shape).tolist()
        if isinstance(kind, ast.BitType) and not is_input:
            bits = self._register("bit", kind.size, scope)
            if first is not None and getattr(first, "value", None) != 0:
                self._measure(first, bits, scope)
            return bits
        if isinstance(kind, ast.DurationType | ast.StretchType):
            return _Duration(None) if first is None else _duration(first, scope)
        if first is not None and is_real:
            return _each(scope.angle, first)
        if first is not None and isinstance(base, ast.IntType | ast.UintType):
            return _each(scope.whole, first)
        raise InputError("An input is a float or an angle. Any other variable needs a number now.")

    def _register(self, kind: str, size: Any, scope: Scope) -> Register:
        members = self._allocate(kind, 1 if size is None else scope.size(size))
        return Register(kind, members, is_single=size is None)

    def _allocate(self, kind: str, count: int) -> range:
        self.declared[kind] += count
        check_count(f"The number of {kind}s", self.declared[kind], most=MAX_SIZE)
        return range(self.declared[kind] - count, self.declared[kind])

    def _spend(self, steps: int) -> None:
        """Count work before it is done, so that a short program cannot ask for endless work."""
        self._work += steps
        check_size(max(self._work, steps * self._passes))


def _duration(node: Any, scope: Scope) -> _Duration:
    match node:
        case ast.DurationLiteral(value=value, unit=unit):
            return _Duration(value, unit.name)
        case ast.Identifier() if isinstance(found := scope.value(node), _Duration):
            return found
        case ast.DurationOf():
            return _Duration(None)
        case ast.BinaryExpression() | ast.UnaryExpression():
            raise InputError("qgcore does no arithmetic on durations. Write the result, as 20us.")
    raise InputError("A duration needs a unit, as in 20us.")


def _each(evaluate: Any, node: Any) -> Any:
    if isinstance(node, ast.ArrayLiteral):
        return [_each(evaluate, item) for item in node.values]
    return evaluate(node)


def _identifiers(node: Any) -> Iterator[str]:
    if isinstance(node, ast.Identifier):
        yield node.name
    elif isinstance(node, list):
        for item in node:
            yield from _identifiers(item)
    elif isinstance(node, ast.QASMNode):
        yield from _identifiers(list(vars(node).values()))
