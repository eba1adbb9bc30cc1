"""The figures of a study's report. Each draws on the figure that it is given."""

from collections.abc import Mapping, Sequence
from math import ceil

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, LogLocator, NullFormatter

from qgcore.reports.style import COLORS, INK, MUTED, literal
from qgcore.study import Contrast, Performance, Study
from qgcore.study.statistics import pareto_front

PANELS_IN_A_ROW = 4
_MARKERS = "osD^vPX*"
_OUTCOME_COLORS = {"better": COLORS[2], "worse": COLORS[1], "not distinguishable": MUTED}


def draw_differences(figure: Figure, comparisons: Sequence[Contrast]) -> None:
    """A panel for each embedder under test, with a row for each baseline."""
    tested = list(dict.fromkeys(comparison.embedder for comparison in comparisons))
    panels = figure.subplots(1, len(tested), sharex=True, sharey=True, squeeze=False)[0]
    for axes, name in zip(panels, tested, strict=True):
        rows = [comparison for comparison in comparisons if comparison.embedder == name]
        for row, comparison in enumerate(rows):
            color = _OUTCOME_COLORS[comparison.outcome]
            axes.plot(100 * np.array(comparison.interval), [row, row], color=color, linewidth=2)
            axes.plot(100 * comparison.difference, row, "o", color=color)
        axes.axvline(0, color=INK, linewidth=0.8)
        axes.set_yticks(range(len(rows)), [literal(comparison.baseline) for comparison in rows])
        axes.set(title=f"{literal(name)} minus each baseline", ylim=(len(rows) - 0.5, -0.5))
        axes.set_xlabel("Difference in test accuracy, points")
        axes.grid(axis="y", visible=False)


def draw_scores(figure: Figure, scores: Mapping[str, Performance]) -> None:
    """Accuracy against size, with error bars on both."""
    axes = figure.subplots()
    for index, (name, score) in enumerate(scores.items()):
        axes.errorbar(
            score.parameters,
            score.accuracy,
            xerr=np.abs(np.subtract(score.parameters_interval, score.parameters))[:, None],
            yerr=np.abs(np.subtract(score.interval, score.accuracy))[:, None],
            marker=_MARKERS[index % len(_MARKERS)],
            color=f"C{index}",
            linestyle="",
            elinewidth=1,
            capsize=2,
            label=literal(name),
        )
    _scale_parameters(axes)
    axes.set(xlabel="Trainable parameters", ylabel="Test accuracy")
    figure.legend(loc="outside right upper")


def draw_fronts(figure: Figure, study: Study) -> None:
    """Every trial, and each fold's front of accuracy against size."""
    names = study.design.embedders
    rows = front_rows(study)
    panels = figure.subplots(rows, ceil(len(names) / rows), sharex=True, sharey=True, squeeze=False)
    for index, (axes, name) in enumerate(zip(panels.flat, names, strict=False)):
        for search in study.of(name):
            trials = np.array(sorted((t.parameters, t.accuracy) for t in search.ordered))
            front = trials[pareto_front(trials * [-1, 1])]
            axes.plot(*trials.T, ".", color=MUTED, alpha=0.3, markersize=4, markeredgewidth=0)
            axes.step(*front.T, ".-", where="post", color=f"C{index}", alpha=0.7, linewidth=1)
        axes.set_title(literal(name))
    for axes in panels.flat[len(names) :]:
        axes.set_visible(False)
    for axes in panels.flat[len(names) - panels.shape[1] :]:
        axes.tick_params(labelbottom=True)
    _scale_parameters(panels[0, 0])
    figure.supxlabel("Trainable parameters", fontsize="medium")
    figure.supylabel("Validation accuracy", fontsize="medium")


def front_rows(study: Study) -> int:
    return ceil(len(study.design.embedders) / PANELS_IN_A_ROW)


def draw_importances(figure: Figure, shares: Mapping[str, Mapping[str, float]]) -> None:
    """A grid of embedders by settings, blank where an embedder has no such setting."""
    settings = list(dict.fromkeys(setting for row in shares.values() for setting in row))
    grid = np.array([[row.get(name, np.nan) for name in settings] for row in shares.values()])
    axes = figure.subplots()
    axes.pcolormesh(grid, cmap="Blues", vmin=0, vmax=1, edgecolors="white", linewidth=2)
    for row, column in np.argwhere(np.isfinite(grid)):
        share = grid[row, column]
        color = "white" if share > 0.6 else INK
        axes.text(column + 0.5, row + 0.5, f"{share:.0%}", ha="center", va="center", color=color)
    axes.set_xticks(np.arange(len(settings)) + 0.5, settings)
    axes.set_yticks(np.arange(len(shares)) + 0.5, map(literal, shares))
    axes.tick_params(length=0, labeltop=True, labelbottom=False)
    axes.invert_yaxis()
    axes.grid(visible=False)
    axes.spines[:].set_visible(False)


def _scale_parameters(axes: Axes) -> None:
    if axes.dataLim.xmax > 10 * axes.dataLim.xmin:
        axes.set_xscale("log")
        axes.xaxis.set_major_locator(LogLocator(numticks=6))
        axes.xaxis.set_minor_formatter(NullFormatter())
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))
