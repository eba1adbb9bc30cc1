"""Counts the turns of each probe's fringes, which gives a fit its start.

A fringe is read in X and in Y, so its frequency has a sign. Eight uneven times are too few for the
learner's own search of a spectrum, but this design ties the frequencies together, which is enough.
"""

from typing import NamedTuple

import numpy as np

from qgcore.qgrnn.counts.experiment import Experiment
from qgcore.qgrnn.counts.settings import X, Y, Z

DECAYS = np.geomspace(0.25, 32, 8)
"""The candidates, in e-folds over the longest time."""
EARLY_SHARE = 0.02
"""Of the longest time, within which hardly any qubit has decayed."""
ROUNDS = 2
RIVAL_LOSS = 6.0
"""A frequency is in doubt if a separate peak comes within this log-likelihood of its own."""


class Peaks(NamedTuple):
    megahertz: np.ndarray
    """Each edge's ζ, and then each node's detuning."""
    is_clear: np.ndarray
    decays: np.ndarray
    """Each node's 1/T2."""


def readout(experiment: Experiment) -> tuple[np.ndarray, np.ndarray]:
    """The offset and the contrast of each qubit's ⟨Z⟩, from its short waits as a spectator."""
    settings, (spins, _) = experiment.settings, experiment.spins
    is_early = settings.times <= EARLY_SHARE * settings.times.max()
    is_used = is_early & (settings.measure_bases.T == Z)
    ground, excited = (
        np.average(spins, axis=1, weights=is_used & (bit == settings.prepare_bits.T))
        for bit in (0, 1)
    )
    return (ground + excited) / 2, (ground - excited) / 2


def find_peaks(experiment: Experiment, edges: list[tuple[int, ...]]) -> Peaks:
    """Take the highest peak for each frequency in turn, given the others."""
    settings, (spins, shots), n_edges = experiment.settings, experiment.spins, len(edges)
    bases, times, is_excited = (
        settings.measure_bases.T,
        settings.times,
        settings.prepare_bits.T == 1,
    )
    shots = shots * (bases != Z)
    signals = (
        (spins - readout(experiment)[0][:, None])
        * shots
        * np.select([bases == X, bases == Y], [1, 1j])
    )
    grid = np.arange(-0.5, 0.5, times.min() / times.max() / 12) / times.min()
    turns = np.exp(2j * np.pi * np.outer(times, grid))
    envelopes = np.exp(-np.outer(DECAYS, times / times.max()))
    shifts = np.zeros(signals.shape)  # What the edges add to a node's frequency in each setting.

    def likelihoods(node: int, rows: np.ndarray, known: np.ndarray) -> np.ndarray:
        """(decays, grid): for a frequency that adds to the known ones, roughly and in logs."""
        rows = rows & (shots[node] > 0)
        own = envelopes[:, rows]
        unwound = (signals[node] * np.exp(2j * np.pi * known * times))[rows]
        heights = (own * unwound @ turns[rows]).real.clip(min=0)
        return heights**2 / (own**2 @ shots[node, rows] + 1)[:, None]

    found, is_clear = np.zeros(n_edges + len(bases)), np.zeros(n_edges + len(bases), bool)
    decays, is_usable = np.zeros(len(bases)), np.ones(signals.shape, bool)
    for first, second in edges:
        is_usable[first] &= ~is_excited[second]
        is_usable[second] &= ~is_excited[first]
    for _ in range(ROUNDS):
        for node, rows in enumerate(is_usable):
            table = likelihoods(node, rows, shifts[node])
            decays[node] = DECAYS[table.max(axis=1).argmax()]
            found[n_edges + node], is_clear[n_edges + node] = _peak(table.max(axis=0), grid)
        for place, edge in enumerate(edges):
            ends = [(probe, is_excited[other]) for probe, other in (edge, edge[::-1])]
            tables = [likelihoods(probe, rows, found[n_edges + probe]) for probe, rows in ends]
            found[place], is_clear[place] = _peak(np.max(tables, axis=1).sum(axis=0), grid)
            for probe, rows in ends:
                shifts[probe, rows], is_usable[probe, rows] = found[place], is_clear[place]
    return Peaks(found, is_clear, decays / times.max())


def _peak(likelihoods: np.ndarray, grid: np.ndarray) -> tuple[float, bool]:
    near = np.flatnonzero(likelihoods > likelihoods.max() - RIVAL_LOSS)
    return grid[likelihoods.argmax()], int(np.ptp(near)) < len(near) < len(grid) / 2
