"""A simple noise model that means the same on every simulator."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from numbers import Real

from qgcore.backends.base import Backend
from qgcore.backends.cost import Cost
from qgcore.backends.request import Request
from qgcore.errors import InputError
from qgcore.ir import GATES, Circuit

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


class NoisySimulator(Backend):
    """A base for simulators that can apply `Noise`. `Backend` explains the other arguments."""

    # Noise that was asked for is there to be studied, however little signal it leaves.
    min_signal = 0.0

    def __init__(
        self,
        noise: Noise,
        *,
        shots: int | None = None,
        seed: int | None = None,
        reuse: bool | None = None,
    ) -> None:
        # These errors depend on no angle, so rows that share circuits stay exact.
        if noise and reuse is None and not shots:
            reuse = True
        super().__init__(shots=shots, seed=seed, reuse=reuse)
        self.noise = noise

    def estimate(self, requests: Sequence[Request]) -> Cost:
        signal = min(self._chance_of_no_error(request.circuit) for request in requests)
        return replace(super().estimate(requests), signal=signal)

    def _chance_of_no_error(self, circuit: Circuit) -> float:
        exposures = sum(len(gate.qubits) * count for gate, count in circuit.gate_counts.items())
        readings = len(getattr(circuit.measurement, "qubits", ()))
        return (1 - self.noise.depolarizing) ** exposures * (1 - self.noise.readout) ** readings
