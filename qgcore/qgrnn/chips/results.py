"""What `characterize` found."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from qgcore.backends import ChipMap
from qgcore.errors import check_choice
from qgcore.qgrnn.counts.experiment import Experiment
from qgcore.summaries import Displayed, counted, plain, table

if TYPE_CHECKING:
    import pandas as pd

ROWS_SHOWN = 8
NAMES_SHOWN = 12


@dataclass(frozen=True, eq=False, repr=False)
class Characterization(Displayed):
    """A chip as measured. Errors are one standard deviation, and what is unmeasured is NaN.

    ``zz_khz``, ``error_khz`` and ``reported_khz`` follow `couplers`. The other arrays follow
    ``chip.qubits``.
    """

    device: str
    """The backend's name."""
    chip: ChipMap
    """What the device's own calibration reports."""
    zz_khz: np.ndarray
    """ζ = E₁₁ − E₁₀ − E₀₁ + E₀₀: how far one qubit's |1⟩ shifts the other's frequency."""
    error_khz: np.ndarray
    """The error of ``zz_khz``."""
    detuning_khz: np.ndarray
    """A qubit's frequency less its drive's, while all its neighbours are in |0⟩."""
    detuning_error_khz: np.ndarray
    """The error of ``detuning_khz``."""
    t2_us: np.ndarray
    """The dephasing time without an echo, which is also called T2*."""
    t2_error_us: np.ndarray
    """The error of ``t2_us``."""
    t1_us: np.ndarray
    """The relaxation time."""
    t1_error_us: np.ndarray
    """The error of ``t1_us``."""
    qpu_seconds: float
    """What the job was charged or, on a twin, what its device would charge."""
    is_twin: bool
    """Whether the chip was simulated."""
    experiment: Experiment = field(repr=False)
    """The raw counts, on the qubits that were on offer, with times in microseconds."""

    @property
    def couplers(self) -> list[tuple[int, int]]:
        """As pairs of physical qubits."""
        return [(self.chip.qubits[a], self.chip.qubits[b]) for a, b in self.chip.couplers]

    @property
    def reported_khz(self) -> np.ndarray:
        """Each coupler's ζ in the device's own calibration, or NaN if that gives none."""
        return self.chip.zz / 1e3

    @property
    def note(self) -> str | None:
        """What to know about couplers whose ZZ the calibration leaves out."""
        if not (missing := int(np.isnan(self.chip.zz).sum())):
            return None
        effect = ", so the twin gives them none and they should measure zero" * self.is_twin
        couplers = counted(len(self.chip.zz), "coupler")
        return f"The calibration has no ZZ for {missing} of {couplers}{effect}."

    def summary(self) -> dict[str, Any]:
        """The same as JSON data, in which what is unmeasured or unreported is None."""
        couplers, qubits = {"qubits": self.couplers} | self._of_couplers, self._of_qubits
        head = {"device": self.device, "qpu_seconds": self.qpu_seconds, "note": self.note}
        return plain(head | {"couplers": _records(couplers), "qubits": _records(qubits)})

    def to_frame(self, of: str = "couplers") -> "pd.DataFrame":
        """A row for each coupler or, with ``of="qubits"``, for each qubit."""
        import pandas as pd

        check_choice("table", of, ["couplers", "qubits"])
        if of == "qubits":
            return pd.DataFrame(self._of_qubits)
        sources, targets = np.array(self.couplers, int).reshape(-1, 2).T
        return pd.DataFrame({"source": sources, "target": targets} | self._of_couplers)

    def __str__(self) -> str:
        measured = {
            "|ZZ|, kHz": (abs(self.zz_khz), self.error_khz, abs(self.reported_khz)),
            "|Detuning|, kHz": (abs(self.detuning_khz), self.detuning_error_khz, np.empty(0)),
            "T2, µs": (self.t2_us, self.t2_error_us, 1e6 * self.chip.t2),
            "T1, µs": (self.t1_us, self.t1_error_us, 1e6 * self.chip.t1),
        }
        medians = [[name, *map(_median, columns)] for name, columns in measured.items()]
        columns = self.zz_khz, self.error_khz, self.reported_khz
        strongest = [
            [self._names[place], *(_number(column[place]) for column in columns)]
            for place in np.argsort(-abs(self.zz_khz))[:ROWS_SHOWN]
            if not np.isnan(self.zz_khz[place])
        ]
        headline, *cautions = self._notes()
        parts = [
            headline,
            table(["Median", "Measured", "Error", "Reported"], medians),
            table(["Strongest", "ZZ, kHz", "Error", "Reported"], strongest) if strongest else "",
            "\n".join(cautions),
        ]
        return "\n\n".join(filter(None, parts))

    def __repr__(self) -> str:
        return f"<characterization of {self.device}: {counted(len(self.couplers), 'coupler')}>"

    def _notes(self) -> list[str]:
        is_lost, is_dead = np.isnan(self.zz_khz), np.isnan(self.detuning_khz)
        notes = [
            f"{self.device}: measured {(~is_lost).sum()} of {counted(len(is_lost), 'coupler')} and "
            f"{(~is_dead).sum()} of {counted(len(is_dead), 'qubit')} in {self.qpu_seconds:.0f} QPU "
            f"seconds{' (simulated, at no cost)' * self.is_twin}.",
            _unmeasured("Qubit", np.array(self.chip.qubits)[is_dead]),
            _unmeasured("Coupler", self._names[is_lost]),
            self.note,
        ]
        return [note for note in notes if note]

    @property
    def _names(self) -> np.ndarray:
        return np.array([f"{first}–{second}" for first, second in self.couplers], str)

    @property
    def _of_couplers(self) -> dict[str, Any]:
        return self._named("zz_khz", "error_khz", "reported_khz")

    @property
    def _of_qubits(self) -> dict[str, Any]:
        columns = {"qubit": self.chip.qubits} | self._named("detuning_khz", "detuning_error_khz")
        columns |= self._named("t2_us", "t2_error_us", "t1_us", "t1_error_us")
        reported = {"reported_t2_us": 1e6 * self.chip.t2, "reported_t1_us": 1e6 * self.chip.t1}
        return columns | reported

    def _named(self, *names: str) -> dict[str, Any]:
        return {name: getattr(self, name) for name in names}


def _records(columns: dict[str, Any]) -> list[dict[str, Any]]:
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def _median(values: np.ndarray) -> str:
    return "–" if np.isnan(values).all() else _number(np.nanmedian(values))


def _number(value: float) -> str:
    return "–" if np.isnan(value) else f"{value:,.2f}"


def _unmeasured(kind: str, names: np.ndarray) -> str | None:
    if not len(names):
        return None
    rest = f" and {len(names) - NAMES_SHOWN} more" if len(names) > NAMES_SHOWN else ""
    listed = ", ".join(map(str, names[:NAMES_SHOWN])) + rest
    return f"{kind}{'s' * (len(names) > 1)} {listed} could not be measured."
