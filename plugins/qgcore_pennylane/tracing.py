"""Stand-ins for a quantum function's arguments, which record the arithmetic done with them.

They have no value, so a function that would branch on one, or round it, fails here. It cannot
pass for a function that does something simpler.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cached_property, partialmethod
from numbers import Number
from typing import Any, NoReturn

import autoray  # type: ignore[import-untyped]
import numpy as np
import pennylane as qml

from qgcore.ir import FUNCTIONS, Angle, Parameter, apply_function

_unit_checks: ContextVar[list["Traced"] | None] = ContextVar("unit_checks", default=None)

_OPERATORS = (qml.operation.Operator, qml.pauli.PauliWord, qml.pauli.PauliSentence)

# The functions of torch that NumPy has too, with the same meaning.
_SHARED = "add asin acos atan atan2 square matmul dot outer stack sum mean prod reshape"
_TORCH_TWINS = {name: getattr(np, name) for name in {*FUNCTIONS, *_SHARED.split()} - {"product"}}
_TORCH_TWINS |= {"mul": np.multiply, "sub": np.subtract, "div": np.divide, "pow": np.power}
_TORCH_TWINS |= {"cat": np.concatenate, "flatten": np.ravel, "linalg_norm": np.linalg.norm}
_TORCH_TWINS |= {"truediv": np.divide, "sigmoid": lambda x: (1 + np.tanh(x / 2)) / 2}
_TORCH_TWINS |= {
    "linear": lambda x, weight, bias=None: x @ weight.T + (0 if bias is None else bias)
}


class UntraceableError(Exception):
    """It is no `TypeError` or `ValueError`, which libraries catch in order to try another way."""


class _Dispatch:
    """Keeps values traced through the functions of NumPy and torch."""

    def __array_function__(self, function: Any, _: Any, args: Any, kwargs: Any) -> Any:
        return _call(function, args, kwargs)

    @classmethod
    def __torch_function__(cls, function: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
        name = function.__name__.strip("_")
        if name in ("rsub", "rdiv", "rtruediv", "rpow"):
            name, args = name[1:], args[::-1]
        if (twin := _TORCH_TWINS.get(name)) is None:
            raise UntraceableError(f"it calls torch's {name}")
        renamed = {"axis" if key == "dim" else key: value for key, value in (kwargs or {}).items()}
        return _call(twin, args, renamed)

    def astype(self, dtype: Any, **_: Any) -> Any:
        if np.dtype(dtype).kind not in "fcO":
            raise UntraceableError(f"it rounds an argument to {np.dtype(dtype)}")
        return self


class TracedArray(_Dispatch, np.ndarray):  # type: ignore[misc]
    """An array of `Traced`."""


class Traced(_Dispatch):
    """The number ``re + i·im``. PennyLane's exponentials pass through imaginary ones."""

    shape, ndim, size, dtype = (), 0, 1, np.dtype(object)

    def __init__(self, re: Angle, im: Angle = 0.0) -> None:
        self.re, self.im = re, im

    @property
    def angle(self) -> Angle:
        if self.im != 0:
            raise UntraceableError("it makes a complex number of an argument")
        return self.re

    @property
    def real(self) -> "Traced":
        return Traced(self.re)

    @property
    def imag(self) -> "Traced":
        return Traced(self.im)

    def conjugate(self) -> "Traced":
        return Traced(self.re, -self.im)

    def __neg__(self) -> "Traced":
        return Traced(-self.re, -self.im)

    def __pos__(self) -> "Traced":
        return self

    def _binary(self, method: str, combine: Callable[..., "Traced"], other: Any) -> Any:
        if isinstance(other, _OPERATORS):  # They take arrays, but not us.
            array = np.asarray(self).view(TracedArray)
            return getattr(other, method, lambda _: NotImplemented)(array)
        other = _plain(other)
        if np.ndim(other):
            each = np.frompyfunc(lambda item: combine(self, traced(item)), 1, 1)
            return _wrapped(each(np.asarray(other)))
        if isinstance(other, np.ndarray | Number):
            return combine(self, traced(other))
        return NotImplemented

    def _function(self, name: str, *others: Any) -> "Traced":
        return Traced(apply_function(name, self.angle, *(traced(x).angle for x in others)))

    def _needs_value(self, *_: Any) -> NoReturn:
        raise UntraceableError(
            "it compares, rounds or branches on an argument, or makes it a float"
        )

    __abs__ = partialmethod(_function, "abs")
    __bool__ = __float__ = __complex__ = __int__ = __index__ = __round__ = _needs_value
    __eq__ = __ne__ = __lt__ = __le__ = __gt__ = __ge__ = _needs_value
    __mod__ = __floordiv__ = _needs_value
    __hash__ = object.__hash__

    def __repr__(self) -> str:
        return "<argument>"


class _Norm(Traced):
    """Written out only if it is used. A state's norm is merely checked, and may be very long."""

    def __init__(self, vector: np.ndarray) -> None:
        self.vector, self.im = vector, 0.0

    @cached_property
    def re(self) -> Angle:  # type: ignore[override]
        return apply_function("sqrt", sum(traced(item).angle ** 2 for item in self.vector))


def arguments(names: Sequence[str], shape: Sequence[int]) -> Any:
    """An array of this shape that stands for these parameters."""
    items = np.fromiter((Traced(Parameter(name)) for name in names), object)
    return _wrapped(items.reshape(shape))


@contextmanager
def assuming_unit_norms() -> Iterator[list[Traced]]:
    """Say yes where PennyLane asks whether a state's norm is 1, and list each value so asked."""
    checks: list[Traced] = []
    token = _unit_checks.set(checks)
    try:
        yield checks
    finally:
        _unit_checks.reset(token)


def traced(value: Any) -> Traced:
    """A single number, traced or not and in any library's type, as a `Traced`."""
    if not isinstance(value, Traced | Number):
        value = np.asarray(_plain(value)).item()
    return value if isinstance(value, Traced) else Traced(complex(value).real, complex(value).imag)


def is_traced(value: Any) -> bool:
    return getattr(value, "dtype", None) == np.dtype(object)


def _add(a: Traced, b: Traced) -> Traced:
    return Traced(a.re + b.re, a.im + b.im)


def _multiply(a: Traced, b: Traced) -> Traced:
    def times(x: Angle, y: Angle) -> Angle:
        return 0.0 if x == 0 or y == 0 else x * y

    return Traced(times(a.re, b.re) - times(a.im, b.im), times(a.re, b.im) + times(a.im, b.re))


def _divide(a: Traced, b: Traced) -> Traced:
    is_fixed = isinstance(b.re, float) and isinstance(b.im, float)
    return _multiply(a, traced(1 / complex(b.re, b.im)) if is_fixed else Traced(1 / b.angle))


def _flipped(combine: Callable[[Traced, Traced], Traced]) -> Callable[[Traced, Traced], Traced]:
    return lambda a, b: combine(b, a)


def _call(function: Callable[..., Any], args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
    args = _plain(args)
    if (
        function is np.linalg.norm
        and np.ndim(args[0]) == len(args) == 1
        and set(kwargs) <= {"axis"}
    ):
        return _Norm(args[0])
    checks = _unit_checks.get()
    is_check = function is np.allclose and isinstance(args[1], float) and args[1] == 1
    if is_check and checks is not None and np.ndim(args[0]) == 0:
        checks.append(traced(args[0]))
        return True
    return _wrapped(function(*args, **{key: _plain(value) for key, value in kwargs.items()}))


def _plain(value: Any) -> Any:
    """The value with NumPy's own arrays in place of ours and of torch's."""
    if type(value) in (list, tuple):
        return type(value)(map(_plain, value))
    if isinstance(value, Traced | TracedArray):
        return np.asarray(value)
    return value.detach().cpu().numpy() if hasattr(value, "detach") else value


def _wrapped(value: Any) -> Any:
    if type(value) in (list, tuple):
        return type(value)(map(_wrapped, value))
    if isinstance(value, np.ndarray) and is_traced(value):
        return value.view(TracedArray) if value.ndim else value.item()
    return value


def _define_arithmetic() -> None:
    operations: dict[str, Callable[[Traced, Traced], Traced]] = {
        "add": _add,
        "sub": lambda a, b: _add(a, -b),
        "mul": _multiply,
        "truediv": _divide,
        "pow": lambda a, b: a._function("power", b),
    }
    for name, combine in operations.items():
        # Each is given the name of its counterpart on the other operand.
        forward, reflected = f"__{name}__", f"__r{name}__"
        setattr(Traced, forward, partialmethod(Traced._binary, reflected, combine))
        setattr(Traced, reflected, partialmethod(Traced._binary, forward, _flipped(combine)))
    # NumPy hands an object to its method of the same name, so that ``np.sin(x)`` works.
    for name in FUNCTIONS.keys() - {"sum", "product", "power"}:
        setattr(Traced, name, partialmethod(Traced._function, name))
        setattr(TracedArray, name, partialmethod(getattr(np, name)))  # As torch's tensors have.


_define_arithmetic()
for _kind in (Traced, _Norm):
    autoray.register_backend(_kind, "numpy")  # So that qml.math treats it as a NumPy number.
