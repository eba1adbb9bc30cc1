"""The changes to a Hamiltonian that an experiment cannot see, worked out from its settings.

Conjugating H by a Pauli changes the signs of two of a qubit's axes. Reversing time, which is
complex conjugation and a Pauli, changes H's own sign and those of one or three axes of every qubit
in a connected part. Either leaves a setting's counts as they were if it keeps the axes that are
prepared and measured. That holds for Trotter steps too, and under noise, which acts on outcomes.
"""

from itertools import product
from typing import NamedTuple

import numpy as np
from scipy.sparse.csgraph import connected_components

from qgcore.qgrnn.counts.settings import Settings
from qgcore.qgrnn.hamiltonians.lookalikes import aliases
from qgcore.qgrnn.hamiltonians.terms import Terms

X, Y, Z = range(3)

# Each way to sign a qubit's axes, the first of which changes nothing, and the sign of time in it.
_SIGNS = np.array(list(product([1, -1], repeat=3)))
_ARROWS = _SIGNS.prod(axis=1)

MOST_TICKS = 8
"""How many parts of the shortest time are tried as the common divisor of all."""


class Images(NamedTuple):
    points: np.ndarray
    is_exact: np.ndarray
    """Whether each gives every setting the very same distribution."""


def mirrors(terms: Terms, settings: Settings, point: np.ndarray, is_edge: np.ndarray) -> Images:
    """``point`` under a set of changes that generates all those of sign, and all relabellings.

    ``is_edge`` says which couplings tie nodes together. The images are exact only if the others
    are zero.
    """
    n, (i, j) = terms.n_nodes, terms.ends
    is_joined = np.zeros((n, n), bool)
    is_joined[i, j] = is_edge
    n_parts, parts = connected_components(is_joined, directed=False)
    is_alone = np.bincount(parts)[parts] == 1
    timed = settings.take(settings.times > 0)
    prepared, measured = _SIGNS[:, timed.prepare_bases], _SIGNS[:, timed.measure_bases]
    # A lone qubit shows only whether its outcome agrees with its preparation, so both may flip.
    is_seen = np.where(is_alone, prepared != measured, np.minimum(prepared, measured) < 0)
    witnesses = is_seen.sum(axis=1)
    is_allowed = terms.transverse | (_ARROWS * _SIGNS[:, X] > 0)

    # A change gives each qubit one row of signs. A reversal takes the row that is seen the least.
    paulis, reversals = (np.flatnonzero(is_allowed & (arrow == _ARROWS)) for arrow in (1, -1))
    reversal = reversals[witnesses[reversals].argmin(axis=0)]
    changes = np.vstack(
        [pauli * np.eye(n, dtype=int) for pauli in paulis[1:]]
        + [reversal * (parts == np.arange(n_parts)[:, None])]
    )
    arrows, x, z = _ARROWS[changes], _SIGNS[changes, X], _SIGNS[changes, Z]
    signs = np.hstack([arrows * z, arrows[:, i] * z[:, i] * z[:, j], arrows * x])
    points, is_exact = point * signs[:, : terms.size], ~witnesses[changes, np.arange(n)].any(axis=1)

    # A lone qubit's X and Z may trade names, which settings from X to Z or from Y to Y cannot see.
    for node in np.flatnonzero(is_alone & terms.transverse):
        swapped, own = point.copy(), np.array([node, terms.n_diagonal + node])
        swapped[own] = point[own[::-1]]
        is_blind = timed.prepare_bases[:, node] + timed.measure_bases[:, node] == X + Z
        points = np.vstack([points, swapped])
        is_exact = np.r_[is_exact, is_blind.all() and not timed.steps.any()]
    return Images(points, is_exact & is_edge.all())


def windings(terms: Terms, settings: Settings, point: np.ndarray) -> Images:
    """``point`` with whole turns added in the time that divides every step, if there is one.

    A Trotter step of order 1 or 2 hides a turn of any diagonal term. Exact evolution hides that of
    a lone qubit about its own axis, which needs its transverse field to be free.
    """
    timed = settings.take(settings.times > 0)
    spans = timed.times / timed.steps.clip(min=1)
    if not len(spans) or not (timed.steps.all() or terms.transverse):
        return Images(np.empty((0, terms.size)), np.empty(0, bool))
    ticks = spans.min() / np.arange(1, MOST_TICKS + 1)
    multiples = spans / ticks[:, None]
    divides = (np.abs(multiples - multiples.round()) < 1e-9).all(axis=1)
    tick = ticks[divides.argmax()]
    if timed.steps.all():
        points = aliases(terms, point, tick)
        return Images(points, np.full(len(points), divides.any() and timed.orders.max() < 4))
    fields, _, transverse = terms.split(point)
    tilts, nodes = np.arctan2(transverse, fields), np.arange(terms.n_nodes)
    turns = np.zeros((terms.n_nodes, terms.size))
    turns[nodes, nodes], turns[nodes, terms.n_diagonal + nodes] = np.cos(tilts), np.sin(tilts)
    is_exact = ~np.isin(nodes, terms.ends) & divides.any() & ~timed.steps.any()
    return Images(point + np.pi / tick * np.vstack([turns, -turns]), np.tile(is_exact, 2))
