"""The page of a fit: its verdict, its graph, the counts beside the model, and every number."""

import numpy as np
from matplotlib.axes import Axes

from qgcore.qgrnn import CountsFit, HamiltonianFit
from qgcore.qgrnn.counts.results import Curve
from qgcore.reports.hamiltonians.network import draw_intervals, draw_network, layout
from qgcore.reports.html import Page, Tone
from qgcore.reports.style import COLORS
from qgcore.summaries import counted

WIDTH = 10
MOST_PANELS, MOST_RECORD_PANELS, MOST_POINTS, MOST_ROWS = 6, 24, 300, 300

_TONES: dict[str, Tone] = {"converged": "good", "unexplained": "bad"}


def fit_page(fit: HamiltonianFit) -> Page:
    n = fit.model.n_nodes
    size = ", ".join(map(counted, (n, len(fit.terms), len(fit.edges)), ("qubit", "term", "edge")))
    page = Page("The learned Hamiltonian", f"{size}. It is assumed that {fit.bit_order}.")
    page.verdict(f"{fit.status.capitalize()}. {fit.message}", _TONES.get(fit.status, "neutral"))

    page.heading("The graph")
    places = layout(fit)
    across, down = np.ptp(places, axis=0) + 1.1
    inches = min(1.5, (WIDTH - 1.4) / across, 11 / down)
    caption = (
        "Each node and each significant edge has the colour and the value of its strongest term. "
        "A bracket holds one standard error in the last digit: 0.53(2) is 0.53 ± 0.02. "
        "A dotted edge is not told from zero."
    )
    with page.figure(caption, WIDTH, max(2, inches * down + 0.2)) as figure:
        draw_network(figure.subplots(), fit, places, inches)
    with page.figure("Every term, with its 95% interval.", WIDTH, 3.2) as figure:
        draw_intervals(figure.subplots(), fit)
    if isinstance(fit, CountsFit):
        _add_curves(page, fit)

    page.heading("The numbers")
    for header, rows in fit.tables():
        cut = f"The first {MOST_ROWS} rows. All are in fit.json." * (len(rows) > MOST_ROWS)
        page.table(header, rows[:MOST_ROWS], numeric=range(1, len(header)), caption=cut)
    page.heading("How it was fitted")
    facts = {name.replace("_", " ").capitalize(): value for name, value in fit.settings.items()}
    facts = {
        name: ", ".join(v) if isinstance(v, tuple) else v for name, v in facts.items() if v != ()
    }
    if isinstance(fit, CountsFit):
        marginals = f"of marginals, in clusters of up to {fit.cluster_width} spins"
        facts["Likelihood"] = marginals if fit.cluster_width else "of whole outcomes"
        facts["Misread 0 and 1"] = "{:.1%} and {:.1%} on average".format(
            *fit.flip_rates.mean(axis=0)
        )
    page.facts(facts)
    return page


def _add_curves(page: Page, fit: CountsFit) -> None:
    qubits = [qubit for qubit, curves in fit.curves.items() if curves]
    is_record = bool(fit.curves[qubits[0]][0].label)
    most = MOST_RECORD_PANELS if is_record else MOST_PANELS
    shown = sorted(sorted(qubits, key=lambda qubit: -fit.leftover[qubit])[:most])
    panels = [(qubit, fit.curves[qubit]) for qubit in shown]
    if sum(len(curves) for _, curves in panels) <= MOST_PANELS:
        panels = [(qubit, [curve]) for qubit, curves in panels for curve in curves]
    columns = min(len(panels), 2 if len(panels) <= MOST_PANELS else 4)
    rows = -(-len(panels) // columns)
    caption = "Each qubit's mean outcome, with 0 as +1 and 1 as −1. Points are measured, with one "
    caption += "standard error, and lines are fitted."
    if not is_record:
        caption += " Every setting has bases of its own, so the line jumps from one to the next."
    if len(shown) < len(qubits):
        caption += f" These are the {len(shown)} qubits that are fitted worst."
    page.heading("The counts beside the fit")
    with page.figure(caption, WIDTH, (2.2 if columns < 4 else 1.6) * rows + 0.4) as figure:
        grid = figure.subplots(rows, columns, sharex=True, sharey=True, squeeze=False).ravel()
        for axes, (qubit, curves) in zip(grid, panels, strict=False):
            _draw_curves(axes, qubit, curves)
        for axes in grid[len(panels) :]:
            axes.set_axis_off()
        figure.supxlabel("Time", size=9)


def _draw_curves(axes: Axes, qubit: int, curves: list[Curve]) -> None:
    for curve, color in zip(curves, COLORS, strict=False):
        some, line = (
            slice(None, None, 1 + len(x) // MOST_POINTS) for x in (curve.times, curve.fitted)
        )
        axes.plot(curve.fitted_times[line], curve.fitted[line], color=color, linewidth=1, alpha=0.7)
        points = curve.times[some], curve.measured[some], curve.errors[some]
        axes.errorbar(*points, fmt="o", ms=2, elinewidth=0.6, color=color, label=curve.label)
    label = f": {curves[0].label}" if len(curves) == 1 and curves[0].label else ""
    axes.set_title(f"Qubit {qubit}{label}", size=9)
    if len(curves) > 1:
        axes.legend(fontsize=6)
