"""What a comparison found, as objects, a table and JSON data."""

from dataclasses import asdict, dataclass, field
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from qgcore.backends import Usage
from qgcore.compare.workload import Assessment, Workload
from qgcore.storage import versions
from qgcore.summaries import Displayed, table

if TYPE_CHECKING:
    import pandas as pd

FORMAT, VERSION = "qgcore comparison", 1

Status = Literal["agrees", "reference", "differs", "noisy", "unavailable", "failed"]

HEADER = (
    "Backend",
    "Result",
    "Computed by",
    "Error",
    "Gradient error",
    "Seconds",
    "Circuits",
    "Shots",
)


@dataclass(frozen=True)
class BackendResult:
    """One backend's part in a comparison."""

    name: str
    status: Status
    """``noisy`` is ``differs`` on a backend that declares its noise. ``unavailable`` could not
    start or refused the work, and ``failed`` broke down during it. ``reference`` supplied
    the exact answer itself."""
    problem: str | None = None
    computed_by: str = ""
    score: Assessment | None = None
    seconds: float | None = None
    first_seconds: float | None = None
    """Of the first run, which includes translation and compilation."""
    usage: Usage = field(default_factory=Usage)
    shots_per_circuit: int | None = None
    versions: dict[str, str] = field(default_factory=dict)

    @property
    def agrees(self) -> bool:
        return self.status == "agrees"

    @property
    def max_error(self) -> float | None:
        return self.score.values.max_error if self.score else None

    @property
    def gradient_error(self) -> float | None:
        return self.score.gradient.max_error if self.score and self.score.gradient else None

    @property
    def signal(self) -> float | None:
        return self.score.signal.found.item() if self.score and self.score.signal else None

    def summary(self) -> dict[str, Any]:
        score = self.score
        return {
            "name": self.name,
            "status": self.status,
            "available": self.status != "unavailable",
            "agrees": self.agrees,
            "problem": self.problem,
            "computed_by": self.computed_by or None,
            "max_error": self.max_error,
            "max_deviation": score and score.values.max_deviation,
            "gradient_error": self.gradient_error,
            "gradient_deviation": score and score.gradient and score.gradient.max_deviation,
            "signal": self.signal,
            "seconds": self.seconds,
            "first_seconds": self.first_seconds,
            **asdict(self.usage),
            "shots_per_circuit": self.shots_per_circuit,
            **(score.notes if score else {}),
            "versions": self.versions,
        }

    def cells(self) -> list[str]:
        """The row under `HEADER`, which stops short if the backend gave no answer."""
        if not self.score:
            return [self.name, self.status]
        errors = [
            "–" if not part
            else f"{part.max_error:.1e}" if part.max_deviation is None
            else f"{part.max_error:.2g} ({part.max_deviation:.1f}σ)"
            for part in (self.score.values, self.score.gradient)
        ]  # fmt: skip
        shots = f"{self.usage.shots:,}" if self.shots_per_circuit else "exact"
        seconds = np.format_float_positional(self.seconds or 0, 3, fractional=False, trim="-")
        costs = [seconds, f"{self.usage.circuits:,}", shots]
        return [self.name, self.status, self.computed_by or "–", *errors, *costs]

    def remarks(self) -> str:
        """The problem, or the workload's notes, in words."""
        notes = dict(self.score.notes if self.score else {})
        if self.signal is not None and self.status in ("noisy", "differs"):
            notes["signal_left"] = self.signal
        return self.problem or ", ".join(
            f"{name.replace('_', ' ')} {format(value, '.1%' if isinstance(value, float) else '')}"
            for name, value in notes.items()
        )


@dataclass(frozen=True, repr=False)
class Comparison(Displayed):
    """What `compare_backends` returns. ``comparison["cirq"]`` is that backend's row."""

    workload: Workload
    """What every backend was given to do."""
    rows: tuple[BackendResult, ...]
    """One for each backend, in the order in which they ran."""

    def __getitem__(self, name: str) -> BackendResult:
        return {row.name: row for row in self.rows}[name]

    @property
    def passed(self) -> bool:
        """Whether some backend ran, none broke down, and only declared noise made any differ."""
        is_sound = all(row.status not in ("differs", "failed") for row in self.rows)
        return is_sound and any(row.score for row in self.rows)

    @property
    def verdict(self) -> str:
        """Which backends agree with the exact answer, and which do not, in words."""
        sentences = []
        for status, (one, many) in _VERDICTS.items():
            if names := [row.name for row in self.rows if row.status == status]:
                listed = " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))
                sentences.append(f"{listed} {many if len(names) > 1 else one}.")
        return " ".join(sentences)

    def summary(self) -> dict[str, Any]:
        """Everything but the individual values, as JSON data."""
        return {
            "format": FORMAT,
            "version": VERSION,
            "workload": {"title": self.workload.title, **self.workload.settings},
            "passed": self.passed,
            "backends": [row.summary() for row in self.rows],
            "versions": versions("numba"),
        }

    def to_frame(self) -> "pd.DataFrame":
        """A row for each backend, by name, with the columns that `summary` gives it."""
        import pandas as pd

        frame = pd.DataFrame([row.summary() for row in self.rows])
        return frame.drop(columns="versions").set_index("name")

    def _shown(self) -> "pd.DataFrame":
        import pandas as pd

        cells = [dict(zip(HEADER, row.cells(), strict=False)) for row in self.rows]
        return pd.DataFrame(cells, columns=list(HEADER))

    def _notes(self) -> list[str]:
        return [self.workload.title, self.verdict, *self._remarks()]

    def _remarks(self) -> list[str]:
        return [f"{row.name}: {row.remarks()}" for row in self.rows if row.remarks()]

    def __str__(self) -> str:
        grid = table(HEADER, [row.cells() for row in self.rows])
        return "\n".join([self.workload.title, "", grid, "", *self._remarks(), self.verdict])

    __repr__ = __str__


_VERDICTS = {
    "agrees": ("agrees with the exact answer", "agree with the exact answer"),
    "reference": (
        "supplied the exact answer, and so was not checked",
        "supplied the exact answer, and so were not checked",
    ),
    "noisy": ("is measurably noisy", "are measurably noisy"),
    "differs": ("differs from the exact answer", "differ from the exact answer"),
    "failed": ("failed", "failed"),
    "unavailable": ("is unavailable", "are unavailable"),
}
