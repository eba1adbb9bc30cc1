"""What circuits cost."""

from dataclasses import asdict, dataclass
from functools import lru_cache
from typing import TYPE_CHECKING

from qgcore.ir import Circuit
from qgcore.summaries import Displayed

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True)
class Cost(Displayed):
    """What some work takes, as `dry_run` returns it. Costs add, and multiply by a whole number.

    >>> (3 * Cost(circuits=2, two_qubit_depth=5) + Cost(circuits=1, signal=0.5)).circuits
    7
    """

    circuits: int = 0
    """One for each row, with any that calibrate the device."""
    shots: int = 0
    """Executions of the whole device. Circuits that run side by side share one."""
    jobs: int = 0
    """Submissions, each of which waits in a device's queue."""
    qpu_seconds: float = 0.0
    """Zero on a free simulator, and on a device whose tariff is unknown."""
    two_qubit_depth: int = 0
    """Of the deepest circuit, as the backend runs it."""
    signal: float = 1.0
    """The share of the ideal signal that survives the backend's errors, in the worst circuit."""

    def to_frame(self) -> "pd.DataFrame":
        """One row, with a column for each attribute."""
        import pandas as pd

        return pd.DataFrame([asdict(self)])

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


@lru_cache(maxsize=64)
def two_qubit_depth(circuit: Circuit) -> int:
    """The longest chain of gates that each act on several qubits."""
    depths = [0] * circuit.n_qubits
    for gate in circuit.gates():
        if gate.is_entangling:
            depth = 1 + max(depths[qubit] for qubit in gate.qubits)
            for qubit in gate.qubits:
                depths[qubit] = depth
    return max(depths)
