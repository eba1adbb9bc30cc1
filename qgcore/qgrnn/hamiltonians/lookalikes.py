"""Graphs whose dynamics resemble a given one's: where false minima lie, and where true twins do."""

import numpy as np

from qgcore.qgrnn.hamiltonians.terms import Terms


def mirrors(terms: Terms, point: np.ndarray, is_edge: np.ndarray) -> np.ndarray:
    """Changes of sign that data can miss: a qubit turned over, or time reversed in a component.

    A qubit seen only along X hides the sign of its field and couplings. Data along Y and Z alone
    hides the sign of them all. ``is_edge`` says which couplings tie nodes into components.
    """
    n, (i, j) = terms.n_nodes, terms.ends
    is_near = np.eye(n, dtype=bool)
    is_near[i, j] = is_near[j, i] = is_edge
    components = np.vstack([np.linalg.matrix_power(is_near, n), np.ones(n, bool)])
    flips = np.where(np.vstack([np.eye(n, dtype=bool), components]), -1, 1)
    parts, same = flips[n:], np.ones_like(flips)

    turned = flips[:, i] * flips[:, j]
    reversed_couplings = np.minimum(parts[:, i], parts[:, j])
    signs = [
        (flips, turned, same),
        (parts, reversed_couplings, same[n:]),
        (same[n:], reversed_couplings, same[n:]),
    ]
    if terms.transverse:
        signs += [(same, np.ones_like(turned), flips), (flips, turned, flips)]
        signs += [(parts, reversed_couplings, parts), (same[n:], reversed_couplings, parts)]
    return point * np.unique(
        np.vstack([np.hstack(kind)[:, : terms.size] for kind in signs]), axis=0
    )


def aliases(terms: Terms, point: np.ndarray, time: float) -> np.ndarray:
    """The graphs whose diagonal terms turn one whole turn more or less in ``time``.

    Half a turn of a coupling leaves Z on both its nodes, which their fields make up for.
    """
    turn, n = np.pi / time, terms.n_nodes
    shifts = np.eye(terms.n_diagonal, terms.size) * turn
    shifts[n:] /= 2
    repairs = np.zeros_like(shifts)
    for ends in terms.ends:
        repairs[np.arange(n, len(shifts)), ends] = np.where(point[ends] > 0, -turn, turn) / 2
    return point + np.vstack([repairs + shifts, repairs - shifts])
