"""Learning curves, and the folder that holds a finished cross-validation."""

import json
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from qgcore.data import write_table
from qgcore.learning.folds import CrossValidation
from qgcore.learning.metrics import METRICS
from qgcore.learning.saving import MODEL_FILE
from qgcore.reports.predictions import PLOTS
from qgcore.reports.style import COLORS, INK, MUTED, literal, styled_figure
from qgcore.storage import PathLike, staged, stamp
from qgcore.summaries import plain

RESULT_FILE = "result.json"


def plot_curves(result: CrossValidation) -> Figure:
    """Each fold's loss and headline metric by epoch, with its test score at the end."""
    title = METRICS[result.task.metric].title
    with styled_figure() as figure:
        loss, score = figure.subplots(1, 2, sharex=True)
        legend: dict[str, Line2D] = {}
        for fold, tested in zip(result.folds, result.fold_scores, strict=True):
            history = fold.model.history
            curves = {
                "training": [(epoch.loss, epoch.score) for epoch in history],
                "validation": [(e.validation_loss, e.validation_score) for e in history],
            }
            epochs = np.arange(1, len(history) + 1)
            for (name, points), color in zip(curves.items(), COLORS, strict=False):
                for axes, curve in zip((loss, score), np.array(points, float).T, strict=True):
                    if np.isfinite(curve).any():
                        (legend[name],) = axes.plot(epochs, curve, color=color, alpha=0.6, lw=1)
            (legend["test"],) = score.plot(epochs[-1], tested, "D", color=INK, alpha=0.7)

        legend["guessing"] = score.axhline(result.baseline, color=MUTED, ls=":")
        for axes, heading in (loss, result.task.loss_title), (score, title):
            axes.set(xlabel="Epoch", title=heading)
            axes.locator_params("x", integer=True)
        if loss.dataLim.ymax > 100 * loss.dataLim.ymin > 0:
            loss.set_yscale("log")
        score.legend(legend.values(), legend.keys(), loc="center right")
        figure.suptitle(
            f"{literal(result.graphs.name)}: test {title} {result.scores[result.task.metric]}"
        )
    return figure


def result_files(result: CrossValidation, folder: PathLike) -> dict[str, Path]:
    """Where `save_training` puts the model, the predictions and each plot."""
    plots = {name: f"{name}.png" for name in ("curves", *PLOTS[result.task.name])}
    names = {"model": MODEL_FILE, "predictions": "predictions.csv", **plots}
    return {key: Path(folder, name) for key, name in names.items()}


def save_training(result: CrossValidation, folder: PathLike, *, force: bool = False) -> Path:
    """Write `result_files`, and every figure as JSON, into ``folder``. Returns the model's path."""
    folds = [
        {
            **fold.split.to_json(result.graphs),
            "predictions": fold.prediction.classes,
            "probabilities": fold.prediction.probabilities,
            "epochs": [epoch._asdict() for epoch in fold.model.history],
        }
        for fold in result.folds
    ]
    whole = stamp("qgcore training", "torch") | result.summary() | {"folds": plain(folds)}
    with staged(folder, force=force) as draft:
        draft.mkdir()
        files = result_files(result, draft)
        result.model.save(files["model"])
        write_table(files["predictions"], result.columns())
        for name, plot in {"curves": plot_curves, **PLOTS[result.task.name]}.items():
            plot(result).savefig(files[name], dpi=130)
        (draft / RESULT_FILE).write_text(json.dumps(whole))
    return Path(folder) / MODEL_FILE
