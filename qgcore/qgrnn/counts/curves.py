"""Each qubit's measured means beside the fitted ones, for a report to draw."""

from dataclasses import replace

import numpy as np

from qgcore.qgrnn.counts.estimate import FittedPoint
from qgcore.qgrnn.counts.experiment import Experiment
from qgcore.qgrnn.counts.likelihood import Likelihood
from qgcore.qgrnn.counts.results import Curve
from qgcore.qgrnn.counts.settings import BASES, BITS, Settings, spelt
from qgcore.qgrnn.hamiltonians.terms import walsh

MOST_SERIES, FINE_TIMES = 6, 240


def curves_of(
    estimate: FittedPoint, experiment: Experiment, series: list[np.ndarray]
) -> list[list[Curve]]:
    """For each qubit, a curve for each of a record's series, or else one of all settings."""
    model, settings, (means, shots) = estimate.model, experiment.settings, experiment.spins
    errors = np.sqrt((1 - means**2).clip(min=1 / shots.clip(min=1)) / shots.clip(min=1))
    curves: list[list[Curve]] = [[] for _ in means]
    for rows in series or [np.arange(len(settings.times))]:
        qubits = [
            q for q in np.flatnonzero(shots[:, rows].any(axis=1)) if len(curves[q]) < MOST_SERIES
        ]
        if not qubits:
            continue
        own, shown = settings.take(rows), model
        if series and model.is_whole:
            times = np.linspace(own.times[0], own.times[-1], FINE_TIMES)
            own = settings.take(rows[np.zeros(FINE_TIMES, int)])._replace(times=times)
            shown = _for_settings(model, own)
        fitted = _spins(shown, estimate.point)[:, rows if shown is model else slice(None)]
        for qubit in qubits:
            seen = rows[shots[qubit, rows] > 0]
            points = settings.times[seen], means[qubit, seen], errors[qubit, seen]
            is_drawn = shots[qubit, rows] > 0 if shown is model else slice(None)
            line = own.times[is_drawn], fitted[qubit, is_drawn]
            curves[qubit].append(Curve(_label(own, int(qubit)) if series else "", *points, *line))
    return curves


def _for_settings(model: Likelihood, settings: Settings) -> Likelihood:
    (block,), count = model.blocks, len(settings.times)
    outcomes = np.zeros(settings.prepare_bits.shape, np.int8)
    blank = Experiment(settings, np.arange(count), outcomes, np.ones(count))
    own = Likelihood.of(blank, model.terms, block.backend, rates=model.rates)
    return replace(own, blocks=[replace(own.blocks[0], exact=block.exact, is_open=block.is_open)])


def _spins(model: Likelihood, point: np.ndarray) -> np.ndarray:
    """(qubits, settings)."""
    spins = np.zeros((model.terms.n_nodes, len(model.shots)))
    for block in model.blocks:
        singles = 2 ** np.arange(block.width)[::-1]
        shots = block.shots * (1 if block.noise.kept is None else block.noise.kept[singles])
        sums = block.by_setting(walsh(block.chances(point), 1)[:, singles] * shots)
        spins[block.qubits] = sums / block.by_setting(shots).clip(min=1)
    return spins


def _label(settings: Settings, qubit: int) -> str:
    near = slice(max(0, qubit - 2), qubit + 3)
    bases, bits = (
        spelt(settings.prepare_bases[:1, near], BASES),
        spelt(settings.prepare_bits[:1, near], BITS),
    )
    return f"{BASES[settings.measure_bases[0, qubit]]} from {bases[0]} {bits[0]}"
