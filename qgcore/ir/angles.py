"""Angles: numbers, named parameters, and expressions of them."""

import math
import operator
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partialmethod, reduce
from numbers import Real
from typing import Any, Self, overload

import numpy as np

from qgcore.errors import InputError, check_choice
from qgcore.ir.functions import FUNCTIONS

MAX_EXPRESSION_SIZE = 10_000
MAX_EXPRESSION_DEPTH = 100

_NUMBER = float, int, Real  # The abstract class alone is slow to check.


class _Arithmetic:
    """Operators for anything of the form ``scale * value + offset``."""

    __slots__ = ()
    scale: float
    offset: float

    def _affine(self, scale: float, offset: float) -> Self:
        return replace(self, scale=scale, offset=offset + 0.0)  # type: ignore[type-var]

    @property
    def core(self) -> Self:
        """The value alone, with a scale of 1 and no offset."""
        return self if (self.scale, self.offset) == (1, 0) else self._affine(1.0, 0.0)

    @overload
    def __mul__(self, factor: float) -> Self: ...  # type: ignore[overload-overlap]
    @overload
    def __mul__(self, factor: "Angle") -> "Parameter | Expression": ...
    def __mul__(self, factor: Any) -> Any:
        if isinstance(factor, _Arithmetic):
            return apply_function("product", self, factor)
        if not isinstance(factor, _NUMBER):
            return NotImplemented
        return self._affine(self.scale * float(factor), self.offset * float(factor))

    @overload
    def __add__(self, term: float) -> Self: ...  # type: ignore[overload-overlap]
    @overload
    def __add__(self, term: "Angle") -> "Parameter | Expression": ...
    def __add__(self, term: Any) -> Any:
        if isinstance(term, _NUMBER):
            return self._affine(self.scale, self.offset + float(term))
        if not isinstance(term, _Arithmetic):
            return NotImplemented
        if self.core == term.core:
            return self._affine(self.scale + term.scale, self.offset + term.offset)
        # Sums stay flat, so that a long one is not deep.
        return Expression("sum", (*_terms(self), *_terms(term)))

    def __neg__(self) -> Self:
        return self * -1

    def __sub__(self, term: Any) -> Any:
        return self + -term

    def __rsub__(self, term: Any) -> Any:
        return -self + term

    def __truediv__(self, divisor: Any) -> Any:
        return self * (1 / divisor)

    def __rtruediv__(self, dividend: Any) -> Any:
        return self**-1 * dividend

    def __pow__(self, exponent: Any) -> Any:
        return apply_function("power", self, exponent)

    def __rpow__(self, base: Any) -> Any:
        return apply_function("power", base, self)

    def __float__(self) -> float:
        raise TypeError(
            "An angle with parameters is no number until it runs. Use NumPy's functions on it, "
            "such as np.sin, in place of those of math."
        )

    def _apply(self, function: str, *others: "Angle") -> "Angle":
        return apply_function(function, self, *others)

    __rmul__ = __mul__
    __radd__ = __add__
    __abs__ = partialmethod(_apply, "abs")


# NumPy hands an object to its method of the same name, so that ``np.sin(angle)`` works.
for _function in FUNCTIONS.keys() - {"sum", "product", "power"}:
    setattr(_Arithmetic, _function, partialmethod(_Arithmetic._apply, _function))


@dataclass(frozen=True, slots=True)
class Parameter(_Arithmetic):
    """The angle ``scale * value + offset``, where ``value`` is bound to ``name`` at run time.

    >>> 1 - Parameter("x") / 2
    Parameter(name='x', scale=-0.5, offset=1.0)
    """

    name: str
    scale: float = 1.0
    offset: float = 0.0

    def _affine(self, scale: float, offset: float) -> Self:
        return type(self)(self.name, scale, offset + 0.0)


@dataclass(frozen=True)
class Expression(_Arithmetic):
    """The angle ``scale * function(*arguments) + offset``. Operators and NumPy's functions make it.

    `qgcore.execution` evaluates and differentiates it, so a backend never meets one.

    >>> x, w = Parameter("x"), Parameter("w")
    >>> format_angle(2 * w * np.arccos(x) + 1, "g")
    '2*w*arccos(x)+1'
    """

    function: str
    arguments: "tuple[Angle, ...]"
    scale: float = 1.0
    offset: float = 0.0

    def __post_init__(self) -> None:
        check_choice("function", self.function, FUNCTIONS)
        count = len(FUNCTIONS[self.function].slopes)
        if self.function != "sum" and len(self.arguments) != count:
            raise InputError(f"{self.function} takes {count} argument(s), not {self.arguments}.")
        if self.size > MAX_EXPRESSION_SIZE or self.depth > MAX_EXPRESSION_DEPTH:
            raise InputError(
                f"An angle has at most {MAX_EXPRESSION_SIZE:,} terms, nested at most "
                f"{MAX_EXPRESSION_DEPTH} deep. Compute it outside the circuit, as an input."
            )

    @cached_property
    def size(self) -> int:
        return 1 + sum(getattr(argument, "size", 1) for argument in self.arguments)

    @cached_property
    def depth(self) -> int:
        return 1 + max((getattr(argument, "depth", 0) for argument in self.arguments), default=0)

    def __hash__(self) -> int:
        return self._hash

    def __reduce__(self) -> tuple[Any, ...]:
        # The cached hash stays behind: a string's differs in another process.
        return Expression, (self.function, self.arguments, self.scale, self.offset)

    @cached_property
    def _hash(self) -> int:
        return hash(self.__reduce__()[1])


Angle = float | Parameter | Expression
"""What a rotation turns by, in radians: a number, or a formula in the circuit's parameters."""


def parameters(prefix: str, count: int) -> tuple[Parameter, ...]:
    """``count`` parameters, named ``prefix0``, ``prefix1`` and so on."""
    return tuple(Parameter(f"{prefix}{index}") for index in range(count))


def apply_function(function: str, *arguments: Any) -> Angle:
    """One of `FUNCTIONS` at these angles: a number if they all are, or else an `Expression`."""
    expression = Expression(function, tuple(map(as_angle, arguments)))
    if any(isinstance(argument, _Arithmetic) for argument in arguments):
        return expression
    with np.errstate(all="ignore"):
        return as_angle(FUNCTIONS[function].value(*np.array(arguments, dtype=float)))


def as_angle(value: Any) -> Angle:
    """The value as an angle, if it is a finite one."""
    numbers = (value.scale, value.offset) if isinstance(value, _Arithmetic) else (value,)
    if not all(isinstance(number, _NUMBER) and math.isfinite(number) for number in numbers):
        raise InputError(
            f"An angle is a finite real number or holds a Parameter, unlike {value!r}."
        )
    return value if isinstance(value, Parameter | Expression) else float(value)


def parameter_names(angle: object) -> list[str]:
    """The parameters in an angle, in the order in which they first appear."""
    if isinstance(angle, Expression):
        return [*dict.fromkeys(name for part in angle.arguments for name in parameter_names(part))]
    return [angle.name] if isinstance(angle, Parameter) else []


def fold(
    angle: Angle, value_of: Callable[[str], Any], functions: Mapping[str, Callable[..., Any]]
) -> Any:
    """Evaluate an angle with values of any type, such as tensors or an SDK's symbols.

    ``value_of`` gives each parameter's value by name. Sums, products and powers use Python's
    operators. Any other function is looked up in ``functions``, and a missing one is an error.

    >>> fold(np.cos(Parameter("x")) * Parameter("w"), {"x": 0, "w": 3}.get, {"cos": math.cos})
    3.0
    """
    if isinstance(angle, Parameter):
        value = value_of(angle.name)
    elif isinstance(angle, Expression):
        arguments = [fold(argument, value_of, functions) for argument in angle.arguments]
        if angle.function in _OPERATORS:
            value = reduce(_OPERATORS[angle.function], arguments)
        elif angle.function in functions:
            value = functions[angle.function](*arguments)
        else:
            raise InputError(
                f"The angle {format_angle(angle, 'g')} uses {angle.function}, which has no form "
                "here. Compute it outside the circuit, and pass it as an input."
            )
    else:
        return angle
    value = value if angle.scale == 1 else angle.scale * value
    return value + angle.offset if angle.offset else value


_OPERATORS = {"sum": operator.add, "product": operator.mul, "power": operator.pow}


def format_angle(angle: Angle, spec: str = "") -> str:
    """The angle as an expression, with numbers in the format ``spec``.

    >>> format_angle(2 * Parameter("x") - 0.25, "g")
    '2*x-0.25'
    """
    if not isinstance(angle, Parameter | Expression):
        return format(angle, spec)
    value = angle.name if isinstance(angle, Parameter) else _format_call(angle, spec)
    if angle.scale != 1:
        value = f"({value})" if getattr(angle, "function", "") == "sum" else value
        value = f"-{value}" if angle.scale == -1 else f"{angle.scale:{spec}}*{value}"
    return value + (f"{angle.offset:+{spec}}" if angle.offset else "")


def _format_call(angle: Expression, spec: str) -> str:
    texts = [format_angle(argument, spec) for argument in angle.arguments]
    if angle.function == "sum":
        return "+".join(texts).replace("+-", "-")
    if angle.function not in _OPERATORS:
        return f"{angle.function}({','.join(texts)})"
    looser = "+-" if angle.function == "product" else "+-*"
    texts = [f"({text})" if any(sign in text for sign in looser) else text for text in texts]
    return ("*" if angle.function == "product" else "**").join(texts)


def _terms(angle: Any) -> Iterable[Angle]:
    if isinstance(angle, Expression) and (angle.function, angle.scale) == ("sum", 1):
        return (*angle.arguments, angle.offset) if angle.offset else angle.arguments
    return (angle,)
