"""Held-out predictions against the truth: the confusion matrix, ROC curves and parity plots."""

from collections.abc import Callable
from math import ceil

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from sklearn.metrics import confusion_matrix, roc_curve

from qgcore.learning.folds import CrossValidation
from qgcore.learning.scores import figure as written
from qgcore.reports.style import COLORS, INK, MUTED, literal, styled_figure

MOST_PANELS = 16
MOST_CLASSES_NAMED = 30


def plot_confusion(result: CrossValidation) -> Figure:
    """Counts over all folds, shaded by their share of the true class."""
    names, (truth, outputs) = result.task.class_names, _pooled(result)
    counts = confusion_matrix(truth[:, 0], outputs.argmax(axis=1), labels=range(len(names)))
    shares = counts / counts.sum(axis=1, keepdims=True).clip(1)
    side = min(3.2 + 0.3 * len(names), 10)
    with styled_figure(side, side) as figure:
        axes = figure.subplots()
        axes.imshow(shares, cmap="Blues", vmin=0, vmax=1)
        axes.set(xlabel="Predicted", ylabel="True", title="Held-out graphs")
        axes.grid(visible=False)
        if len(names) <= MOST_CLASSES_NAMED:
            labels = [literal(name) for name in names]
            axes.set_xticks(range(len(names)), labels, rotation=45 * (len("".join(names)) > 24))
            axes.set_yticks(range(len(names)), labels)
            for (row, column), count in np.ndenumerate(counts):
                ink = "white" if shares[row, column] > 0.5 else INK
                axes.text(column, row, f"{count:,}", ha="center", va="center", color=ink)
    return figure


def plot_roc(result: CrossValidation) -> Figure:
    """A panel for each target, and a curve for each fold, since its model has its own scale."""

    def draw(axes: Axes, target: int) -> None:
        for fold in result.folds:
            truth, outputs = fold.prediction.truth[:, target], fold.prediction.outputs
            known = np.isfinite(truth)
            if np.unique(truth[known]).size == 2:
                positive = result.task.target_outputs(outputs[known], target)[:, 1]
                axes.plot(*roc_curve(truth[known], positive)[:2], color=COLORS[0], alpha=0.6, lw=1)
        axes.plot([0, 1], [0, 1], ":", color=MUTED, label="guessing")

    return _panels(result, draw, "roc-auc", "ROC-AUC", "False positive rate", "True positive rate")


def plot_parity(result: CrossValidation) -> Figure:
    """A panel for each target, and a point for each held-out graph."""
    truth, outputs = _pooled(result)

    def draw(axes: Axes, target: int) -> None:
        guess = result.task.guess[target]
        axes.plot(truth[:, target], outputs[:, target], ".", ms=4, mew=0, alpha=0.5)
        axes.axline((guess, guess), slope=1, color=INK, lw=0.8, label="exact")
        axes.axhline(guess, ls=":", color=MUTED, label="guessing")

    return _panels(result, draw, "rmse", "RMSE", "True", "Predicted")


PLOTS = {
    "binary": {"confusion": plot_confusion, "roc": plot_roc},
    "multiclass": {"confusion": plot_confusion},
    "multilabel": {"roc": plot_roc},
    "regression": {"parity": plot_parity},
}
"""For each task, its plots by the names of their files."""


def plot_held_out(result: CrossValidation) -> Figure:
    """The first of the task's `PLOTS`."""
    return next(iter(PLOTS[result.task.name].values()))(result)


def _panels(
    result: CrossValidation,
    draw: Callable[[Axes, int], None],
    metric: str,
    title: str,
    xlabel: str,
    ylabel: str,
) -> Figure:
    names = result.task.target_names[:MOST_PANELS]
    across = ceil(len(names) ** 0.5)
    down = ceil(len(names) / across)
    with styled_figure(1.8 + 2.6 * across, 1.6 + 2.6 * down) as figure:
        for target, name in enumerate(names):
            draw(axes := figure.add_subplot(down, across, target + 1), target)
            score = written(result.scores[metric].target_scores[target])
            axes.set(xlabel=xlabel, ylabel=ylabel, title=f"{literal(name)}\n{title} {score}")
        figure.axes[0].legend(loc="lower right")
        if len(names) < (count := len(result.task.target_names)):
            figure.suptitle(f"The first {len(names)} of {count} targets")
    return figure


def _pooled(result: CrossValidation) -> tuple[np.ndarray, np.ndarray]:
    predictions = [fold.prediction for fold in result.folds]
    return np.vstack([p.truth for p in predictions]), np.vstack([p.outputs for p in predictions])
