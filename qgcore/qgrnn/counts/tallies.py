"""Sorts shots into the cells of a view: its outcome, in a column for the setting and the gaps."""

import numpy as np

from qgcore.errors import InputError
from qgcore.qgrnn.counts.experiment import Experiment
from qgcore.qgrnn.counts.measuring import MAX_CELLS
from qgcore.qgrnn.counts.settings import LOST


def columns_of(experiment: Experiment, views: np.ndarray) -> np.ndarray:
    """Those that occur, rising. Each is the setting, and then a bit for each qubit of the view that
    says whether it has no outcome."""
    if not experiment.has_gaps:
        return np.arange(len(experiment.settings.times)) << views.shape[1]
    is_seen = np.zeros(len(experiment.settings.times) << views.shape[1], bool)
    for view in views:
        is_seen[_with_bits(experiment.sources, experiment.by_qubit[view] == LOST)] = True
    return np.flatnonzero(is_seen)


def cells_of(experiment: Experiment, view: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """Each row's place in an array of (outcomes, columns). A qubit with no outcome counts as 0."""
    own, places = experiment.by_qubit[view], experiment.sources
    if experiment.has_gaps:
        places = np.searchsorted(columns, _with_bits(places, own == LOST))
    return _with_bits(np.zeros_like(places), own == 1) * len(columns) + places


def tally(experiment: Experiment, views: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """(views, 2**k, columns)."""
    if len(views) * (size := len(columns) << views.shape[1]) > MAX_CELLS:
        raise InputError(
            f"With their patterns of lost qubits, these counts pass the limit of {MAX_CELLS:,} "
            "cells. Fit their marginals (--marginals), or use fewer settings."
        )
    tallies = [
        np.bincount(cells_of(experiment, v, columns), experiment.counts, size) for v in views
    ]
    return np.reshape(tallies, (len(views), -1, len(columns)))


def _with_bits(numbers: np.ndarray, bits: np.ndarray) -> np.ndarray:
    for row in bits:
        numbers = 2 * numbers + row
    return numbers
