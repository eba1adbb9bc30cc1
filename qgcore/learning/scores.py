"""Scores over folds, each with an interval and beside the trivial baseline."""

from collections.abc import Iterator, Mapping, Sequence
from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np
from numpy import ndarray

from qgcore.learning.metrics import METRICS, Metric, mean_of_defined
from qgcore.learning.tasks import Task

RESAMPLES = 500
WEIGHTS_AT_ONCE = 2**21
SCORE_HEADER = ("Metric", "Score", "95% interval", "Guessing")


class Answers(NamedTuple):
    """What one model made of some graphs."""

    task: Task
    truth: ndarray
    outputs: ndarray
    units: ndarray
    """For each graph, what the bootstrap draws: its position among all graphs, or its group."""


class MetricScore(NamedTuple):
    """Means leave out the folds and targets for which the metric is undefined, which are NaN."""

    score: float
    interval: tuple[float, float]
    """At 95%. It covers the luck of the test sample, and not that of training."""
    baseline: float
    fold_scores: list[float]
    target_scores: list[float]

    def __str__(self) -> str:
        if np.isnan(self.score):
            return "undefined (it needs graphs whose targets differ)"
        score, low, high, baseline = figures(self.score, *self.interval, self.baseline)
        return f"{score} (95% interval {low} to {high}; guessing {baseline})"


def score_all(tests: Sequence[Answers], *, grouped: bool = False) -> dict[str, MetricScore]:
    """Every metric of the task, the headline first. A unit counts once, however often tested."""
    task = tests[0].task
    resampled: dict[str, list[ndarray]] = {name: [] for name in (task.metric, *task.metrics)}
    units = np.unique(np.concatenate([test.units for test in tests]))
    for counts in _resamples(len(units), sum(len(test.units) for test in tests)):
        weights = [counts[:, np.searchsorted(units, test.units)] for test in tests]
        for name, scores in resampled.items():
            scores.append(_overall(_grid(tests, name, weights)))
    guesses = [test._replace(outputs=test.task.guesses(test.truth)) for test in tests]
    found = {}
    for name, scores in resampled.items():
        grid, spread = _grid(tests, name)[..., 0], np.concatenate(scores)
        score, defined = float(_overall(grid)), spread[np.isfinite(spread)]
        low, high = np.quantile(defined, [0.025, 0.975]) if defined.size else (np.nan, np.nan)
        if name == "accuracy" and len(grid.T) == 1 and not grouped:
            low, high = _wilson(score, len(units))
        found[name] = MetricScore(
            score,
            (float(np.minimum(low, score)), float(np.maximum(high, score))),
            float(_overall(_grid(guesses, METRICS[name].blind))[0]),
            mean_of_defined(grid.T).tolist(),
            mean_of_defined(grid).tolist(),
        )
    return found


def score_summary(task: Task, scores: Mapping[str, MetricScore]) -> dict[str, Any]:
    """The task, its headline and all its metrics, by their keys in JSON."""
    metrics = {name: score._asdict() for name, score in scores.items()}
    headline = metrics.get(task.metric, {})
    return {
        "task": task.name,
        "metric": task.metric,
        **{key: headline.get(key) for key in ("score", "interval", "baseline")},
        "accuracy": metrics.get("accuracy", {}).get("score"),
        "metrics": metrics,
    }


def score_rows(scores: Mapping[str, MetricScore]) -> list[list[str]]:
    """A row under `SCORE_HEADER` for each metric that is defined."""
    rows = []
    for name, own in scores.items():
        if np.isfinite(own.score):
            score, low, high, baseline = figures(own.score, *own.interval, own.baseline)
            rows.append([METRICS[name].title, score, f"{low} to {high}", baseline])
    return rows


def figures(*scores: float) -> list[str]:
    """Three decimals, or three digits where a target's units make the largest unreadable.

    >>> figures(0.76, 0.0041, float("nan")), figures(3.14159e-5), figures(123456.7)
    (['0.760', '0.004', 'undefined'], ['3.14e-05'], ['1.23e+05'])
    """
    largest = max((abs(score) for score in scores if np.isfinite(score)), default=0)
    spec = "z.3f" if 0.01 <= largest < 1e4 or not largest else ".3g"
    return ["undefined" if np.isnan(score) else f"{score:{spec}}" for score in scores]


def figure(score: float) -> str:
    return figures(score)[0]


def _grid(
    tests: Sequence[Answers], metric: str | Metric, weights: list[ndarray] | None = None
) -> ndarray:
    """(folds, targets, resamples)"""
    return np.array(
        [
            task.target_scores(truth, outputs, metric, weights[fold] if weights else None)
            for fold, (task, truth, outputs, _) in enumerate(tests)
        ]
    )


def _overall(grid: ndarray) -> ndarray:
    """The mean over folds of the mean over targets."""
    return mean_of_defined(mean_of_defined(grid.swapaxes(0, 1)))


def _resamples(n_units: int, n_graphs: int) -> Iterator[ndarray]:
    """How often each unit is drawn, for a few resamples at a time."""
    rng = np.random.default_rng(0)
    parts = min(RESAMPLES, 1 + RESAMPLES * n_graphs // WEIGHTS_AT_ONCE)
    for part in np.array_split(range(RESAMPLES), parts):
        draws = rng.integers(n_units, size=(len(part), n_units))
        yield np.array([np.bincount(row, minlength=n_units) for row in draws], float)


def _wilson(share: float, count: int) -> tuple[float, float]:
    weight = NormalDist().inv_cdf(0.975) ** 2 / count
    centre, margin = share + weight / 2, (weight * share * (1 - share) + weight**2 / 4) ** 0.5
    return max(0, (centre - margin) / (1 + weight)), min(1, (centre + margin) / (1 + weight))
