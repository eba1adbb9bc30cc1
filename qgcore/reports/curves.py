"""Learning curves, and the folder that holds a finished training."""

import json
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from qgcore.qfe.saving import MODEL_FILE
from qgcore.qfe.training import Training
from qgcore.storage import PathLike, staged, versions

CURVES_FILE = "curves.png"
RESULT_FILE = "result.json"

_TRAINING, _VALIDATION, _TEST = "#0072B2", "#E69F00", "#222222"


def plot_curves(training: Training) -> Figure:
    """Each fold's loss and accuracy by epoch, with its test accuracy at the end."""
    figure = Figure(figsize=(10, 4), layout="constrained")
    loss, accuracy = figure.subplots(1, 2, sharex=True)
    legend: dict[str, Line2D] = {}
    for fold in training.folds:
        scores = np.array(fold.model.history, dtype=float)
        epochs = np.arange(1, len(scores) + 1)
        style = {"alpha": 0.6, "linewidth": 1, "marker": "." if len(epochs) == 1 else ""}
        for name, colour, first in ("training", _TRAINING, 0), ("validation", _VALIDATION, 2):
            if np.isfinite(scores[:, first]).any():
                loss.plot(epochs, scores[:, first], color=colour, **style)
                (legend[name],) = accuracy.plot(epochs, scores[:, first + 1], color=colour, **style)
        (legend["test"],) = accuracy.plot(epochs[-1], fold.accuracy, "D", color=_TEST, alpha=0.7)

    for axes, title in (loss, "Negative log-likelihood"), (accuracy, "Accuracy"):
        axes.set(xlabel="Epoch", ylabel=title)
        axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(alpha=0.2)
    if loss.dataLim.ymax > 100 * loss.dataLim.ymin > 0:
        loss.set_yscale("log")
    accuracy.legend(legend.values(), legend.keys(), loc="lower right", frameon=False)
    low, high = training.interval
    figure.suptitle(
        f"{training.graphs.name}: test accuracy {training.accuracy:.3f} "
        f"(95% interval {low:.3f} to {high:.3f})",
        parse_math=False,
    )
    return figure


def save_training(training: Training, folder: PathLike, *, force: bool = False) -> Path:
    """Write the model, the curves and every figure into ``folder``. Returns the model's path."""
    folds = [
        {
            "train": fold.split.train.tolist(),
            "test": fold.split.test.tolist(),
            "predictions": fold.prediction.classes,
            "epochs": [epoch._asdict() for epoch in fold.model.history],
        }
        for fold in training.folds
    ]
    header = {"format": "qgcore training", "version": 1, "versions": versions("torch")}
    with staged(folder, force=force) as draft:
        draft.mkdir()
        training.model.save(draft / MODEL_FILE)
        plot_curves(training).savefig(draft / CURVES_FILE, dpi=130)
        (draft / RESULT_FILE).write_text(json.dumps(header | training.summary() | {"folds": folds}))
    return Path(folder) / MODEL_FILE
