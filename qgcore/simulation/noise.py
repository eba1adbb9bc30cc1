"""A simple noise model that means the same on every simulator."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from functools import lru_cache
from itertools import chain
from numbers import Real
from typing import Any, Literal, NamedTuple

from qgcore.backends.base import Backend
from qgcore.backends.request import Request
from qgcore.errors import InputError
from qgcore.ir import GATES, Circuit, Counts, Gate, Probabilities
from qgcore.spending.cost import Cost

NOISY_GATES = frozenset(
    name
    for name, kind in GATES.items()
    if kind.n_qubits <= 2 and (kind.is_pauli_rotation or not kind.takes_angle)
)
"""The gates that `Noise` acts on. A backend with noise declares just these, and no preparations,
so that every backend, and parameter shift too, puts the errors in the same places."""


class Channel(NamedTuple):
    """An error of `Noise` on one qubit, with its probability. `Noise.steps` yields these."""

    name: Literal["depolarizing", "readout"]
    qubits: tuple[int]
    rate: float


@dataclass(frozen=True)
class Noise:
    """The rates of gate and readout errors, which mean the same on every simulator.

    With both at zero it is false, so ``if noise:`` asks whether there is any.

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

    def steps(self, circuit: Circuit) -> Iterator[Gate | Channel]:
        """Each gate and then its errors, and last the errors of the readout."""
        for gate in circuit.gates():
            yield gate
            if self.depolarizing:
                yield from (Channel("depolarizing", (q,), self.depolarizing) for q in gate.qubits)
        if self.readout and isinstance(circuit.measurement, Probabilities | Counts):
            yield from (Channel("readout", (q,), self.readout) for q in circuit.measurement.qubits)


class NoisySimulator(Backend):
    """A base for simulators that can apply `Noise`. `Backend` explains the other arguments."""

    # Noise that was asked for is there to be studied, however little signal it leaves.
    min_signal = 0.0

    def __init__(self, noise: Noise, **settings: Any) -> None:
        super().__init__(**settings)
        # These errors depend on no angle, so rows that share circuits stay exact.
        if noise and self.reuse is None and not self.shots:
            self.reuse = True
        self.noise = noise

    def estimate(self, requests: Sequence[Request]) -> Cost:
        """The signal is what errors leave of ⟨Z⟩ on the worst-placed measured qubit."""
        exposures = max(_exposures(request.circuit) for request in requests) if self.noise else 0
        after_gates = max(0, 1 - 4 / 3 * self.noise.depolarizing) ** exposures
        signal = after_gates * max(0, 1 - 2 * self.noise.readout)
        return replace(super().estimate(requests), signal=signal)


@lru_cache(maxsize=32)
def _exposures(circuit: Circuit) -> int:
    """The most chances of a gate error that can reach any one measured qubit."""
    assert isinstance(circuit.measurement, Probabilities | Counts)
    read = circuit.measurement.qubits
    reaches = [frozenset({qubit}).intersection(read) for qubit in range(circuit.n_qubits)]
    chances: Counter[int] = Counter()
    for gate in reversed(list(circuit.gates())):
        reached = [reaches[qubit] for qubit in gate.qubits]
        chances.update(chain(*reached))
        for qubit in gate.qubits:
            reaches[qubit] = frozenset(chain(*reached))
    return max(chances.values(), default=0)
