"""Measurement counts, with the settings that produced them."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from qgcore.qgrnn.counts.settings import Settings
from qgcore.storage import PathLike
from qgcore.summaries import counted

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False)
class Experiment:
    """Setting ``sources[k]`` gave ``outcomes[k]`` (qubit 0 most significant) ``counts[k]`` times.

    `run_experiment` makes one, and `load` reads one. Only its tables and files load pandas.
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

    @property
    def shots(self) -> np.ndarray:
        """Of each setting."""
        return np.bincount(self.sources, self.counts).astype(np.int64)

    def to_frame(self) -> "pd.DataFrame":
        """The file's columns, with a row for each outcome that was seen."""
        from qgcore.qgrnn.counts.files import to_frame

        return to_frame(self.settings, self.sources, self.outcomes, self.counts)

    def save(self, path: PathLike, *, force: bool = False) -> None:
        """Write `to_frame` as CSV, with `origin` and the library versions in one further cell."""
        from qgcore.qgrnn.counts.files import write_counts

        write_counts(self.to_frame(), self.origin, self.shots, path, force=force)

    @staticmethod
    def load(source: "PathLike | pd.DataFrame | Experiment") -> "Experiment":
        """Read a CSV file or DataFrame like `to_frame`'s. ``steps`` and ``order`` are optional.

        Rows may come in any order, and those with the same setting and outcome add up.
        """
        if isinstance(source, Experiment):
            return source
        from qgcore.qgrnn.counts.files import read_counts

        return Experiment(*read_counts(source))
