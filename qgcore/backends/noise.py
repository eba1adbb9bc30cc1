"""A simple noise model that means the same on every simulator."""

from dataclasses import asdict, dataclass
from numbers import Real

from qgcore.errors import InputError
from qgcore.ir import GATES

NOISY_GATES = frozenset(
    name
    for name, kind in GATES.items()
    if kind.n_qubits <= 2 and (kind.is_pauli_rotation or not kind.takes_angle)
)
"""The gates that `Noise` acts on. A backend with noise declares just these, and no preparations,
so that every backend, and parameter shift too, puts the errors in the same places."""


@dataclass(frozen=True)
class Noise:
    """Error rates. It is false if both are zero.

    >>> bool(Noise(readout=0.02)), bool(Noise())
    (True, False)
    """

    depolarizing: float = 0.0
    """After a gate, each of its qubits suffers X, Y or Z, each with a third of this probability."""
    readout: float = 0.0
    """The probability that a measured bit is flipped."""

    def __post_init__(self) -> None:
        for name, rate in asdict(self).items():
            if isinstance(rate, bool) or not isinstance(rate, Real) or not 0 <= float(rate) <= 1:
                raise InputError(f"{name} is a probability, from 0 to 1, not {rate!r}.")

    def __bool__(self) -> bool:
        return bool(self.depolarizing or self.readout)

    def default_reuse(self, shots: int | None, reuse: bool | None) -> bool | None:
        """A backend's ``reuse``. These errors depend on no angle, so shared rows stay exact."""
        return True if self and reuse is None and not shots else reuse
