"""⟨Z_i⟩ on each node and ⟨Z_i Z_j⟩ on each edge, during the quench of Garrigues et al. (2026)."""

from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from qgcore.backends import Backend
from qgcore.errors import InputError
from qgcore.progress import report
from qgcore.qfe.structure.adjacency import ABSENT, Adjacency
from qgcore.qfe.structure.columns import Columns
from qgcore.qfe.structure.templates import equal_rows, within_reach
from qgcore.qgrnn.hamiltonians.dynamics import correlations
from qgcore.qgrnn.hamiltonians.rydberg import C6, blockade_hamiltonian

STRONGEST = C6 / 5.01**6
"""The interaction of the closest atoms, 5.01 µm apart, in rad/µs."""
OMEGA = 0.3 * STRONGEST
INTERVAL = 0.2
"""The µs from each time to the next."""

WHOLE_ATOMS = 20
"""By default, a graph of up to this many nodes evolves whole."""
USUAL_ATOMS = 10
"""In a larger one, each node evolves among at most this many by default."""
PROGRESS = "Quenching"


class Cluster(NamedTuple):
    """Atoms that evolve together. The first ``n_read`` take their values from it."""

    atoms: np.ndarray
    n_read: int
    couplings: np.ndarray
    """(atoms, atoms), as shares of the strongest in the whole graph."""


def quench_features(
    graph: Adjacency,
    steps: int,
    max_qubits: int | None,
    owners: np.ndarray | None,
    positions: np.ndarray | None,
    backend: Backend,
) -> Columns:
    """Without ``positions``, atoms interact along the edges. ``owners`` is each node's graph."""
    whole, usual = (within_reach(max_qubits or n, backend) for n in (WHOLE_ATOMS, USUAL_ATOMS))
    owners = np.zeros(graph.n_nodes, int) if owners is None else owners
    if positions is None:
        clusters = _along_edges(graph, owners, whole, usual)
    else:
        clusters = _in_space(positions, owners, whole, usual)

    # Noise that equal clusters shared would mark them, and a model would learn to read the mark.
    may_share = not backend.shots if backend.reuse is None else backend.reuse

    @lru_cache(maxsize=2**14 if may_share else 0)
    def evolve(couplings: bytes, n_atoms: int) -> np.ndarray:
        matrix = STRONGEST * np.frombuffer(couplings).reshape(n_atoms, n_atoms)
        # With zero terms kept, all Hamiltonians of one size share their compiled circuits.
        h = blockade_hamiltonian(matrix, OMEGA, keeps_zeros=backend.capabilities.is_ideal)
        return correlations(h, INTERVAL * np.arange(1, steps + 1), backend=backend).T

    columns, done = Columns.blank(graph, steps), 0
    of_nodes, of_edges = np.split(columns.values, [graph.n_nodes])
    is_seen = np.zeros(len(graph.sources), bool)
    try:
        for atoms, n_read, couplings in clusters:
            report(PROGRESS, done, graph.n_nodes)
            values, read = evolve(couplings.tobytes(), len(atoms)), atoms[:n_read]
            of_nodes[read] = np.diagonal(values).T[:n_read]
            between = graph.places(read[:, None], atoms)
            edges = between[between != ABSENT]
            of_edges[edges], is_seen[edges] = values[:n_read][between != ABSENT], True
            done += n_read
    finally:
        report(PROGRESS, graph.n_nodes, graph.n_nodes)
    sizes = np.bincount(units := graph.components if positions is None else owners)
    columns.is_approximate[:] = (sizes > whole)[np.concatenate([units, units[graph.sources]])]
    # An edge has the mean of what its two ends saw. If neither saw the other, they are independent.
    views = (1 * is_seen + is_seen[graph.mirrors])[:, None]
    apart = of_nodes[graph.sources] * of_nodes[graph.targets]
    of_edges[:] = np.where(views, (of_edges + of_edges[graph.mirrors]) / views.clip(min=1), apart)
    return columns


def _along_edges(graph: Adjacency, owners: np.ndarray, whole: int, usual: int) -> Iterator[Cluster]:
    strongest = np.zeros(graph.n_nodes)
    np.maximum.at(strongest, owners[graph.sources], np.abs(graph.weights))
    shares = np.append(graph.weights / np.where(strongest, strongest, 1)[owners[graph.sources]], 0)

    def cluster(atoms: np.ndarray, n_read: int) -> Cluster:
        return Cluster(atoms, n_read, shares[graph.places(atoms[:, None], atoms)])

    for _, nodes in equal_rows(graph.components[:, None]):
        if len(nodes) <= whole:
            yield cluster(nodes, len(nodes))
            continue
        for members in graph.balls(nodes[:, None], usual, usual).members:
            yield cluster(members[members != ABSENT], 1)


def _in_space(
    positions: np.ndarray, owners: np.ndarray, whole: int, usual: int
) -> Iterator[Cluster]:
    for _, nodes in equal_rows(owners[:, None]):
        points = positions[nodes]
        distances, nearest = KDTree(points).query(points, range(1, usual + 2))
        if not (closest := distances[:, 1].min()):
            one, other = sorted(nodes[nearest[distances[:, 1].argmin(), :2]])
            raise coincident(one, other)
        if len(nodes) <= whole:
            yield Cluster(nodes, len(nodes), _interactions(points / closest))
            continue
        # Atoms that tie with the first one left out are left out too, whatever their numbers.
        for own, is_inside in zip(nearest, distances < distances[:, -1:] * (1 - 1e-5), strict=True):
            inside = own[is_inside]
            yield Cluster(nodes[inside], 1, _interactions(points[inside] / closest))


def coincident(one: int, other: int) -> InputError:
    return InputError(
        f"Nodes {one} and {other} are at the same position, so their interaction is infinite. "
        "Move or remove one."
    )


def _interactions(points: np.ndarray) -> np.ndarray:
    distances = np.linalg.norm(points[:, None] - points, axis=2)
    return np.where(distances, distances, np.inf) ** -6.0
