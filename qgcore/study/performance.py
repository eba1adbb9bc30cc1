"""How one arm of a study did on the test graphs."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from qgcore.learning.scores import figures
from qgcore.study.records import Trial
from qgcore.study.statistics import Estimate


@dataclass(frozen=True, eq=False)
class Finalist:
    """The model that was selected in one fold, on that fold's test graphs."""

    embedder: str
    """The arm's name."""
    trials: list[Trial]
    """Those that were retrained and averaged."""
    outputs: np.ndarray = field(repr=False)
    """Probabilities or values."""
    scores: dict[str, float] = field(default_factory=dict)
    """By metric, with NaN for one that this fold leaves undefined."""

    @property
    def accuracy(self) -> float | None:
        return self.scores.get("accuracy")

    @property
    def parameters(self) -> int:
        return sum(trial.parameters for trial in self.trials)


@dataclass(frozen=True, eq=False)
class Performance:
    """How an arm did: means over the outer test folds, with 95% intervals.

    ``score`` and ``interval`` are those of the study's ``metric``, and ``parameters`` is the size
    of the models that were tested.
    """

    metric: str
    score: float
    interval: tuple[float, float]
    parameters: float
    parameters_interval: tuple[float, float] = field(repr=False)
    metrics: dict[str, Estimate] = field(repr=False)
    """Every metric of the task, the headline first."""
    folds: list[Finalist] = field(repr=False)

    @property
    def accuracy(self) -> float | None:
        return self.metrics["accuracy"].mean if "accuracy" in self.metrics else None

    @property
    def fold_scores(self) -> list[float]:
        return [fold.scores[self.metric] for fold in self.folds]

    def summary(self, guessing: "Performance") -> dict[str, Any]:
        metrics = {
            name: {"score": mean, "interval": interval, "baseline": guessing.metrics[name].mean}
            for name, (mean, *interval) in self.metrics.items()
        }
        return metrics[self.metric] | {
            "fold_scores": self.fold_scores,
            "parameters": self.parameters,
            "accuracy": self.accuracy,
            "fold_accuracies": [fold.accuracy for fold in self.folds],
            "metrics": metrics,
        }

    def columns(self) -> dict[str, float]:
        """Each metric and the parameters, each followed by the two ends of its interval."""
        estimates = self.metrics | {"parameters": (self.parameters, *self.parameters_interval)}
        return {
            name + end: value
            for name, estimate in estimates.items()
            for end, value in zip(("", "_low", "_high"), estimate, strict=True)
        }

    def cells(self) -> tuple[str, str, str]:
        """The score, its interval and the parameters, as text."""
        score, low, high = figures(self.score, *self.interval)
        return score, f"{low} to {high}", f"{self.parameters:,.0f}"
