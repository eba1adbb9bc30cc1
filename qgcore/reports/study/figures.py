"""The figures of a study's report. Each draws on the figure that it is given."""

from collections.abc import Mapping
from math import ceil

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, LogLocator, NullFormatter

from qgcore.reports.style import COLORS, INK, MUTED, RULE, literal, styled_figure
from qgcore.study import Performance, Study
from qgcore.study.statistics import pareto_front

PANELS_IN_A_ROW = 4
MARKERS = "osD^vPX*h"
_OUTCOME_COLORS = {"better": COLORS[2], "worse": COLORS[1], "not distinguishable": MUTED}


def plot_study(study: Study) -> Figure:
    """What the verdict rests on or, with nothing to compare, the one arm beside guessing."""
    with styled_figure(height=max(2.4, differences_height(study))) as figure:
        if study.verdict.comparisons:
            draw_differences(figure, study)
        else:
            draw_scores(figure, study, study.scores)
    return figure


def differences_height(study: Study) -> float:
    return 0.8 + 0.23 * len(study.verdict.comparisons)


def draw_differences(figure: Figure, study: Study) -> None:
    """A row for each pair of arms."""
    axes, comparisons = figure.subplots(), study.verdict.comparisons
    scale = comparisons[0].scale
    unit = study.metric_title + ", in points" * (scale > 1)
    for row, contrast in enumerate(comparisons):
        color = _OUTCOME_COLORS[contrast.outcome]
        axes.plot(scale * np.array(contrast.interval), [row, row], color=color, linewidth=2)
        axes.plot(scale * contrast.difference, row, "o", color=color)
        if row and contrast.embedder != comparisons[row - 1].embedder:
            axes.axhline(row - 0.5, color=RULE, linewidth=0.8)
    axes.axvline(0, color=INK, linewidth=0.8)
    labels = [literal(f"{contrast.embedder}  −  {contrast.baseline}") for contrast in comparisons]
    axes.set_yticks(range(len(labels)), labels)
    side = "right" if study.design.examiner.sign > 0 else "left"
    axes.set_xlabel(f"Difference in {unit}. To the {side}, the first is better")
    axes.set_ylim(len(labels) - 0.5, -0.5)
    axes.grid(axis="y", visible=False)


def draw_scores(figure: Figure, study: Study, scores: Mapping[str, Performance]) -> None:
    """The score against size, with error bars on both."""
    axes = figure.subplots()
    for index, (name, score) in enumerate(scores.items()):
        axes.errorbar(
            score.parameters,
            score.score,
            xerr=error_bar(score.parameters, score.parameters_interval),
            yerr=error_bar(score.score, score.interval),
            marker=MARKERS[index % len(MARKERS)],
            color=f"C{index}",
            linestyle="",
            elinewidth=1,
            capsize=2,
            label=literal(name),
        )
    draw_guessing(axes, study)
    _scale_parameters(axes)
    axes.set(xlabel="Trainable parameters", ylabel=f"{study.metric_title} on test graphs")
    figure.legend(loc="outside right upper")


def draw_fronts(figure: Figure, study: Study) -> None:
    """Every trial, and each fold's front of score against size."""
    names = study.design.embedders
    rows = front_rows(study)
    panels = figure.subplots(rows, ceil(len(names) / rows), sharex=True, sharey=True, squeeze=False)
    for index, (axes, name) in enumerate(zip(panels.flat, names, strict=False)):
        for search in study.of(name):
            trials = np.array(sorted((t.parameters, t.score) for t in search.ordered))
            front = trials[pareto_front(trials * [-1, study.design.examiner.sign])]
            axes.plot(*trials.T, ".", color=MUTED, alpha=0.3, markersize=4, markeredgewidth=0)
            axes.step(*front.T, ".-", where="post", color=f"C{index}", alpha=0.7, linewidth=1)
        draw_guessing(axes, study)
        axes.set_title(literal(name.replace(":", "\n", 1)), fontsize="medium")
    for axes in panels.flat[len(names) :]:
        axes.set_visible(False)
    for axes in panels.flat[len(names) - panels.shape[1] :]:
        axes.tick_params(labelbottom=True)
    _scale_parameters(panels[0, 0])
    figure.supxlabel("Trainable parameters", fontsize="medium")
    figure.supylabel(f"{study.metric_title} on validation graphs", fontsize="medium")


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


def draw_guessing(axes: Axes, study: Study) -> None:
    axes.axhline(study.guessing.score, color=INK, linewidth=1, linestyle="--", label="guessing")


def error_bar(mean: float, interval: tuple[float, float]) -> np.ndarray:
    """Its two lengths as Matplotlib takes them. An interval without an end is not drawn."""
    return np.nan_to_num(np.abs(np.subtract(interval, mean)), posinf=np.nan)[:, None]


def _scale_parameters(axes: Axes) -> None:
    if axes.dataLim.xmax > 10 * axes.dataLim.xmin:
        axes.set_xscale("log")
        axes.xaxis.set_major_locator(LogLocator(numticks=6))
        axes.xaxis.set_minor_formatter(NullFormatter())
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))
