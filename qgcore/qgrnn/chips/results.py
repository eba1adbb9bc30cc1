"""What `characterize` found."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from qgcore.backends import ChipMap
from qgcore.qgrnn.counts.experiment import Experiment
from qgcore.summaries import counted, plain, table

ROWS_SHOWN = 8
NAMES_SHOWN = 12


@dataclass(frozen=True, eq=False, repr=False)
class Characterization:
    """A chip as measured. Errors are one standard deviation, and what is unmeasured is NaN.

    The first two arrays follow `couplers`, and the others follow ``chip.qubits``.
    """

    device: str
    chip: ChipMap
    """What the device's own calibration reports."""
    zz_khz: np.ndarray
    """ζ = E₁₁ − E₁₀ − E₀₁ + E₀₀: how far one qubit's |1⟩ shifts the other's frequency."""
    error_khz: np.ndarray
    detuning_khz: np.ndarray
    """A qubit's frequency less its drive's, while all its neighbours are in |0⟩."""
    detuning_error_khz: np.ndarray
    t2_us: np.ndarray
    """The dephasing time without an echo, which is also called T2*."""
    t2_error_us: np.ndarray
    t1_us: np.ndarray
    t1_error_us: np.ndarray
    qpu_seconds: float
    is_twin: bool
    experiment: Experiment = field(repr=False)
    """The raw counts, on the qubits that were on offer, with times in microseconds."""

    @property
    def couplers(self) -> list[tuple[int, int]]:
        """As pairs of physical qubits."""
        return [(self.chip.qubits[a], self.chip.qubits[b]) for a, b in self.chip.couplers]

    @property
    def reported_khz(self) -> np.ndarray:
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
        couplers = {"qubits": self.couplers} | self._named("zz_khz", "error_khz", "reported_khz")
        qubits = {"qubit": self.chip.qubits} | self._named("detuning_khz", "detuning_error_khz")
        qubits |= self._named("t2_us", "t2_error_us", "t1_us", "t1_error_us")
        qubits |= {"reported_t2_us": 1e6 * self.chip.t2, "reported_t1_us": 1e6 * self.chip.t1}
        head = {"device": self.device, "qpu_seconds": self.qpu_seconds, "note": self.note}
        return plain(head | {"couplers": _records(couplers), "qubits": _records(qubits)})

    def __str__(self) -> str:
        names = np.array([f"{first}–{second}" for first, second in self.couplers], str)
        is_lost, is_dead = np.isnan(self.zz_khz), np.isnan(self.detuning_khz)
        measured = {
            "|ZZ|, kHz": (abs(self.zz_khz), self.error_khz, abs(self.reported_khz)),
            "|Detuning|, kHz": (abs(self.detuning_khz), self.detuning_error_khz, np.empty(0)),
            "T2, µs": (self.t2_us, self.t2_error_us, 1e6 * self.chip.t2),
            "T1, µs": (self.t1_us, self.t1_error_us, 1e6 * self.chip.t1),
        }
        medians = [[name, *map(_median, columns)] for name, columns in measured.items()]
        columns = self.zz_khz, self.error_khz, self.reported_khz
        strongest = [
            [names[place], *(_number(column[place]) for column in columns)]
            for place in np.argsort(-abs(self.zz_khz))[: min(ROWS_SHOWN, (~is_lost).sum())]
        ]
        lines = [
            f"{self.device}: measured {(~is_lost).sum()} of {counted(len(names), 'coupler')} and "
            f"{(~is_dead).sum()} of {counted(len(is_dead), 'qubit')} in {self.qpu_seconds:.0f} QPU "
            f"seconds{' (simulated, at no cost)' * self.is_twin}.",
            "",
            table(["Median", "Measured", "Error", "Reported"], medians),
            "",
            strongest and table(["Strongest", "ZZ, kHz", "Error", "Reported"], strongest) + "\n",
            is_dead.any() and f"Unmeasured qubits: {_some(np.array(self.chip.qubits)[is_dead])}.",
            is_lost.any() and f"Unmeasured couplers: {_some(names[is_lost])}.",
            self.note,
        ]
        return "\n".join(line for line in lines if isinstance(line, str)).rstrip()

    def __repr__(self) -> str:
        return f"<characterization of {self.device}: {counted(len(self.couplers), 'coupler')}>"

    def _named(self, *names: str) -> dict[str, Any]:
        return {name: getattr(self, name) for name in names}


def _records(columns: dict[str, Any]) -> list[dict[str, Any]]:
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def _median(values: np.ndarray) -> str:
    return "–" if np.isnan(values).all() else _number(np.nanmedian(values))


def _number(value: float) -> str:
    return "–" if np.isnan(value) else f"{value:,.2f}"


def _some(names: np.ndarray) -> str:
    rest = f" and {len(names) - NAMES_SHOWN} more" if len(names) > NAMES_SHOWN else ""
    return ", ".join(map(str, names[:NAMES_SHOWN])) + rest
