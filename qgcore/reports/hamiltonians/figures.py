"""Plots of learned Hamiltonians."""

from collections.abc import Mapping

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from qgcore.qgrnn import CountsFit, HamiltonianFit, IsingGraph
from qgcore.reports.style import COLORS, INK, styled_figure

MOST_NODES_AS_MATRIX = 6
MOST_EDGES_LABELLED = 24


def plot_costs(fits: Mapping[str, HamiltonianFit]) -> Figure:
    """The loss of each named fit, evaluation by evaluation."""
    with styled_figure(6.5, 3.6) as figure:
        axes = figure.subplots()
        for name, fit in fits.items():
            steps = np.arange(1, len(fit.history) + 1)
            axes.plot(steps, fit.history.clip(min=1e-16), marker=".", linewidth=1, label=name)
            axes.set_ylabel(fit.LOSS)
        axes.set(title="Cost", xlabel="Evaluation", yscale="log")
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
        if len(fits) > 1:
            axes.legend()
    return figure


def plot_hamiltonians(pairs: Mapping[str, tuple[IsingGraph, HamiltonianFit]]) -> Figure:
    """For each name, the target, the learned Hamiltonian and their difference, side by side.

    Small graphs are drawn as the matrix H; larger ones as couplings, with fields on the diagonal.
    """
    with styled_figure(9, 2.5 * len(pairs)) as figure:
        grid = figure.subplots(len(pairs), 3, squeeze=False)
        for row, (name, (target, fit)) in zip(grid, pairs.items(), strict=True):
            true = _picture(target)
            learned = _picture(IsingGraph(fit.fields, fit.couplings, fit.transverse))
            panels = {f"{name}: target": true, "Learned": learned, "Difference": learned - true}
            for axes, (title, values) in zip(row, panels.items(), strict=True):
                limit = np.abs(values if title == "Difference" else true).max() or 1
                figure.colorbar(axes.imshow(values, cmap="RdBu_r", vmin=-limit, vmax=limit))
                axes.set(title=title, xticks=[], yticks=[])
                axes.spines[:].set_visible(True)
    return figure


def plot_graph(fit: HamiltonianFit) -> Figure:
    """The learned graph and, beside it, every coefficient with its 95% interval if it has one."""
    values, errors = fit.couplings + np.diag(fit.fields), np.zeros_like(fit.couplings)
    if isinstance(fit, CountsFit):
        errors = fit.coupling_errors + np.diag(fit.field_errors)
    with styled_figure(12, 5.2) as figure:
        network, intervals = figure.subplots(1, 2)
        _draw_network(network, fit, values, errors)
        _draw_intervals(intervals, fit, values, errors)
    return figure


def _picture(graph: IsingGraph) -> np.ndarray:
    is_small = graph.n_nodes <= MOST_NODES_AS_MATRIX
    return graph.matrix() if is_small else graph.couplings + np.diag(graph.fields)


def _draw_network(axes: Axes, fit: HamiltonianFit, values: np.ndarray, errors: np.ndarray) -> None:
    angles = np.pi / 2 - 2 * np.pi * np.arange(len(values)) / len(values)
    places = np.column_stack([np.cos(angles), np.sin(angles)])
    centred: dict = {"ha": "center", "va": "center"}
    for i, j in fit.edges:
        width = 0.5 + 3 * abs(values[i, j]) / np.abs(fit.couplings).max()
        axes.plot(*places[[i, j]].T, color=COLORS[int(values[i, j] > 0)], linewidth=width)
        if len(fit.edges) <= MOST_EDGES_LABELLED:
            box = {"facecolor": "white", "edgecolor": "none", "pad": 1}
            label = _with_error(values[i, j], errors[i, j])
            axes.annotate(label, 0.58 * places[i] + 0.42 * places[j], bbox=box, size=8, **centred)
    axes.scatter(places[:, 0], places[:, 1], s=420, color="white", edgecolors=INK, zorder=3)
    for node, place in enumerate(places):
        axes.annotate(str(node), place, weight="bold", **centred)
        label = _with_error(values[node, node], errors[node, node])
        axes.annotate(label, place * [1.38, 1.2], annotation_clip=False, **centred)
    title = "Learned graph" if fit.converged else f"Not converged: {fit.status}"
    axes.set(title=title, xlim=(-1.65, 1.65), ylim=(-1.35, 1.35), aspect="equal")
    axes.set_axis_off()


def _draw_intervals(
    axes: Axes, fit: HamiltonianFit, values: np.ndarray, errors: np.ndarray
) -> None:
    nodes = range(len(values))
    others = [(i, j) for i in nodes for j in nodes[i + 1 :] if values[i, j]]
    groups = {
        "Fields": [(node, node) for node in nodes],
        "Edges": fit.edges,
        "Not told from zero": [pair for pair in others if pair not in fit.edges],
    }
    labels: list[str] = []
    for (name, pairs), color in zip(groups.items(), (COLORS[2], COLORS[0], "#999999"), strict=True):
        if pairs:
            index = tuple(np.transpose(pairs))
            bars = 1.96 * errors[index].clip(max=10)
            places = len(labels) + np.arange(len(pairs))
            axes.errorbar(places, values[index], bars, fmt="o", ms=3, color=color, label=name)
            labels += [str(i) if i == j else f"{i}–{j}" for i, j in pairs]
    axes.set_xticks(range(len(labels)), labels, rotation=90, size=8 if len(labels) < 40 else 4)
    axes.set_title("Coefficients, with 95% intervals" if errors.any() else "Coefficients")
    axes.legend()


def _with_error(value: float, error: float) -> str:
    return f"{value:.3f} ± {error:.3f}" if error else f"{value:.3f}"
