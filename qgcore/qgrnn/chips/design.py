"""The idle experiment: Ramsey fringes on half of a chip at a time.

While the *probes* wait in |+⟩, their neighbours, the *spectators*, wait in |0⟩ or |1⟩. A probe
turns at its detuning, plus the ζ of each coupler whose spectator is excited. At most one is, so
each coupler's ζ is the difference of two frequencies, and is seen from both of its ends.
"""

from collections.abc import Iterator
from itertools import combinations, product

import networkx as nx
import numpy as np

from qgcore.backends import Backend, ChipMap
from qgcore.execution import make_request, run_all
from qgcore.ir import DELAY, Circuit, Counts, Gate
from qgcore.qgrnn.counts.experiment import Experiment
from qgcore.qgrnn.counts.measuring import basis_angles, in_bases
from qgcore.qgrnn.counts.settings import Settings, X, Y, Z

TIMES = np.array([0.5, 1.42, 3.9, 9.7, 23, 49, 83, 121])
"""Microseconds. The shortest tells frequencies apart up to 1 MHz. Each further one sharpens them
without losing count of the turns, and those near a typical T2 tell the most."""


def offered_graph(chip: ChipMap) -> tuple[np.ndarray, nx.Graph]:
    """The qubits that may be used, and their couplers, on nodes that are places in that array.

    Error rates play no part, so that an interrupted run repeats itself after a recalibration.
    """
    graph = nx.empty_graph(len(chip.qubits))
    graph.add_edges_from(chip.couplers)
    offered = np.flatnonzero(chip.is_offered)
    places = {qubit: place for place, qubit in enumerate(offered.tolist())}
    return offered, nx.relabel_nodes(graph.subgraph(places), places)


def measure_idling(chip: ChipMap, backend: Backend) -> Experiment:
    """Run the experiment as one job. Its nodes are those of `offered_graph`."""
    offered, graph = offered_graph(chip)
    tick = 1e6 * chip.tick
    settings = idle_settings(graph, (np.rint(TIMES / tick) * tick).round(9))
    requests = [
        make_request(
            _circuit(offered.tolist(), 1e-6 * time),
            basis_angles(settings.take(settings.times == time)),
        )
        for time in np.unique(settings.times).tolist()
    ]
    counts = [row for answer in run_all(requests, backend) for row in answer]
    return Experiment.from_counts(
        settings, counts, {"device": backend.name, "shots": backend.shots}
    )


def idle_settings(graph: nx.Graph, times: np.ndarray) -> Settings:
    """Every pattern of probes and spectators, read in X and in Y, time after time."""
    rows = [
        (time, np.where(is_probe, X, Z), is_excited.astype(int), np.where(is_probe, basis, Z))
        for time, (is_probe, is_excited), basis in product(times, _patterns(graph), (X, Y))
    ]
    waits, prepared, bits, measured = map(np.array, zip(*rows, strict=True))
    return Settings(
        waits, prepared, bits, measured, np.zeros(len(rows), int), np.full(len(rows), 2)
    )


def _patterns(graph: nx.Graph) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Which qubits are probes, and which are excited."""
    sides = _colours(graph)
    for side in range(max(2, sides.max() + 1)):
        is_probe, rivals = sides == side, nx.empty_graph(len(graph))
        for probe in np.flatnonzero(is_probe):
            rivals.add_edges_from(combinations(graph[probe], 2))
        turns = np.where(is_probe, -1, _colours(rivals))
        yield is_probe, np.zeros(len(graph), bool)
        yield from ((is_probe, turns == turn) for turn in range(turns.max() + 1))


def _colours(graph: nx.Graph) -> np.ndarray:
    colours = nx.greedy_color(graph, "DSATUR")
    return np.array([colours[node] for node in range(len(graph))])


def _circuit(qubits: list[int], seconds: float) -> Circuit:
    nodes = range(len(qubits))
    dense = in_bases(Circuit(len(qubits), [Gate(DELAY, nodes, seconds)]), Counts(nodes))
    gates = [Gate(g.name, [qubits[node] for node in g.qubits], g.angle) for g in dense.gates()]
    return dense.replace(n_qubits=qubits[-1] + 1, operations=gates, measurement=Counts(qubits))
