"""Named parameters, and the angles that are affine in one of them."""

from dataclasses import dataclass
from numbers import Real

from qgcore.errors import InputError


@dataclass(frozen=True, slots=True)
class Parameter:
    """The angle ``scale * value + offset``, where ``value`` is bound to ``name`` at run time.

    >>> 1 - Parameter("x") / 2
    Parameter(name='x', scale=-0.5, offset=1.0)
    """

    name: str
    scale: float = 1.0
    offset: float = 0.0

    def __mul__(self, factor: float) -> "Parameter":
        factor = _constant(factor)
        return Parameter(self.name, self.scale * factor, self.offset * factor + 0.0)

    def __add__(self, shift: float) -> "Parameter":
        return Parameter(self.name, self.scale, self.offset + _constant(shift))

    def __neg__(self) -> "Parameter":
        return self * -1

    def __sub__(self, shift: float) -> "Parameter":
        return self + -shift

    def __rsub__(self, shift: float) -> "Parameter":
        return -self + shift

    def __truediv__(self, divisor: float) -> "Parameter":
        return self * (1 / _constant(divisor))

    __rmul__ = __mul__
    __radd__ = __add__


Angle = float | Parameter


def parameters(prefix: str, count: int) -> tuple[Parameter, ...]:
    """``count`` parameters, named ``prefix0``, ``prefix1`` and so on."""
    return tuple(Parameter(f"{prefix}{index}") for index in range(count))


def format_angle(angle: Angle, spec: str = "") -> str:
    """The angle as an expression, with numbers in the format ``spec``.

    >>> format_angle(2 * Parameter("x") - 0.25, "g")
    '2*x-0.25'
    """
    if not isinstance(angle, Parameter):
        return format(angle, spec)
    scale = {1.0: "", -1.0: "-"}.get(angle.scale, f"{angle.scale:{spec}}*")
    return scale + angle.name + (f"{angle.offset:+{spec}}" if angle.offset else "")


def _constant(value: object) -> float:
    if not isinstance(value, Real):
        raise InputError(
            f"An angle is affine in one parameter, so it cannot be combined with {value!r}. "
            "Compute that sum or product outside the circuit, and pass it as an input."
        )
    return float(value)
