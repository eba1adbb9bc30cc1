"""Samples a long line of noisy qubits from its matrix product density operator.

Aer evolves a state anew for every shot's errors. Here the noise is in the state, so one evolution
serves all shots. As in `density`, a state is its Pauli coefficients, which are real.
"""

from collections.abc import Iterable, Sequence

import numpy as np
import rustworkx as rx

from qgcore_qiskit.ibm.density import TO_OUTCOMES, ZERO, Transfer, fused, swapped

LEAST_WEIGHT = 1e-7
"""The share of a bond's squared weight that may be dropped at each gate."""
MOST_BOND = 96
"""Past this, Aer is the quicker."""


def sample_chain(
    channels: Iterable[Transfer],
    read: Sequence[int],
    size: tuple[int, int],
    rng: np.random.Generator,
) -> np.ndarray | None:
    """Bits of shape (rows, shots, read), or None unless the gates form a line and entangle it
    little."""
    blocks, last = fused(channels)
    if not (line := _line([block.qubits for block in blocks])):
        return None
    place = {qubit: index for index, qubit in enumerate(line)}
    steps = [
        (min(place[a], place[b]), matrix if place[a] < place[b] else swapped(matrix))
        for (a, b), matrix in blocks
    ]
    ends = [TO_OUTCOMES @ last.get(qubit, np.eye(4)[None]) for qubit in line]
    bits = np.empty((*size, len(read)), bool)
    for row in range(size[0]):
        if not (sites := _evolved(len(line), [(k, own[row % len(own)]) for k, own in steps])):
            return None
        chances = [end[row % len(end)] @ site for end, site in zip(ends, sites, strict=True)]
        bits[row] = _drawn(chances, size[1], rng)[:, [place[qubit] for qubit in read]]
    return bits


def _line(links: Sequence[tuple[int, ...]]) -> list[int]:
    """The qubits from one end to the other, or none if the links form no line."""
    graph: rx.PyGraph = rx.PyGraph(multigraph=False)
    graph.extend_from_edge_list([(a, b) for a, b in links])
    degrees = {qubit: graph.degree(qubit) for link in links for qubit in link}
    ends = [qubit for qubit, degree in degrees.items() if degree == 1]
    if len(ends) != 2 or max(degrees.values()) > 2:
        return []
    return [ends[0], *(qubit for _, qubit in rx.graph_dfs_edges(graph, ends[0]))]


def _evolved(n_qubits: int, steps: Iterable[tuple[int, np.ndarray]]) -> list[np.ndarray]:
    """A tensor (left, 4, right) for each qubit, by Hastings's update; or none if they grow wide."""
    sites, weights = [ZERO.reshape(1, 4, 1)] * n_qubits, [np.ones(1)] * n_qubits
    for k, matrix in steps:
        left, right = len(sites[k]), sites[k + 1].shape[2]
        pair = matrix @ np.tensordot(sites[k], sites[k + 1], 1).reshape(left, 16, right)
        weighted = (weights[k][:, None, None] * pair).reshape(4 * left, 4 * right)
        squares, vectors = np.linalg.eigh(weighted.T @ weighted)
        is_kept = squares.cumsum() > LEAST_WEIGHT * squares.sum()
        if is_kept.sum() > MOST_BOND:
            return []
        kept, norm = vectors[:, is_kept], np.sqrt(squares.sum())
        sites[k] = pair.reshape(left, 4, -1) @ kept / norm
        sites[k + 1], weights[k + 1] = (
            kept.T.reshape(-1, 4, right),
            np.sqrt(squares[is_kept]) / norm,
        )
    return sites


def _drawn(chances: Sequence[np.ndarray], shots: int, rng: np.random.Generator) -> np.ndarray:
    """Each qubit in turn, given those before it, from tensors (left, 2, right)."""
    sums = [np.ones(1)]
    for site in chances[:0:-1]:
        total = site.sum(axis=1) @ sums[-1]
        sums.append(total / np.linalg.norm(total))
    bits, before = np.empty((shots, len(chances)), bool), np.ones((shots, 1))
    for index, (site, after) in enumerate(zip(chances, sums[::-1], strict=True)):
        both = np.tensordot(before, site, 1)
        zero, one = (both @ after).T
        bits[:, index] = is_one = rng.random(shots) < one / (zero + one)
        before = np.where(is_one[:, None], both[:, 1], both[:, 0])
        before /= np.where(is_one, one, zero)[:, None]
    return bits
