"""A circuit's inspection as a page and as JSON."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, NullLocator

from qgcore.inspection.estimates import BINS, Fidelities, SampledValue, Spreads
from qgcore.inspection.results import HEADER, Inspection
from qgcore.ir.drawing import draw_corner
from qgcore.reports.bundles import save_bundle
from qgcore.reports.html import Page
from qgcore.reports.style import COLORS, MUTED, styled_figure
from qgcore.storage import PathLike

MOST_POINTS = 1_024
FAINTEST = 1e-16
"""Where a spread of zero stands on a logarithmic axis."""
WIDEST_LINEAR_AXIS = 40


def save_inspection(inspection: Inspection, path: PathLike, *, force: bool = False) -> None:
    save_bundle(inspection, inspection_page, "inspection", path, force=force)


def inspection_page(inspection: Inspection) -> Page:
    page = Page("Circuit inspection", inspection.title)
    for text, is_good in inspection.findings:
        page.verdict(text, "good" if is_good else "bad")
    if rows := inspection.rows():
        page.table(HEADER, rows, caption="Over random parameters, with standard errors.")
    for note in inspection.notes:
        page.paragraph(note)
    page.heading("Circuit")
    page.drawing(draw_corner(inspection.circuit, 32, 1_000), "Qubit 0 is at the top.")
    if inspection.spreads:
        page.heading("Signal beside shot noise")
        caption = (
            "How much each output varies over random inputs, at typical random weights. Below the "
            "line, the shots of one row cannot tell it from another row."
        )
        with page.figure(caption, height=2.8, name="spread") as figure:
            _plot_spreads(figure.subplots(), inspection.spreads, inspection.shots)
    if _has_trend(inspection):
        page.heading("Gradient variance against width")
        caption = (
            "The variance of an output's derivative, averaged over the weights that it depends "
            "on. A steady fall on this scale is a barren plateau (McClean et al. 2018)."
        )
        with page.figure(caption, height=2.8, name="gradient-variance") as figure:
            _plot_variances(figure.subplots(), inspection.by_width)
    if inspection.fidelities:
        page.heading("Expressibility")
        caption = (
            f"Fidelities between {inspection.fidelities.pairs:,} pairs of the circuit's states, in "
            f"{BINS} bins. Expressibility is their divergence from Haar's (Sim et al. 2019)."
        )
        with page.figure(caption, height=2.8, name="expressibility") as figure:
            _plot_fidelities(figure.subplots(), inspection.fidelities)
    page.heading("Settings")
    page.facts(inspection.settings | inspection.summary()["versions"])
    return page


def plot_inspection(inspection: Inspection) -> Figure | None:
    """The page's figures side by side."""
    count = bool(inspection.spreads) + _has_trend(inspection) + bool(inspection.fidelities)
    if not count:
        return None
    with styled_figure(width=3.8 * count, height=2.8) as figure:
        panels = iter(figure.subplots(1, count, squeeze=False)[0])
        if inspection.spreads:
            _plot_spreads(next(panels), inspection.spreads, inspection.shots)
        if _has_trend(inspection):
            _plot_variances(next(panels), inspection.by_width)
        if inspection.fidelities:
            _plot_fidelities(next(panels), inspection.fidelities)
    return figure


def _has_trend(inspection: Inspection) -> bool:
    return sum(bool(each.value) for each in inspection.by_width.values()) > 1


def _plot_spreads(axes: Axes, spreads: Spreads, shots: int) -> None:
    count = len(spreads.signal)
    shown = np.unique(np.linspace(0, count - 1, MOST_POINTS).astype(int))
    signal, noise = (part[shown].clip(FAINTEST) for part in spreads)
    noise = noise / shots**0.5
    axes.plot(shown, signal, "o", markersize=5 if count < 100 else 2.5, label="spread")
    edges = np.append(shown, count) - 0.5
    axes.stairs(noise, edges, baseline=None, color=COLORS[1], label=f"noise of {shots:,} shots")
    axes.set(xlabel="Output", ylabel="Standard deviation")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    _whole_decades(axes, np.append(signal, noise))
    _legend(axes)


def _plot_variances(axes: Axes, by_width: dict[int, SampledValue]) -> None:
    points = [(width, value, error) for width, (value, error, _) in by_width.items() if value]
    widths, values, errors = np.transpose(points)
    axes.errorbar(widths, values, errors, marker="o", capsize=3)
    is_wide = widths[-1] > WIDEST_LINEAR_AXIS
    axes.set(xscale="log" if is_wide else "linear", xlabel="Qubits", ylabel="Gradient variance")
    # A tick just below the circuit's own width would overlap that one's label.
    ticks = [w for w in widths if not is_wide or w == widths[-1] or w < 0.8 * widths[-1]]
    axes.set_xticks(ticks, [f"{width:,.0f}" for width in ticks])
    axes.xaxis.set_minor_locator(NullLocator())
    _whole_decades(axes, values)


def _plot_fidelities(axes: Axes, fidelities: Fidelities) -> None:
    edges, haar = np.linspace(0, 1, BINS + 1), np.exp(fidelities.haar_logs)
    axes.stairs(fidelities.shares, edges, fill=True, alpha=0.6, label="this circuit")
    axes.stairs(haar, edges, baseline=None, color=MUTED, linewidth=1.5, label="Haar states")
    # The divergence comes mostly from rare high fidelities, which a linear axis would hide.
    axes.set(xlim=(0, 1), ylim=(0.5 / fidelities.pairs, 1.5), yscale="log")
    axes.set(xlabel="Fidelity", ylabel="Share of pairs")
    _legend(axes)


def _whole_decades(axes: Axes, values: np.ndarray) -> None:
    """So that a flat line looks flat."""
    logs = np.log10(values)
    axes.set(yscale="log", ylim=(10 ** np.floor(logs.min() - 0.2), 10 ** np.ceil(logs.max() + 0.1)))


def _legend(axes: Axes) -> None:
    axes.legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=2, borderaxespad=0)
