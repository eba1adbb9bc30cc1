"""The functions that angles may use, under NumPy's names, each with its derivatives."""

from collections.abc import Callable, Mapping
from types import MappingProxyType
from typing import Any, NamedTuple

import numpy as np


class Function(NamedTuple):
    value: Callable[..., Any]
    slopes: tuple[Callable[..., Any], ...]
    """By each argument, as functions of them all."""


def _unary(value: Callable[..., Any], slope: Callable[..., Any]) -> Function:
    return Function(value, (slope,))


FUNCTIONS: Mapping[str, Function] = MappingProxyType(
    {
        "sum": _unary(lambda *terms: sum(terms[1:], terms[0]), lambda *_: 1),
        "product": Function(np.multiply, (lambda a, b: b, lambda a, b: a)),
        "power": Function(
            np.power,
            (
                lambda a, b: b * a ** np.where(b == 0, 0, b - 1),
                lambda a, b: a**b * np.log(np.where(a == 0, 1, a)),
            ),
        ),
        "arctan2": Function(
            np.arctan2, (lambda y, x: x / (x * x + y * y), lambda y, x: -y / (x * x + y * y))
        ),
        "sin": _unary(np.sin, np.cos),
        "cos": _unary(np.cos, lambda x: -np.sin(x)),
        "tan": _unary(np.tan, lambda x: np.cos(x) ** -2),
        "arcsin": _unary(np.arcsin, lambda x: (1 - x * x) ** -0.5),
        "arccos": _unary(np.arccos, lambda x: -((1 - x * x) ** -0.5)),
        "arctan": _unary(np.arctan, lambda x: 1 / (1 + x * x)),
        "sinh": _unary(np.sinh, np.cosh),
        "cosh": _unary(np.cosh, np.sinh),
        "tanh": _unary(np.tanh, lambda x: 1 - np.tanh(x) ** 2),
        "exp": _unary(np.exp, np.exp),
        "log": _unary(np.log, lambda x: 1 / x),
        "sqrt": _unary(np.sqrt, lambda x: 0.5 / np.sqrt(x)),
        "abs": _unary(np.abs, np.sign),
        "sign": _unary(np.sign, np.zeros_like),
    }
)
"""The functions that an angle may use, under NumPy's names, each with its derivatives."""
