"""The changes to a Hamiltonian that an experiment cannot see, worked out from its settings.

Conjugating H by a Pauli changes the signs of two of a qubit's axes. Reversing time, which is
complex conjugation and a Pauli, changes H's own sign and those of one or three axes of every qubit
in a connected part. Either leaves a setting's counts as they were if it keeps the axes that are
prepared and measured. That holds for Trotter steps too, and under noise, which acts on outcomes.
"""

from collections.abc import Iterator
from itertools import combinations, product
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components

from qgcore.ir import PauliString
from qgcore.qgrnn.counts.settings import BASES, UNMEASURED, Settings
from qgcore.qgrnn.hamiltonians.lookalikes import aliases, has_off_diagonal, spun
from qgcore.qgrnn.hamiltonians.terms import Edge, Terms

# Each way to sign a qubit's axes and I, the first of which changes nothing, and the sign of time.
_SIGNS = np.array([(*signs, 1) for signs in product([1, -1], repeat=3)], np.int8)
_ARROWS = _SIGNS.prod(axis=1)

MOST_TICKS = 8
"""How many parts of the shortest time are tried as the common divisor of all."""


class Images(NamedTuple):
    points: np.ndarray
    is_exact: np.ndarray
    """Whether each gives every setting the very same distribution."""


def parts_of(n_nodes: int, links: list[Edge] | tuple[Edge, ...]) -> np.ndarray:
    """The number of each node's connected part."""
    ends = np.array(links, np.intp).reshape(-1, 2).T
    graph = csr_array((np.ones(len(links)), tuple(ends)), (n_nodes, n_nodes))
    return connected_components(graph, directed=False)[1]


def mirrors(
    terms: Terms,
    settings: Settings,
    point: np.ndarray,
    edges: list[Edge] | tuple[Edge, ...],
    most_witnesses: float = np.inf,
) -> Images:
    """``point`` under a set of changes that generates all those of sign, and all relabellings.

    ``edges`` tie nodes together, and the images are exact only if the others are zero. A change
    that the qubits of the settings show more than ``most_witnesses`` times is left out.
    """
    n, timed = terms.n_nodes, settings.take(settings.times > 0)
    parts = parts_of(n, edges)
    is_alone = np.bincount(parts)[parts] == 1
    prepared, measured = _SIGNS[:, timed.prepare_bases], _SIGNS[:, timed.measure_bases]
    # A lone qubit shows only whether its outcome agrees with its preparation, so both may flip.
    is_turned = (prepared != measured) & (timed.measure_bases != UNMEASURED)
    witnesses = np.where(is_alone, is_turned, np.minimum(prepared, measured) < 0).sum(axis=1)
    is_allowed = np.ones(witnesses.shape, bool)
    for letter, (node,), _ in terms.fixed:
        is_allowed[:, node] &= _ARROWS * _SIGNS[:, BASES.index(letter)] > 0

    # A change gives each qubit one row of signs. A reversal takes the row that is seen the least.
    reversal = np.where(is_allowed & (_ARROWS < 0)[:, None], witnesses, np.inf).argmin(axis=0)
    is_pauli = is_allowed & (_ARROWS > 0)[:, None] & (witnesses <= most_witnesses)
    rows, nodes = np.nonzero(is_pauli[1:])
    reversed_parts = np.flatnonzero(
        np.bincount(parts, witnesses[reversal, range(n)]) <= most_witnesses
    )
    changes = np.zeros((len(rows) + len(reversed_parts), n), np.int8)
    changes[range(len(rows)), nodes] = 1 + rows
    changes[len(rows) :] = reversal * (parts == reversed_parts[:, None])
    is_exact = ~witnesses[changes, np.arange(n)].any(axis=1)
    signs, is_exact = _within_ties(terms, _flips(terms, changes), is_exact)

    others = [*_swaps(terms, timed, point, is_alone), *_quarter_turns(terms, timed, point, parts)]
    others = [(image, is_blind) for image, is_blind in others if is_blind or most_witnesses > n]
    is_exact = np.r_[is_exact, [is_blind and not timed.steps.any() for _, is_blind in others]]
    points = np.vstack([point * signs, *(image for image, _ in others)])
    return Images(points, is_exact.astype(bool) & (len(edges) == len(terms.edges)))


def _flips(terms: Terms, changes: np.ndarray) -> np.ndarray:
    """For each change and string, whether the string changes its sign."""
    strings, nodes = terms.incidence
    axes = [BASES.index(letter) for string in terms.strings for letter in string.letters]
    firsts = np.searchsorted(strings, range(len(terms.strings)))
    by_letters = np.logical_xor.reduceat(_SIGNS[changes[:, nodes], axes] < 0, firsts, axis=1)
    return by_letters ^ (_ARROWS < 0)[changes[:, nodes[firsts]]]


def _within_ties(
    terms: Terms, flips: np.ndarray, is_exact: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The coefficients' signs under the changes that keep tied strings equal. Products of exact
    changes may do so where none does alone, and Gaussian elimination over bits finds those."""
    own = flips[:, np.searchsorted(terms.owners, range(terms.size))]
    faults = own[:, terms.owners] ^ flips[:, : len(terms.owners)]
    is_sound, pivots, products = ~faults.any(axis=1), dict[int, np.ndarray](), []
    for row in np.hstack([faults, own])[is_exact & ~is_sound]:
        while (first := row.argmax()) in pivots and row.any():
            row ^= pivots[first]
        if first < faults.shape[1] and row.any():
            pivots[first] = row
        else:
            products.append(row[faults.shape[1] :])
    is_flipped = np.vstack([own[is_sound], *products])
    return 1 - 2 * is_flipped.astype(np.int8), np.r_[is_exact[is_sound], [True] * len(products)]


def _swaps(
    terms: Terms, timed: Settings, point: np.ndarray, is_alone: np.ndarray
) -> Iterator[tuple[np.ndarray, bool]]:
    """Two axes of a lone qubit may trade names. That is seen by no setting from one of them to the
    other, nor from the third to itself."""
    for node, axes in product(np.flatnonzero(is_alone).tolist(), combinations(range(3), 2)):
        own = [terms.lone.get(PauliString(BASES[axis], (node,)), -1) for axis in axes]
        if min(own) >= 0:
            swapped, names = point.copy(), np.arange(3)
            swapped[own], names[list(axes)] = point[own[::-1]], axes[::-1]
            before, after = timed.prepare_bases[:, node], timed.measure_bases[:, node]
            yield swapped, bool(((names[before] == after) | (after == UNMEASURED)).all())


def _quarter_turns(
    terms: Terms, timed: Settings, point: np.ndarray, parts: np.ndarray
) -> Iterator[tuple[np.ndarray, bool]]:
    """Qubits that meet only one axis may be turned about it, which takes XX to YY."""
    axes, measured = timed.prepare_bases[:1], timed.measure_bases
    is_axial = (timed.prepare_bases == axes) & ((measured == axes) | (measured == UNMEASURED))
    nodes = np.flatnonzero(is_axial.all(axis=0) & bool(len(axes)))
    if not len(nodes):
        return
    values = dict(zip(terms.strings, terms.values(point).tolist(), strict=True))
    for chosen in [*nodes[:, None], *(nodes[parts[nodes] == k] for k in set(parts[nodes]))]:
        axis_of, turned = dict(zip(chosen.tolist(), axes[0, chosen].tolist(), strict=True)), {}
        for string, value in values.items():
            letters = list(string.letters)
            for place, node in enumerate(string.qubits):
                if node in axis_of and (ahead := (BASES.index(letters[place]) - axis_of[node]) % 3):
                    letters[place], value = (
                        BASES[(axis_of[node] - ahead) % 3],
                        value * (3 - 2 * ahead),
                    )
            if (new := PauliString("".join(letters), string.qubits)) not in values:
                break
            turned[new] = value
        else:
            image = np.array([turned[tied[0]] for tied in terms.unknowns])
            if terms.values(image).tolist() == [turned[string] for string in terms.strings]:
                yield image, True


def windings(
    terms: Terms, settings: Settings, point: np.ndarray, *, exact_only: bool = False
) -> Images:
    """``point`` with whole turns added in the time that divides every step, if there is one.

    A Trotter step of order 1 or 2 hides a turn of any diagonal term, and two turns of any other.
    Exact evolution hides a turn if all terms are diagonal, and that of a lone qubit about its axis.
    """
    timed, none = (
        settings.take(settings.times > 0),
        Images(np.empty((0, terms.size)), np.empty(0, bool)),
    )
    if not len(spans := timed.times / timed.steps.clip(min=1)):
        return none
    ticks = spans.min() / np.arange(1, MOST_TICKS + 1)
    multiples = spans / ticks[:, None]
    divides = (np.abs(multiples - multiples.round()) < 1e-9).all(axis=1)
    if exact_only and not divides.any():
        return none
    tick = ticks[divides.argmax()]
    if timed.steps.all() or terms.is_diagonal.all():
        turns = 2 * np.pi / tick * np.eye(terms.size)[has_off_diagonal(terms)]
        points = np.vstack([aliases(terms, point, tick), point + turns, point - turns])
        return Images(points, np.full(len(points), divides.any() and timed.orders.max() < 4))
    points, nodes = spun(terms, point, tick)
    return Images(points, ~np.isin(nodes, terms.edges) & divides.any() & ~timed.steps.any())
