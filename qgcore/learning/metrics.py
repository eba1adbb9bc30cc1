"""The metrics of one target. They equal scikit-learn's, and score many resamples in one call.

Each takes the truth (graphs,), the outputs and weights (resamples, graphs), and gives a score for
each resample. Outputs are probabilities (graphs, classes), or values (graphs,).
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from math import inf

import numpy as np
from numpy import ndarray
from scipy.special import digamma

Scorer = Callable[[ndarray, ndarray, ndarray], ndarray]


@dataclass(frozen=True)
class Metric:
    title: str
    function: Scorer
    bounds: tuple[float, float] = (0, 1)
    higher_is_better: bool = True
    needs_variety: bool = True
    """Whether it is undefined for graphs that all have the same class or value."""
    by_chance: Scorer | None = None
    """The score of the best blind guess, if a model could beat a constant one by mere noise."""

    @property
    def blind(self) -> "Metric":
        """The metric of a guesser, whose outputs are the training mean or the classes' shares."""
        return replace(self, function=self.by_chance or self.function)

    def __call__(self, truth: ndarray, outputs: ndarray, weights: ndarray) -> ndarray:
        """NaN for a resample in which it is undefined."""
        if not len(truth):
            return np.full(len(weights), np.nan)
        with np.errstate(invalid="ignore", divide="ignore"):
            scores = self.function(truth, outputs, weights)
        if self.needs_variety:
            present = weights > 0
            is_other = truth != truth[present.argmax(axis=1), None]
            scores[~(present & is_other).any(axis=1)] = np.nan
        return scores


def mean_of_defined(scores: ndarray | list) -> ndarray:
    """The mean along the first axis, leaving out NaN."""
    with np.errstate(invalid="ignore"):
        return np.nansum(scores, axis=0) / np.isfinite(scores).sum(axis=0)


def _mean(values: ndarray, weights: ndarray) -> ndarray:
    return ((weights @ values).T / weights.sum(axis=1)).T


def _accuracy(truth: ndarray, probabilities: ndarray, weights: ndarray) -> ndarray:
    return _mean(probabilities.argmax(axis=1) == truth, weights)


def _balanced_accuracy(truth: ndarray, probabilities: ndarray, weights: ndarray) -> ndarray:
    members = truth[:, None] == np.unique(truth)
    found = members & (probabilities.argmax(axis=1) == truth)[:, None]
    return mean_of_defined((weights @ found / (weights @ members)).T)


def _positive_classes(probabilities: ndarray) -> range:
    """The second of two classes, or else each in turn against the rest."""
    return range(probabilities.shape[1] == 2, probabilities.shape[1])


def _f1(truth: ndarray, probabilities: ndarray, weights: ndarray) -> ndarray:
    classes = _positive_classes(probabilities)
    actual, called = truth[:, None] == classes, probabilities.argmax(axis=1)[:, None] == classes
    hits = weights @ (actual & called)
    return mean_of_defined((2 * hits / (weights @ actual + weights @ called)).T)


def _f1_by_chance(truth: ndarray, shares: ndarray, weights: ndarray) -> ndarray:
    """Of two classes it is best always to call the positive one, and of more, each at its share."""
    classes = _positive_classes(shares)
    actual = _mean(truth[:, None] == classes, weights)
    called = shares[0] if len(classes) > 1 else 1
    return mean_of_defined((2 * actual * called / (actual + called)).T)


def _area(
    under: Callable[[ndarray, ndarray], ndarray],
    truth: ndarray,
    probabilities: ndarray,
    weights: ndarray,
) -> ndarray:
    """``under`` gets the positives and negatives at each threshold, from the highest down."""
    areas = []
    for positive in _positive_classes(probabilities):
        order = np.argsort(-probabilities[:, positive])
        ranked = weights[:, order]
        starts = np.flatnonzero(np.diff(probabilities[order, positive], prepend=inf))
        positives = np.add.reduceat(ranked * (truth[order] == positive), starts, axis=1)
        areas.append(under(positives, np.add.reduceat(ranked, starts, axis=1) - positives))
    return mean_of_defined(areas)


def _under_roc(positives: ndarray, negatives: ndarray) -> ndarray:
    above = positives.cumsum(axis=1) - positives / 2
    return np.vecdot(above, negatives) / (positives.sum(axis=1) * negatives.sum(axis=1))


def _under_precision(positives: ndarray, negatives: ndarray) -> ndarray:
    precision = positives.cumsum(axis=1) / (positives + negatives).cumsum(axis=1)
    return np.nansum(precision * positives, axis=1) / positives.sum(axis=1)


def _precision_by_chance(truth: ndarray, shares: ndarray, weights: ndarray) -> ndarray:
    """The mean over all rankings, which in a small sample is well above the positives' share.

    A positive at rank k counts itself, and the k − 1 above it at the share of the other positives.
    """
    count = weights.sum(axis=1)
    positives = (weights @ (truth[:, None] == _positive_classes(shares))).T
    own = (digamma(count + 1) + np.euler_gamma) / count  # The mean of 1 / k.
    expected = own + (1 - own) * (positives - 1) / (count - 1)
    return mean_of_defined(np.where(positives > 0, expected, np.nan))


def _rmse(truth: ndarray, values: ndarray, weights: ndarray) -> ndarray:
    return np.sqrt(_mean((values - truth) ** 2, weights))


def _mae(truth: ndarray, values: ndarray, weights: ndarray) -> ndarray:
    return _mean(np.abs(values - truth), weights)


def _r2(truth: ndarray, values: ndarray, weights: ndarray) -> ndarray:
    centred = truth - truth.mean()
    variance = _mean(centred**2, weights) - _mean(centred, weights) ** 2
    return 1 - _mean((values - truth) ** 2, weights) / variance


CLASS_METRICS = {
    "accuracy": Metric("Accuracy", _accuracy, needs_variety=False),
    "balanced-accuracy": Metric("Balanced accuracy", _balanced_accuracy),
    "f1": Metric("F1", _f1, by_chance=_f1_by_chance),
    "roc-auc": Metric("ROC-AUC", partial(_area, _under_roc)),
    "pr-auc": Metric("PR-AUC", partial(_area, _under_precision), by_chance=_precision_by_chance),
}
VALUE_METRICS = {
    "rmse": Metric("RMSE", _rmse, (0, inf), higher_is_better=False, needs_variety=False),
    "mae": Metric("MAE", _mae, (0, inf), higher_is_better=False, needs_variety=False),
    "r2": Metric("R²", _r2, (-inf, 1)),
}
METRICS = CLASS_METRICS | VALUE_METRICS
