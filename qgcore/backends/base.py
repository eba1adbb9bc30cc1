"""The Backend interface."""

from abc import ABC, abstractmethod
from collections.abc import Sequence, Set
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from qgcore.backends.request import Answer, Pullback, Request
from qgcore.errors import check_count
from qgcore.ir import GATES, Circuit, Probabilities

MAX_SHOTS = 10**9


@dataclass(frozen=True)
class Capabilities:
    """What a backend takes as it is. `qgcore.execution` builds everything else from that."""

    measurements: Set[type] = frozenset({Probabilities})
    """At least `Probabilities` (exact) or `Counts` (sampled). Without `Counts`, shots are drawn
    from the probabilities."""
    gates: Set[str] = frozenset(GATES)
    repeats: bool = False
    """Whether `Repeat` blocks arrive whole, not unrolled."""
    preparations: bool = False
    """Whether `Prepare` arrives whole, not as gates."""
    max_qubits: int | None = None
    dense: bool = True
    """Whether it holds 2**n amplitudes in this machine's memory, which limits the width."""
    splits_rows: bool = False
    """Whether it takes any number of rows at once. Otherwise they come in bounded chunks."""
    noisy: bool = False
    """Whether its answers differ from the ideal circuit's by more than shot noise."""
    costs_money: bool = False


@dataclass
class Usage:
    """What has run on a backend so far."""

    circuits: int = 0
    shots: int = 0
    jobs: int = 0
    """Calls to `Backend.run` or `Backend.differentiate`."""
    reuse: str | None = None
    """The last way in which rows shared circuits: ``"distinct"``, ``"grid"`` or never."""


class Backend(ABC):
    """Runs circuits. A plugin writes `run`, and declares anything more in `capabilities`.

    Args:
        shots: Samples for each circuit, or None for exact answers.
        seed: Seeds `rng`, from which all the backend's randomness must come.
        reuse: Whether rows may share circuits. By default they do where the answer is exact and
            sharing is quicker. With True they always do, and with shots they then share noise.
    """

    capabilities = Capabilities()

    def __init__(
        self, *, shots: int | None = None, seed: int | None = None, reuse: bool | None = None
    ) -> None:
        if shots is not None:
            check_count("shots", shots, most=MAX_SHOTS)
        if seed is not None:
            check_count("seed", seed, least=0)
        self.name = type(self).__name__
        self.shots = shots
        self.reuse = reuse
        self.rng = np.random.default_rng(seed)
        self.usage = Usage()

    @abstractmethod
    def run(self, requests: Sequence[Request]) -> Sequence[Answer]:
        """Answer each request's measurement for all its rows, as one job if that matters.

        `Counts` hold ``self.shots`` samples for each row. Every other measurement is exact.
        """

    def can_differentiate(self, circuit: Circuit) -> bool:
        """Whether `differentiate` takes this circuit, and beats parameter shift on it."""
        return False

    def differentiate(self, request: Request) -> tuple[np.ndarray, Pullback]:
        """The exact answer, and the function that turns ∂loss/∂answer into a gradient."""
        raise NotImplementedError

    def seconds_per_row(self, circuit: Circuit) -> float:
        """A rough cost of one row, to weigh against the cost of finding rows to reuse."""
        return circuit.n_gates * (1e-6 + 1e-9 * 2.0 ** min(circuit.n_qubits, 40))

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        # A backend is a handle: copies of a model must share its account, usage and random stream.
        return self

    def __repr__(self) -> str:
        return f"<backend {self.name}, {f'{self.shots} shots' if self.shots else 'exact'}>"
