"""What circuits cost, and how much a run may spend on them."""

from dataclasses import dataclass
from functools import lru_cache
from math import ceil, inf
from numbers import Real
from threading import Lock

from qgcore.errors import InputError
from qgcore.ir import Circuit

DEFAULT_BUDGET = 90.0
"""QPU seconds."""

# IBM's rule of thumb, which also prices a paid backend that gives no estimate of its own.
SECONDS_PER_JOB = 2.0
SECONDS_PER_SHOT = 0.35e-3


@dataclass(frozen=True)
class Cost:
    """What some work takes. Costs add, and multiply by a number of repetitions.

    >>> (3 * Cost(circuits=2, two_qubit_depth=5) + Cost(circuits=1, signal=0.5)).circuits
    7
    """

    circuits: int = 0
    shots: int = 0
    jobs: int = 0
    qpu_seconds: float = 0.0
    two_qubit_depth: int = 0
    """Of the deepest circuit, as the backend runs it."""
    signal: float = 1.0
    """The share of the ideal signal that survives the backend's errors, in the worst circuit."""

    def __add__(self, other: "Cost") -> "Cost":
        return Cost(
            self.circuits + other.circuits,
            self.shots + other.shots,
            self.jobs + other.jobs,
            self.qpu_seconds + other.qpu_seconds,
            max(self.two_qubit_depth, other.two_qubit_depth),
            min(self.signal, other.signal),
        )

    def __mul__(self, times: int) -> "Cost":
        if not times:
            return Cost()
        totals = self.circuits * times, self.shots * times, self.jobs * times
        return Cost(*totals, self.qpu_seconds * times, self.two_qubit_depth, self.signal)

    __rmul__ = __mul__


class Budget:
    """The QPU seconds that a run may spend. Several backends can share one."""

    _lock = Lock()

    def __init__(self, seconds: float = DEFAULT_BUDGET) -> None:
        if isinstance(seconds, bool) or not isinstance(seconds, Real) or not 0 <= seconds < inf:
            raise InputError(f"A budget is a finite number of QPU seconds from 0, not {seconds!r}.")
        self.seconds: float = float(seconds)
        self.spent: float = 0.0
        self.jobs: set[str] = set()
        """The tags of the journal's jobs that `spent` includes."""

    @property
    def left(self) -> float:
        return max(0.0, self.seconds - self.spent)

    def refusal(self, cost: Cost, where: str) -> str | None:
        """Why what is left does not cover ``cost``, and how to raise it; None if it does."""
        if cost.qpu_seconds <= self.left + 1e-9:
            return None
        enough = ceil(self.spent + cost.qpu_seconds)
        return (
            f"This would take about {cost.qpu_seconds:,.1f} QPU seconds on {where} "
            f"({cost.circuits:,} circuits in {cost.jobs:,} job(s)), and {self.left:,.1f} of the "
            f"budget's {self.seconds:,g} are left. Use fewer shots, qubits or rows, or raise it "
            f"with --budget {enough} (budget={enough} in get_backend)."
        )

    def spend(self, cost: Cost, where: str) -> None:
        """Take ``cost`` from what is left, or raise its `refusal`."""
        with self._lock:
            if reason := self.refusal(cost, where):
                raise InputError(reason)
            self.spent += cost.qpu_seconds

    def settle(self, seconds: float) -> None:
        """Correct what was spent, up or down, once the true charge is known."""
        with self._lock:
            self.spent += seconds

    def __repr__(self) -> str:
        return f"<budget: {self.spent:,.1f} of {self.seconds:,g} QPU seconds spent>"


PROCESS_BUDGET = Budget()
"""Shared by all backends that were given none, so that naming one again buys no more time."""


@lru_cache(maxsize=64)
def two_qubit_depth(circuit: Circuit) -> int:
    """The longest chain of gates that each act on several qubits."""
    depths = [0] * circuit.n_qubits
    for gate in circuit.gates():
        if len(gate.qubits) > 1:
            depth = 1 + max(depths[qubit] for qubit in gate.qubits)
            for qubit in gate.qubits:
                depths[qubit] = depth
    return max(depths)
