"""Lets the circuits of many different neighbourhoods be the rows of a few circuits."""

from collections.abc import Iterator
from functools import cache

import numpy as np

from qgcore.backends import Backend

Pairs = tuple[tuple[int, int], ...]


def equal_rows(keys: np.ndarray) -> Iterator[tuple[tuple[int, ...], np.ndarray]]:
    """Each distinct row of ``keys``, with the places where it stands."""
    order = np.lexsort(keys.T) if keys.size else np.arange(len(keys))
    changes = np.flatnonzero((keys[order[1:]] != keys[order[:-1]]).any(axis=1))
    for places in np.split(order, changes + 1) if len(keys) else ():
        yield tuple(keys[places[0]].tolist()), places


@cache
def possible_pairs(n_inner: int, n_qubits: int) -> Pairs:
    """Every pair of qubits that holds one of the first ``n_inner``."""
    return tuple((a, b) for b in range(n_qubits) for a in range(min(b, n_inner)))


@cache
def pair_ends(pairs: Pairs) -> np.ndarray:
    """The first qubits of the pairs, and the second ones."""
    return np.array(pairs, int).reshape(-1, 2).T


def within_reach(n_qubits: int, backend: Backend) -> int:
    """So many qubits, or fewer if the backend has fewer."""
    return min(n_qubits, backend.capabilities.max_qubits or n_qubits)


def by_wiring(
    is_coupled: np.ndarray, pairs: Pairs, backend: Backend
) -> Iterator[tuple[np.ndarray | slice, np.ndarray | slice, Pairs]]:
    """Rows that share a circuit, which of the ``pairs`` it couples, and those pairs.

    On an ideal backend all rows share one, in which an absent edge has the angle 0. A device would
    pay for such gates in errors, so there each wiring has its own circuit.
    """
    if backend.capabilities.is_ideal:
        yield slice(None), slice(None), pairs
        return
    for wiring, rows in equal_rows(is_coupled):
        kept = np.flatnonzero(wiring)
        yield rows, kept, tuple(pairs[pair] for pair in kept)
