"""Scores on the outer test folds, for any task and metric, and how far they can be trusted."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import ndtri

from qgcore.learning.metrics import METRICS, Metric, mean_of_defined
from qgcore.learning.splits import Split
from qgcore.learning.tasks import Task
from qgcore.study.statistics import ALPHA, Estimate, corrected

JACKKNIFE_BLOCKS = 100
SHUFFLES = 200

Outputs = Sequence[np.ndarray]
"""A model's outputs for the test graphs of each fold."""


@dataclass(frozen=True, eq=False)
class Examiner:
    """It scores with one metric, and leaves out the folds on which that is undefined."""

    task: Task
    metric: str
    truth: np.ndarray
    folds: Sequence[Split]
    is_blind: bool = False
    """Whether it scores `guesses`, for which it takes `Metric.blind`."""

    @cached_property
    def blind(self) -> "Examiner":
        return replace(self, is_blind=True)

    @property
    def sign(self) -> int:
        """What makes a larger difference the better one."""
        return 1 if METRICS[self.metric].higher_is_better else -1

    @cached_property
    def guesses(self) -> Outputs:
        """Those of a model that has seen each fold's training targets, and no graph."""
        truth, task = self.truth, self.task
        return [task.fitted(truth[f.train]).guesses(truth[f.test]) for f in self.folds]

    @cached_property
    def defined(self) -> list[int]:
        return np.flatnonzero(np.isfinite(self.fold_scores(self.guesses))).tolist()

    def fold_scores(self, outputs: Outputs) -> np.ndarray:
        """NaN where the metric is undefined."""
        pairs = zip(self.folds, outputs, strict=True)
        return np.array([self._score(self.truth[fold.test], own) for fold, own in pairs])

    def samples(self, outputs: Outputs) -> np.ndarray:
        """Numbers whose mean is the score, and whose spread tells its error.

        They are the folds' scores or, for a single fold, the jackknife's pseudo-values. Those of
        two models pair up.
        """
        if len(self.defined) != 1:
            return self.fold_scores(outputs)[self.defined]
        truth, own = self.truth[self.folds[self.defined[0]].test], outputs[self.defined[0]]
        if self.metric == "accuracy" and truth.shape[1] == 1:
            return (self.task.target_outputs(own, 0).argmax(axis=1) == truth[:, 0]).astype(float)
        count, score = min(len(truth), JACKKNIFE_BLOCKS), self._score(truth, own)
        is_kept = np.arange(len(truth)) % count != np.arange(count)[:, None]
        without = mean_of_defined(self.task.target_scores(truth, own, self._scorer, 1.0 * is_kept))
        values = score + (count - 1) * (without.mean() - without)
        return values if np.isfinite(values).all() else np.array([score])

    def estimate(self, samples: np.ndarray, comparisons: int = 1) -> Estimate:
        """The mean of `samples`, or of the differences of two models', with its interval."""
        if not self.defined:
            return Estimate(np.nan, np.nan, np.nan)
        # Samples that agree by chance are no proof: they differ by at least one graph's worth.
        least_variance = (
            self._scale / np.mean([len(self.folds[f].test) for f in self.defined])
        ) ** 2
        if len(self.defined) == 1:
            least_variance *= len(samples)
        return corrected(samples, self._overlap, least_variance, comparisons)

    def beats_guessing(self, outputs: Outputs, comparisons: int) -> bool:
        """Whether it scores above guessing, and clearly above its own outputs dealt at random."""
        scores = self.fold_scores(outputs)[self.defined]
        if self.sign * np.mean(scores - self.blind.fold_scores(self.guesses)[self.defined]) <= 0:
            return False
        rng, repeats = np.random.default_rng(0), max(20, SHUFFLES // len(self.defined))
        pairs = [(self.truth[self.folds[fold].test], outputs[fold]) for fold in self.defined]
        shuffled = np.array(
            [[self._score(t, rng.permutation(own)) for t, own in pairs] for _ in range(repeats)]
        )
        error = np.sqrt(shuffled.var(axis=0, ddof=1).mean() * (1 / len(scores) + self._overlap))
        lead = self.sign * (scores.mean() - shuffled.mean())
        return bool(lead > 1e-9 * self._scale + error * ndtri(1 - ALPHA / comparisons))

    @cached_property
    def _overlap(self) -> float:
        """Test graphs for each training graph, if there are several folds to share them."""
        tested, trained = np.sum([(len(f.test), len(f.train)) for f in self.folds], axis=0)
        return float(tested / trained) if len(self.defined) > 1 else 0

    @cached_property
    def _scale(self) -> float:
        """About what knowing every target would gain: 1, unless the metric has their units."""
        return 1 if self.sign > 0 else float(np.nanmean(self.fold_scores(self.guesses)))

    @cached_property
    def _scorer(self) -> Metric:
        return METRICS[self.metric].blind if self.is_blind else METRICS[self.metric]

    def _score(self, truth: np.ndarray, outputs: np.ndarray) -> float:
        return self.task.score(truth, outputs, self._scorer)
