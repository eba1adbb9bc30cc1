"""What a study has finished. Everything else is worked out from these."""

from dataclasses import dataclass, field
from statistics import fmean
from typing import Any

import numpy as np


@dataclass(frozen=True)
class Proposal:
    """The settings to try as trial ``number``."""

    number: int
    settings: dict[str, Any]
    sampler_notes: dict[str, Any]
    """What Optuna's sampler needs to see again, such as the generation."""


@dataclass(frozen=True)
class Trial(Proposal):
    """How some settings did on validation graphs, which are part of an outer training fold."""

    accuracies: list[float]
    """One for each inner fold."""
    half_width: float
    """Of the bootstrap 95% interval of their mean."""
    loss: float
    parameters: int
    diverged: int
    """How many of its fits did. Such a model gives every class the same probability."""
    seconds: float

    @property
    def accuracy(self) -> float:
        return fmean(self.accuracies)


@dataclass(frozen=True, eq=False)
class Retraining:
    """What trial ``number``'s settings, trained afresh, made of the outer test fold."""

    number: int
    probabilities: np.ndarray
    diverged: int
    seconds: float


@dataclass(eq=False)
class Tuning:
    """The work on one embedder in one outer fold, by trial number."""

    embedder: str
    fold: int
    trials: dict[int, Trial] = field(default_factory=dict)
    retrainings: dict[int, Retraining] = field(default_factory=dict)

    @property
    def name(self) -> str:
        return f"{self.embedder}, fold {self.fold + 1}"

    @property
    def ordered(self) -> list[Trial]:
        return [self.trials[number] for number in sorted(self.trials)]
