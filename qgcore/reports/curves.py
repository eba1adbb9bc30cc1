"""Learning curves, and the folder that holds a finished training."""

import json
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from qgcore.learning.folds import CrossValidation
from qgcore.learning.saving import MODEL_FILE
from qgcore.reports.style import COLORS, INK, literal, styled_figure
from qgcore.storage import PathLike, staged, stamp

CURVES_FILE = "curves.png"
RESULT_FILE = "result.json"


def plot_curves(training: CrossValidation) -> Figure:
    """Each fold's loss and accuracy by epoch, with its test accuracy at the end."""
    with styled_figure() as figure:
        loss, accuracy = figure.subplots(1, 2, sharex=True)
        legend: dict[str, Line2D] = {}
        for fold in training.folds:
            scores = np.array(fold.model.history, dtype=float).T.reshape(2, 2, -1)
            epochs = np.arange(1, len(fold.model.history) + 1)
            for name, color, curves in zip(
                ("training", "validation"), COLORS, scores, strict=False
            ):
                if np.isfinite(curves).any():
                    for axes, curve in zip((loss, accuracy), curves, strict=True):
                        (legend[name],) = axes.plot(epochs, curve, color=color, alpha=0.6, lw=1)
            (legend["test"],) = accuracy.plot(epochs[-1], fold.accuracy, "D", color=INK, alpha=0.7)

        legend["guessing"] = accuracy.axhline(training.baseline, color=INK, ls=":", lw=1)
        for axes, title in (loss, "Negative log-likelihood"), (accuracy, "Accuracy"):
            axes.set(xlabel="Epoch", title=title)
            axes.locator_params("x", integer=True)
        if loss.dataLim.ymax > 100 * loss.dataLim.ymin > 0:
            loss.set_yscale("log")
        accuracy.legend(legend.values(), legend.keys(), loc="lower right")
        low, high = training.interval
        figure.suptitle(
            f"{literal(training.graphs.name)}: test accuracy {training.accuracy:.3f} "
            f"(95% interval {low:.3f} to {high:.3f})"
        )
    return figure


def save_training(training: CrossValidation, folder: PathLike, *, force: bool = False) -> Path:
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
    header = stamp("qgcore training", "torch")
    with staged(folder, force=force) as draft:
        draft.mkdir()
        training.model.save(draft / MODEL_FILE)
        plot_curves(training).savefig(draft / CURVES_FILE, dpi=130)
        (draft / RESULT_FILE).write_text(json.dumps(header | training.summary() | {"folds": folds}))
    return Path(folder) / MODEL_FILE
