"""A characterised chip, drawn beside what its calibration reports, and the folder that holds it."""

import json
from pathlib import Path

import networkx as nx
import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.collections import LineCollection
from matplotlib.colors import Normalize
from matplotlib.figure import Figure

from qgcore.backends import ChipMap
from qgcore.data import write_table
from qgcore.qgrnn import Characterization
from qgcore.reports.style import COLORS, INK, MUTED, literal, styled_figure
from qgcore.storage import PathLike, staged, stamp
from qgcore.summaries import plain


def save_characterization(result: Characterization, out: PathLike, *, force: bool = False) -> None:
    """A .json file, or a folder with that, ``couplers.csv``, ``qubits.csv`` and ``chip.png``."""
    text = json.dumps(stamp("qgcore characterization") | result.summary(), indent=1) + "\n"
    with staged(out, force=force) as draft:
        if Path(out).suffix.lower() == ".json":
            draft.write_text(text)
            return
        draft.mkdir(parents=True, exist_ok=True)
        (draft / "chip.json").write_text(text)
        for name in ("couplers", "qubits"):
            write_table(draft / f"{name}.csv", plain(result.to_frame(name).to_dict("list")))
        plot_chip(result).savefig(draft / "chip.png", dpi=120)


def plot_chip(result: Characterization) -> Figure:
    """Above, the couplers as measured and as reported. Below, how far the two differ."""
    chip, sizes = result.chip, abs(np.r_[result.zz_khz, result.reported_khz])
    # Where there is no ZZ to speak of, the scale must not magnify the noise.
    top = np.nanmax([1.0, *sizes])
    scale = ScalarMappable(Normalize(0, top), colormaps["viridis"])
    with styled_figure(13, 9.5) as figure:
        upper, lower = figure.subfigures(2, 1, squeeze=False, height_ratios=[2.2, 1])[:, 0]
        measured, reported = upper.subplots(1, 2)
        _draw_chip(measured, chip, result.zz_khz, np.isnan(result.detuning_khz), scale)
        _draw_chip(reported, chip, result.reported_khz, ~chip.is_offered, scale)
        measured.set_title(f"{literal(result.device)}: measured (dotted or red: unmeasured)")
        has_none = np.isnan(chip.zz).all()
        reported.set_title(f"Reported ({'no ZZ at all' if has_none else 'dotted: no value'})")
        upper.colorbar(scale, ax=[measured, reported], label="Static |ZZ|, kHz", shrink=0.7)
        _draw_comparisons(lower.subplots(1, 3), result)
    return figure


def _draw_chip(
    axes: Axes, chip: ChipMap, zz: np.ndarray, is_dead: np.ndarray, scale: ScalarMappable
) -> None:
    places = _positions(chip)
    ends, is_known = places[np.reshape(chip.couplers, (-1, 2)).astype(int)], ~np.isnan(zz)
    colours = scale.to_rgba(abs(zz[is_known]))
    axes.add_collection(LineCollection(list(ends[is_known]), colors=colours, linewidths=6))
    axes.add_collection(LineCollection(list(ends[~is_known]), colors=MUTED, linestyles=":"))
    faces = np.where(is_dead, "#f4b6a0", "white")
    axes.scatter(
        places[:, 0], places[:, 1], s=170, c=faces, edgecolors=INK, linewidths=0.5, zorder=3
    )
    for qubit, place in zip(chip.qubits, places, strict=True):
        axes.annotate(str(qubit), place, ha="center", va="center", size=5.5)
    axes.invert_yaxis()
    axes.set_axis_off()


def _draw_comparisons(panels: np.ndarray, result: Characterization) -> None:
    """With 95% intervals."""
    zz, detuning, t2 = panels
    style = {"fmt": "o", "ms": 3, "color": COLORS[0], "elinewidth": 0.7}
    if 2 * np.isnan(result.reported_khz).sum() > len(result.couplers):
        zz.errorbar(range(len(result.couplers)), result.zz_khz, 1.96 * result.error_khz, **style)
        zz.set(title="ZZ", xlabel="Coupler", ylabel="Measured, kHz")
    else:
        gaps = result.zz_khz - result.reported_khz
        zz.errorbar(result.reported_khz, gaps, 1.96 * result.error_khz, **style)
        zz.set(title="ZZ", xlabel="Reported, kHz", ylabel="Measured − reported, kHz")
    errors = 1.96 * result.detuning_error_khz
    detuning.errorbar(result.chip.qubits, result.detuning_khz, errors, **style)
    detuning.set(title="Detuning", xlabel="Qubit", ylabel="Measured, kHz")
    t2.errorbar(1e6 * result.chip.t2, result.t2_us, 1.96 * result.t2_error_us, **style)
    t2.set(title="T2", xlabel="Reported, µs", ylabel="Measured, µs")
    t2.axline((0, 0), slope=1, color=MUTED, linewidth=0.8)


def _positions(chip: ChipMap) -> np.ndarray:
    if not np.isnan(chip.positions).any():
        return chip.positions
    graph = nx.empty_graph(len(chip.qubits))
    graph.add_edges_from(chip.couplers)
    return np.array(list(nx.kamada_kawai_layout(graph).values()))
