"""One Ising step, exactly and at any degree, from 30 circuits of one or two qubits.

The neighbours of a node, or of an edge's two ends, only turn them by a random RZ. An answer is
a + b·cos φ + c·sin φ in each angle φ, so three values of each angle give its mean under any odds.
"""

from collections.abc import Iterator
from functools import cache, partial
from typing import Any

import numpy as np

from qgcore.compiling import compiled
from qgcore.execution import make_request
from qgcore.ir import Circuit, Gate, parameters
from qgcore.qfe.own_circuits import z_products
from qgcore.qfe.structure.adjacency import ABSENT, Adjacency, find_edge
from qgcore.qfe.structure.ising import COUPLING, TILT, Measuring, ising_steps, log_dephasing

EDGES_AT_ONCE = 2**16


def plan_first_step(graph: Adjacency, totals: np.ndarray, out: np.ndarray) -> Iterator[Measuring]:
    """Fills ``out``. ``totals`` is each node's `log_dephasing`, summed over its neighbours."""
    yield _on_grid(1, partial(_fill_nodes, totals, out))
    if len(graph.sources):
        yield _on_grid(2, partial(_fill_edges, graph, totals, out[graph.n_nodes :]))


def _on_grid(n_qubits: int, fill: Any) -> Measuring:
    """``fill`` gets the answer's Fourier coefficients, at the frequencies 0, 1 and −1."""
    circuit = _circuit(n_qubits)
    shape = (3,) * len(circuit.inputs)
    grid = np.array(list(np.ndindex(shape))) * (2 * np.pi / 3)
    return Measuring(
        make_request(circuit, grid, wrt=()),
        lambda values: fill(np.fft.fftn(values.reshape(shape), norm="forward")),
    )


@cache
def _circuit(n_qubits: int) -> Circuit:
    """Its inputs are each qubit's turn, and then any coupling."""
    angles, qubits = parameters("angle", 2 * n_qubits - 1), range(n_qubits)
    gates = [
        *(Gate("ry", qubit, TILT) for qubit in qubits),
        *(Gate("rz", qubit, angles[qubit]) for qubit in qubits),
        *ising_steps({(0, 1): angles[2]} if n_qubits == 2 else {}, [n_qubits]),
    ]
    return Circuit(n_qubits, gates, z_products([qubits], n_qubits), inputs=angles)


def _fill_nodes(totals: np.ndarray, out: np.ndarray, waves: np.ndarray) -> None:
    out[: len(totals)] = (waves[0] + 2 * waves[1] * np.exp(totals)).real


def _fill_edges(graph: Adjacency, totals: np.ndarray, out: np.ndarray, waves: np.ndarray) -> None:
    angles = COUPLING * graph.weights
    for start in range(0, len(graph.upwards), EDGES_AT_ONCE):
        edges = graph.upwards[start : start + EDGES_AT_ONCE]
        ends = graph.sources[edges], graph.targets[edges]
        first, second = (totals[end] - log_dephasing(angles[edges]) for end in ends)
        # The logarithm of the mean of exp(i·(a·φ₁ + b·φ₂)). That of (−a, −b) is its conjugate.
        logs = {(1, 0): first, (0, 1): second, (1, 1): first + second}
        logs[1, -1] = first + second.conj()
        # A neighbour of both ends is one coin, not two.
        for owners, to_first, to_second in _triangles(graph, *ends):
            for sign in (1, -1):
                one, other = angles[to_first], sign * angles[to_second]
                excess = log_dephasing(one + other) - log_dephasing(one) - log_dephasing(other)
                np.add.at(logs[1, sign], owners, excess)
        turns = np.exp(1j * np.outer([0, 1, -1], angles[edges]))
        means = sum(waves[pair] @ turns * np.exp(log) for pair, log in logs.items())
        out[edges] = (waves[0, 0] @ turns + 2 * means).real


def _triangles(graph: Adjacency, first: np.ndarray, second: np.ndarray) -> Iterator[np.ndarray]:
    """In parts, for each common neighbour of a pair: the pair, and the edges from its two ends."""
    degrees = np.diff(graph.offsets)
    most = np.minimum(degrees[first], degrees[second])
    found, start = np.empty((3, min(most.sum(), 2**20 + most.max())), np.int64), 0
    while start < len(first):
        start, count = _find_triangles(graph.offsets, graph.targets, first, second, start, found)
        yield found[:, :count]


@compiled()
def _find_triangles(
    offsets: Any, targets: Any, first: Any, second: Any, start: int, found: Any
) -> tuple[int, int]:
    count = 0
    for pair in range(start, len(first)):
        one, other, side = first[pair], second[pair], 1
        if offsets[one + 1] - offsets[one] > offsets[other + 1] - offsets[other]:
            one, other, side = other, one, 2
        if count + offsets[one + 1] - offsets[one] > found.shape[1]:
            return pair, count
        for edge in range(offsets[one], offsets[one + 1]):
            twin = find_edge(offsets, targets, other, targets[edge])
            if twin != ABSENT:
                found[0, count], found[side, count], found[3 - side, count] = pair, edge, twin
                count += 1
    return len(first), count
