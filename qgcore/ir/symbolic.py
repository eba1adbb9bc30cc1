"""Angles to and from the algebras of other toolkits."""

import operator
from collections.abc import Callable, Mapping
from functools import reduce
from typing import Any

from qgcore.errors import InputError
from qgcore.ir.angles import Angle, Parameter, apply_function, as_angle, fold
from qgcore.ir.functions import FUNCTIONS

_SYMPY_NAMES = {
    name: name.replace("arc", "a") for name in FUNCTIONS.keys() - {"sum", "product", "power"}
}
_SYMPY_NAMES["abs"] = "Abs"
_FROM_SYMPY = {theirs: ours for ours, theirs in _SYMPY_NAMES.items()} | {"Pow": "power"}
_OPERATORS = {"Add": operator.add, "Mul": operator.mul}


def from_sympy(expression: Any) -> Angle:
    """A SymPy expression, or a number, as an angle. Its symbols stand for real numbers."""
    if not getattr(expression, "free_symbols", None):
        value = complex(expression)
        return as_angle(value if value.imag else value.real)
    if expression.is_Symbol:
        return Parameter(expression.name)
    kind = type(expression).__name__
    if kind in _OPERATORS:
        return reduce(_OPERATORS[kind], map(from_sympy, expression.args))
    if kind in _FROM_SYMPY:
        return apply_function(_FROM_SYMPY[kind], *map(from_sympy, expression.args))
    if kind in ("conjugate", "re"):
        return from_sympy(*expression.args)
    raise InputError(
        f"An angle holds {expression}, and qgcore has no function {kind}. Give the gate a "
        "parameter of its own, and compute that value outside the circuit."
    )


def to_sympy(angle: Angle) -> Any:
    """The angle as a SymPy expression in symbols of the parameters' names, or as a number."""
    import sympy

    functions = {ours: getattr(sympy, theirs) for ours, theirs in _SYMPY_NAMES.items()}
    return fold(angle, sympy.Symbol, functions)


def fold_elementary(
    angle: Angle, value_of: Callable[[str], Any], functions: Mapping[str, Callable[..., Any]]
) -> Any:
    """`fold`, with sqrt, abs, sinh, cosh and tanh built from exp and powers where missing."""
    exp = functions["exp"]
    derived = {
        "sqrt": lambda x: x**0.5,
        "abs": lambda x: (x**2) ** 0.5,
        "sinh": lambda x: (exp(x) - exp(-x)) / 2,
        "cosh": lambda x: (exp(x) + exp(-x)) / 2,
        "tanh": lambda x: 1 - 2 / (exp(2 * x) + 1),
    }
    return fold(angle, value_of, derived | dict(functions))
