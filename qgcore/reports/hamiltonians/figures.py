"""Plots of learned Hamiltonians."""

from collections.abc import Mapping

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from qgcore.qgrnn import HamiltonianFit, IsingGraph, Reconstruction
from qgcore.reports.hamiltonians.network import draw_intervals, draw_network, layout
from qgcore.reports.style import styled_figure

MOST_NODES_AS_MATRIX = 6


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


def plot_reconstruction(result: Reconstruction) -> Figure:
    """The error of every recovered value against the true one, on the scale of the fields."""
    true = np.array([graph.fields for graph in result.targets])
    errors = np.array([fit.fields for fit in result.fits]) - true
    with styled_figure(6.5, 3.6) as figure:
        axes = figure.subplots()
        axes.plot(true.ravel(), errors.ravel(), ".", alpha=0.6, rasterized=True)
        axes.set(title="Errors of the recovered values", ylabel="Recovered − original")
        axes.set_xlabel("Original, scaled to the range from 0 to 5")
    return figure


def plot_graph(fit: HamiltonianFit) -> Figure:
    """The learned graph and, below it, every term with its 95% interval."""
    places = layout(fit)
    across, down = np.ptp(places, axis=0) + 1.1
    inches = min(1.5, 10 / across, 10 / down)
    with styled_figure(max(7, inches * across + 2), inches * down + 4) as figure:
        network, intervals = figure.subplots(2, height_ratios=[inches * down, 3])
        draw_network(network, fit, places, inches)
        figure.suptitle("Learned graph" + f" ({fit.status})" * (not fit.converged), weight="bold")
        draw_intervals(intervals, fit)
    return figure


def _picture(graph: IsingGraph) -> np.ndarray:
    is_small = graph.n_nodes <= MOST_NODES_AS_MATRIX
    return graph.matrix() if is_small else graph.couplings + np.diag(graph.fields)
