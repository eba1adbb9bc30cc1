"""Graphs whose dynamics resemble a given one's: where false minima lie, and where true twins do."""

import numpy as np

from qgcore.qgrnn.hamiltonians.terms import Terms


def aliases(terms: Terms, point: np.ndarray, time: float) -> np.ndarray:
    """The graphs whose diagonal terms turn one whole turn more or less in ``time``.

    Half a turn of a coupling leaves Z on both its nodes, which their fields make up for. Two such
    halves towards zero are offered at once, since the graph between may fit worse than either.
    """
    turn, n = np.pi / time, terms.n_nodes
    shifts = np.eye(terms.n_diagonal, terms.size) * turn
    shifts[n:] /= 2
    repairs = np.zeros_like(shifts)
    for ends in terms.ends:
        repairs[np.arange(n, len(shifts)), ends] = np.where(point[ends] > 0, -turn, turn) / 2
    inwards = repairs - np.sign(point) * shifts
    return point + np.vstack([repairs + shifts, repairs - shifts, 2 * inwards[n:]])
