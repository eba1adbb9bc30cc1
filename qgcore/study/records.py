"""What a study has finished. Everything else is worked out from these."""

from dataclasses import dataclass, field
from math import nan
from statistics import fmean
from typing import Any

import numpy as np

from qgcore.study.arms import Arm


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

    scores: list[float]
    """By the study's metric, for each inner fold on which that is defined."""
    half_width: float
    """Of the bootstrap 95% interval of their mean."""
    loss: float
    parameters: int
    diverged: int
    """How many of its fits did. Such a model guesses."""
    seconds: float

    @property
    def score(self) -> float:
        return fmean(self.scores) if self.scores else nan


@dataclass(frozen=True, eq=False)
class Retraining:
    """What trial ``number``'s settings, trained afresh, made of the outer test fold."""

    number: int
    outputs: np.ndarray
    diverged: int
    seconds: float


@dataclass(eq=False)
class Tuning:
    """The work on one arm in one outer fold, by trial number."""

    arm: Arm
    fold: int
    trials: dict[int, Trial] = field(default_factory=dict)
    retrainings: dict[int, Retraining] = field(default_factory=dict)

    @property
    def name(self) -> str:
        return f"{self.arm.name}, fold {self.fold + 1}"

    @property
    def ordered(self) -> list[Trial]:
        return [self.trials[number] for number in sorted(self.trials)]
