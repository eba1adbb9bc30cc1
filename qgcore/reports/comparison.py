"""A comparison of backends as a page and as JSON."""

from collections.abc import Sequence
from math import ceil

import numpy as np
from matplotlib.figure import Figure

from qgcore.compare.results import HEADER, BackendResult, Comparison, Status
from qgcore.reports.bundles import save_bundle
from qgcore.reports.html import Badge, Page, Tone
from qgcore.reports.style import COLORS, MUTED, literal, styled_figure
from qgcore.storage import PathLike

PANELS_ACROSS = 3
MOST_POINTS = 400

_TONES: dict[Status, Tone] = {"agrees": "good", "differs": "bad", "failed": "bad"}


def save_comparison(comparison: Comparison, path: PathLike, *, force: bool = False) -> None:
    save_bundle(comparison, comparison_page, "comparison", path, force=force)


def comparison_page(comparison: Comparison) -> Page:
    workload, rows = comparison.workload, comparison.rows
    page = Page("Backend comparison", workload.title)
    all_agree = {row.status for row in rows if row.score} - {"reference"} == {"agrees"}
    page.verdict(
        comparison.verdict, "bad" if not comparison.passed else "good" if all_agree else "neutral"
    )
    page.table(
        HEADER,
        map(_cells, rows),
        numeric=range(3, len(HEADER)),
        caption="The largest error among the values, and in the gradient. "
        "In brackets, the most standard errors of shot noise by which any is out.",
    )
    if ran := [row for row in rows if row.score]:
        if noted := {row.name: row.remarks() for row in ran if row.remarks()}:
            page.facts(noted)
        page.heading("Where the errors lie")
        caption = (
            f"Up to {MOST_POINTS} values, each panel on its own scale. Shot "
            "noise leaves 95% within the band; a slope means that noise has weakened the signal."
        )
        with page.figure(caption, height=_height(ran)) as figure:
            _plot_residuals(figure, ran)
    page.heading("Workload")
    page.facts({name.replace("_", " "): value for name, value in workload.settings.items()})
    page.heading("Versions")
    libraries = {"this run": comparison.summary()["versions"]} | {r.name: r.versions for r in ran}
    page.facts(
        {
            name: ", ".join(f"{library} {number}" for library, number in found.items())
            for name, found in libraries.items()
            if found
        }
    )
    return page


def plot_comparison(comparison: Comparison) -> Figure | None:
    """Each backend's errors against the exact values."""
    if not (ran := [row for row in comparison.rows if row.score]):
        return None
    with styled_figure(height=_height(ran)) as figure:
        _plot_residuals(figure, ran)
    return figure


def _height(rows: Sequence[BackendResult]) -> float:
    return 2.4 * ceil(len(rows) / PANELS_ACROSS)


def _cells(row: BackendResult) -> list[object]:
    badge = Badge(row.status, _TONES.get(row.status, "neutral"))
    return [row.name, badge, *(row.cells()[2:] or [row.remarks()])]


def _plot_residuals(figure: Figure, rows: Sequence[BackendResult]) -> None:
    across = 2 if len(rows) == 4 else min(len(rows), PANELS_ACROSS)
    for index, row in enumerate(rows):
        assert row.score is not None
        values = row.score.values
        axes = figure.add_subplot(ceil(len(rows) / across), across, index + 1)
        residuals, label = (values.found - values.exact).real, "Error"
        if values.standard_errors is not None:
            residuals, label = residuals / values.standard_errors, "Error in σ"
            axes.axhspan(-1.96, 1.96, color=COLORS[0], alpha=0.1, linewidth=0)
        # The worst is always among those drawn.
        sample = np.random.default_rng(0).permutation(residuals.size)[: MOST_POINTS - 1]
        shown = np.union1d(sample, np.abs(residuals).argmax())
        colour = COLORS[1 if row.status in ("noisy", "differs") else 0]
        axes.axhline(0, color=MUTED, linewidth=0.6)
        axes.plot(
            values.exact.real.flat[shown], residuals.flat[shown], ".", color=colour, alpha=0.8
        )
        axes.set(xlabel="Exact value", ylabel=label)
        # Matplotlib writes a common factor, such as 1e−16, where a title on the left would be.
        axes.set_title(literal(row.name), loc="center")
