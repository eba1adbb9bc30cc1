"""Measurement counts, with the settings that produced them."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from qgcore.errors import InputError, check_choice
from qgcore.qgrnn.counts.settings import BITS, LOST, BitOrder, Settings, digits
from qgcore.qgrnn.fitting.results import BIT_ORDERS
from qgcore.storage import PathLike
from qgcore.summaries import MOST_ROWS_SHOWN, Displayed, counted

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False)
class Experiment(Displayed):
    """Measurement counts, with the preparation, time and bases of each setting that was measured.

    `run_experiment` makes one, `load` reads one from a file or a table, and `from_results` takes
    one from an SDK's results. `to_frame` gives its contents.

    Attributes:
        settings: What was prepared and measured, with a row for each setting.
        sources: For each row of ``outcomes``, the number of its setting.
        outcomes: Rows with a 0, a 1 or, for no outcome, a 2 for each qubit.
        counts: How often each row was seen.
        origin: Where the counts came from, as far as that is known.
    """

    settings: Settings = field(repr=False)
    sources: np.ndarray = field(repr=False)
    outcomes: np.ndarray = field(repr=False)
    counts: np.ndarray = field(repr=False)
    origin: Mapping[str, Any] = field(default_factory=dict)

    def __str__(self) -> str:
        steps = int(self.settings.steps.max())
        up_to = "up to " if self.settings.steps.min() < steps else ""
        return (
            f"{counted(len(self.settings.times), 'setting')} of {counted(self.n_nodes, 'node')}, "
            f"{counted(int(self.counts.sum()), 'shot')} in all, "
            + (up_to + counted(steps, "Trotter step") if steps else "exact evolution")
        )

    @property
    def n_nodes(self) -> int:
        return self.settings.prepare_bases.shape[1]

    @cached_property
    def shots(self) -> np.ndarray:
        """The number of shots in each setting."""
        return np.bincount(self.sources, self.counts).astype(np.int64)

    @cached_property
    def has_gaps(self) -> bool:
        return bool(self.outcomes.max() == LOST)

    @cached_property
    def by_qubit(self) -> np.ndarray:
        return np.ascontiguousarray(self.outcomes.T)

    @property
    def by_time(self) -> "Experiment":
        """The same experiment with its settings in order of time."""
        if (np.diff(self.settings.times) >= 0).all():
            return self
        rising = np.argsort(self.settings.times, kind="stable")
        sources = np.argsort(rising)[self.sources]
        return replace(self, settings=self.settings.take(rising), sources=sources)

    @cached_property
    def spins(self) -> tuple[np.ndarray, np.ndarray]:
        """For each qubit and setting, the mean of ±1 outcomes, and how many shots gave one."""
        zeros, ones = np.transpose(
            [
                np.bincount(3 * self.sources + own, self.counts, 3 * len(self.shots)).reshape(-1, 3)
                for own in self.by_qubit
            ],
            (2, 0, 1),
        )[:2]
        return (zeros - ones) / (zeros + ones).clip(min=1), zeros + ones

    def on(self, qubits: np.ndarray) -> "Experiment":
        """The counts of some qubits alone."""
        return replace(self, settings=self.settings.on(qubits), outcomes=self.outcomes[:, qubits])

    def to_frame(self) -> "pd.DataFrame":
        """The file's columns, with a row for each outcome that was seen."""
        from qgcore.qgrnn.counts.files import to_frame

        return to_frame(self.settings, self.sources, self.outcomes, self.counts)

    def _notes(self) -> list[str]:
        return [f"{self}.", "These are its first rows." * (len(self.counts) > MOST_ROWS_SHOWN)]

    def _shown(self) -> "pd.DataFrame":
        """The whole table of a wide experiment takes hundreds of megabytes."""
        first = (own[:MOST_ROWS_SHOWN] for own in (self.sources, self.outcomes, self.counts))
        sources, outcomes, counts = first
        return Experiment(self.settings, sources, outcomes, counts).to_frame()

    def save(self, path: PathLike, *, force: bool = False) -> None:
        """Write `to_frame` as CSV, with `origin` and the library versions in one further cell."""
        from qgcore.qgrnn.counts.files import write_counts

        write_counts(self.to_frame(), self.origin, self.shots, path, force=force)

    @staticmethod
    def load(
        source: "PathLike | pd.DataFrame | Experiment", bit_order: BitOrder = "qgcore"
    ) -> "Experiment":
        """Read a CSV file or DataFrame like `to_frame`'s. ``steps`` and ``order`` are optional.

        Rows may come in any order, and those with the same setting and outcome add up.
        ``bit_order`` says where qubit 0 is: leftmost, rightmost in every string (``qiskit``), or
        rightmost in the outcomes alone (``qiskit-outcomes``).
        """
        check_choice("bit order", bit_order, BIT_ORDERS)
        if isinstance(source, Experiment):
            if bit_order != "qgcore":
                raise InputError("An Experiment has its bits in order already. Drop bit_order.")
            return source
        from qgcore.qgrnn.counts.files import read_counts

        return Experiment(*read_counts(source, bit_order))

    @staticmethod
    def from_counts(
        settings: Settings, counts: Sequence[Mapping[str, int]], origin: Mapping[str, Any]
    ) -> "Experiment":
        """From what a backend answers for each setting, unchecked."""
        rows = [sorted(own.items()) for own in counts]
        sources = np.repeat(np.arange(len(rows)), list(map(len, rows)))
        outcomes = digits([outcome for own in rows for outcome, _ in own], BITS)
        tallies = np.array([tally for own in rows for _, tally in own], np.int64)
        return Experiment(settings, sources, outcomes, tallies, origin)

    @staticmethod
    def from_results(
        results: Any,
        times: ArrayLike,
        prepare_basis: str | Iterable[str],
        prepare_bits: str | Iterable[str],
        measure_basis: str | Iterable[str],
        *,
        steps: int = 0,
        bit_order: BitOrder | None = None,
    ) -> "Experiment":
        """From Qiskit's or Cirq's results, with a time and three strings for each circuit.

        One string serves every circuit, and each has qubit 0 leftmost. Each SDK's order of bits is
        known. That of plain dictionaries of counts is not, so they need a ``bit_order``.

        >>> print(Experiment.from_results([{"01": 7}], [0.5], "ZZ", "00", "XZ", bit_order="qiskit"))
        1 setting of 2 nodes, 7 shots in all, exact evolution
        """
        from qgcore.qgrnn.counts.sdk_results import to_table

        words = prepare_basis, prepare_bits, measure_basis
        table, order = to_table(results, times, words, steps, bit_order)
        return replace(Experiment.load(table), origin={"bit_order": order})
