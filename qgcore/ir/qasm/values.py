"""The values of OpenQASM's expressions: numbers, angles with parameters, and registers."""

import operator
from collections import ChainMap
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from math import e, pi, tau
from typing import Any

from openqasm3 import ast

from qgcore.errors import InputError, check_count
from qgcore.ir.angles import Angle, Expression, Parameter, apply_function, as_angle
from qgcore.ir.qasm.writing import FUNCTIONS

MAX_SIZE = 100_000
"""The most qubits, bits or parameters that a program declares."""

CONSTANTS = {"pi": pi, "π": pi, "tau": tau, "τ": tau, "euler": e, "ℇ": e}

_SPELLINGS = {name: name for name in FUNCTIONS}
_SPELLINGS |= {"asin": "arcsin", "acos": "arccos", "atan": "arctan", "ln": "log", "pow": "power"}
_OPERATORS = {"+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv}


@dataclass(frozen=True)
class Register:
    """Qubits or bits, by their numbers in the whole circuit. A single one broadcasts."""

    kind: str
    members: Sequence[int]
    is_single: bool = False


@dataclass(frozen=True)
class Scope:
    """Evaluates expressions among these names. Arrays are lists."""

    names: ChainMap[str, Any]
    version: int

    def inner(self, names: Mapping[str, Any]) -> "Scope":
        return Scope(self.names.new_child(dict(names)), self.version)

    def declare(self, name: str, value: Any) -> None:
        if name in self.names.maps[0]:
            raise InputError(f"{name!r} is declared twice. Rename one.")
        self.names[name] = value

    def angle(self, node: Any, division: str = "unclear") -> Angle:
        return as_angle(self._number(node, division))

    def whole(self, node: Any) -> int:
        value = self._number(node, "whole")
        if not isinstance(value, int):
            raise InputError("A size, an index or a count must be a fixed whole number.")
        return value

    def size(self, node: Any) -> int:
        check_count("A size", size := self.whole(node), most=MAX_SIZE)
        return size

    def register(self, node: Any, kind: str) -> Register:
        found = self.value(node)
        if not isinstance(found, Register) or found.kind != kind:
            raise InputError(f"Something else stands where a {kind} belongs.")
        return found

    def sequence(self, node: Any) -> Sequence[Any]:
        """The values of a set, or of a range, which includes its end."""
        if isinstance(node, ast.DiscreteSet):
            return [self._number(value, "unclear") for value in node.values]
        if isinstance(node, ast.RangeDefinition):
            return self._range(node, length=None)
        if not isinstance(values := self.value(node), list):
            raise InputError("A loop runs over a range, a set or an array.")
        return values

    def value(self, node: Any, division: str = "unclear") -> Any:
        """``division`` says what 1/2 is: ``whole`` (0), ``real`` (0.5), or ``unclear``."""
        match node:
            case ast.IntegerLiteral() | ast.FloatLiteral():
                return node.value
            case ast.Identifier(name=name):
                if name not in self.names:
                    raise InputError(f"{name!r} is not declared. Declare it before this line.")
                return self.names[name]
            case ast.IndexExpression(collection=collection, index=index):
                return self._indexed(self.value(collection), index)
            case ast.IndexedIdentifier(name=name, indices=indices):
                return reduce(self._indexed, indices, self.value(name))
            case ast.Concatenation(lhs=lhs, rhs=rhs):
                kind = getattr(self.value(lhs), "kind", "qubit")
                members = [m for part in (lhs, rhs) for m in self.register(part, kind).members]
                check_count("A register's size", len(members), most=MAX_SIZE)
                return Register(kind, members)
            case ast.UnaryExpression(op=ast.UnaryOperator(name="-")):
                return -self._number(node.expression, division)
            case ast.BinaryExpression(op=op, lhs=lhs, rhs=rhs):
                operands = self._number(lhs, division), self._number(rhs, division)
                return self._combine(op.name, *operands, division)
            case ast.FunctionCall(name=ast.Identifier(name=name)) if name in _SPELLINGS:
                arguments = (self._number(argument, division) for argument in node.arguments)
                return apply_function(_SPELLINGS[name], *arguments)
            case ast.Cast(type=ast.FloatType() | ast.AngleType(), argument=argument):
                return self.angle(argument, division)
        raise InputError(
            f"qgcore cannot evaluate this expression. Use + - * / ** and {', '.join(FUNCTIONS)}."
        )

    def _number(self, node: Any, division: str) -> Any:
        value = self.value(node, division)
        if not isinstance(value, int | float | Parameter | Expression):
            raise InputError(
                "A register or an array stands where a number belongs. Measured bits cannot steer "
                "a circuit in qgcore."
            )
        if isinstance(value, int) and abs(value) > 2**64:
            raise InputError("A whole number is larger than 2**64.")
        return value

    def _combine(self, sign: str, left: Any, right: Any, division: str) -> Any:
        are_whole = isinstance(left, int) and isinstance(right, int)
        if sign in "/%" and right == 0:
            raise InputError("The expression divides by zero.")
        if sign == "**":
            power: Any = apply_function("power", left, right)
            return left**right if are_whole and right >= 0 else power
        if sign == "%" and are_whole:
            return left % right
        if sign == "/" and are_whole and self.version == 3 and division != "real":
            if left % right and division == "unclear":
                raise InputError(
                    f"{left}/{right} is a whole number in OpenQASM 3, but a fraction to some of "
                    f"its readers. Write {left}.0/{right} for the fraction."
                )
            return int(left / right)
        if sign not in _OPERATORS:
            raise InputError(f"qgcore cannot evaluate {sign} here. Use + - * / and **.")
        return _OPERATORS[sign](left, right)

    def _indexed(self, collection: Any, index: Any) -> Any:
        for part in index if isinstance(index, list) else [index]:
            items = collection.members if isinstance(collection, Register) else collection
            if not isinstance(items, Sequence) or getattr(collection, "is_single", False):
                raise InputError("Only a register or an array takes an index.")
            is_single = not isinstance(part, ast.RangeDefinition | ast.DiscreteSet)
            places: Sequence[int]
            if isinstance(part, ast.RangeDefinition):
                places = self._range(part, len(items))
            else:
                places = [self.whole(node) for node in ([part] if is_single else part.values)]
            for place in places:
                if not -len(items) <= place < len(items):
                    raise InputError(f"Index {place} is outside 0 to {len(items) - 1}.")
            chosen = [items[place] for place in places]
            if isinstance(collection, Register):
                collection = Register(collection.kind, chosen, is_single)
            else:
                collection = chosen[0] if is_single else chosen
        return collection

    def _range(self, node: ast.RangeDefinition, length: int | None) -> range:
        """``length`` is that of the register that the range slices, if it slices one."""
        step = 1 if node.step is None else self.whole(node.step)
        if not step or (length is None and None in (node.start, node.end)):
            raise InputError("A loop's range needs both ends, and no range has a step of 0.")
        defaults = (0, -1) if step > 0 else (-1, 0)
        start, end = (
            default if given is None else self.whole(given)
            for given, default in zip((node.start, node.end), defaults, strict=True)
        )
        if length is not None:
            start, end = (place + length if place < 0 else place for place in (start, end))
        return range(start, end + (1 if step > 0 else -1), step)
