"""Intervals and Pareto fronts."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import stdtrit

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


def corrected(
    samples: np.ndarray, overlap: float, least_variance: float, comparisons: int = 1
) -> Estimate:
    """The mean, and Nadeau and Bengio's t interval for overlapping training sets.

    Args:
        overlap: The test graphs of a fold for each of its training graphs.
        comparisons: How many such intervals must all hold at once, by Bonferroni's bound.
    """
    mean, count = float(samples.mean()), len(samples)
    if count < 2:
        return Estimate(mean, -np.inf, np.inf)
    error = np.sqrt(max(samples.var(ddof=1), least_variance) * (1 / count + overlap))
    margin = float(error * stdtrit(count - 1, 1 - ALPHA / 2 / comparisons))
    return Estimate(mean, mean - margin, mean + margin)


def pareto_front(gains: ArrayLike) -> np.ndarray:
    """The indices of the rows that no other row beats, where larger is better in each column.

    >>> pareto_front([[1, 3], [2, 2], [1, 2]]).tolist()
    [0, 1]
    """
    gains = np.asarray(gains)
    is_beaten = [((gains >= row).all(axis=1) & (gains > row).any(axis=1)).any() for row in gains]
    return np.flatnonzero(np.logical_not(is_beaten))
