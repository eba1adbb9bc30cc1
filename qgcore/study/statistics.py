"""Intervals and Pareto fronts."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtri, stdtrit

ALPHA = 0.05
RESAMPLES = 9_999


class Estimate(NamedTuple):
    mean: float
    low: float
    high: float

    def clipped(self, least: float, most: float) -> "Estimate":
        return Estimate(self.mean, max(self.low, least), min(self.high, most))


def bootstrap(values: ArrayLike) -> Estimate:
    """The mean and its 95% percentile interval. Unlike BCa, it exists when all values are equal.

    >>> bootstrap([0.5, 0.5, 0.5])
    Estimate(mean=0.5, low=0.5, high=0.5)
    """
    values = np.asarray(values, dtype=float)
    means = np.random.default_rng(0).choice(values, (RESAMPLES, len(values))).mean(axis=1)
    mean, (low, high) = float(values.mean()), np.quantile(means, [ALPHA / 2, 1 - ALPHA / 2])
    return Estimate(mean, min(float(low), mean), max(float(high), mean))


def corrected(scores: Sequence[np.ndarray], overlap: float, comparisons: int = 1) -> Estimate:
    """The mean over folds, and Nadeau and Bengio's t interval for overlapping training sets.

    Args:
        scores: For each fold, a whole number for each test graph: whether a model was right, or
            the difference of that between two models.
        overlap: The test graphs of a fold for each of its training graphs.
        comparisons: How many such intervals must all hold at once, by Bonferroni's bound.
    """
    one_graph = 1 / np.mean([len(fold) for fold in scores])
    if len(scores) > 1:
        # Folds that agree by chance are no proof: their spread is at least one graph's worth.
        samples, least_variance = np.array([fold.mean() for fold in scores]), one_graph**2
    else:
        samples, least_variance, overlap = scores[0], one_graph, 0
    mean, count = float(samples.mean()), len(samples)
    if count < 2:
        return Estimate(mean, -np.inf, np.inf)
    error = np.sqrt(max(samples.var(ddof=1), least_variance) * (1 / count + overlap))
    margin = float(error * stdtrit(count - 1, 1 - ALPHA / 2 / comparisons))
    return Estimate(mean, mean - margin, mean + margin)


def is_above_zero(scores: Sequence[np.ndarray], overlap: float, comparisons: int) -> bool:
    """A one-sided test with the arguments of `corrected`, for a model's lead over guessing.

    It takes a fold's variance from that fold's graphs, so that two folds are enough to tell.
    """
    variance = np.mean([max(fold.var(), 1 / len(fold)) / len(fold) for fold in scores])
    error = np.sqrt(variance * (1 / len(scores) + overlap * (len(scores) > 1)))
    return bool(np.mean([fold.mean() for fold in scores]) > error * ndtri(1 - ALPHA / comparisons))


def pareto_front(gains: ArrayLike) -> np.ndarray:
    """The indices of the rows that no other row beats, where larger is better in each column.

    >>> pareto_front([[1, 3], [2, 2], [1, 2]]).tolist()
    [0, 1]
    """
    gains = np.asarray(gains)
    is_beaten = [((gains >= row).all(axis=1) & (gains > row).any(axis=1)).any() for row in gains]
    return np.flatnonzero(np.logical_not(is_beaten))
