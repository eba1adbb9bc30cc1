"""Finds room on a chip for many copies of one small circuit, with an idle qubit between any two."""

from collections import Counter
from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import islice
from math import log
from typing import NamedTuple

import numpy as np
import rustworkx
from qiskit.transpiler import Target

from qgcore_qiskit.ibm.targets import kept_signal

Step = tuple[str, tuple[int, ...]]
Link = tuple[int, int]

MOST_TILES = 32
"""Past this many, a job's fixed cost outweighs its shots, and further tiles are only poorer."""
MOST_PLACES = 4000
"""Of one shape, to choose among. A heavy-hexagon chip has fewer for any tile."""
LEAST_RELATIVE_FIDELITY = 0.7
"""A place is poor if a shot is this much less likely to be free of errors than at the best one."""


class Tile(NamedTuple):
    qubits: tuple[int, ...]
    """The physical qubit for each of the circuit's."""
    fidelity: float
    """The chance that no error strikes a shot."""


class Floor:
    """A chip's couplers, and what each gate loses wherever it runs."""

    def __init__(self, target: Target, couplers: Sequence[Link]) -> None:
        """``couplers`` includes the broken ones, whose qubits are neighbours all the same."""
        n_qubits = target.num_qubits
        self._near = np.eye(n_qubits, dtype=np.float32)
        for pair in couplers:
            self._near[pair] = self._near[pair[::-1]] = 1
        self._losses: dict[str, np.ndarray] = {}
        for name, places in target.items():
            table = np.full([n_qubits] * len(next(iter(places))), np.inf)
            for on in places:
                if kept := kept_signal(target, name, on):
                    table[on] = -log(kept)
            self._losses[name] = np.minimum(table, table.T)
        working = sum(np.isfinite(t) for t in self._losses.values() if t.ndim == 2) + 0 * self._near
        self._graph = _graph(n_qubits, np.argwhere(np.triu(working)).tolist())
        self.places = lru_cache(maxsize=64)(self._places)

    def tiles(self, steps: Sequence[Step]) -> list[Tile]:
        """Good tiles for a circuit on qubits numbered from 0, best first."""
        groups = sorted(linked_groups([on for _, on in steps]), key=len, reverse=True)
        options = [self._options(group, steps) for group in groups]
        is_free = np.ones(len(self._near), np.float32)
        tiles: list[Tile] = []
        while len(tiles) < MOST_TILES:
            qubits, loss = np.zeros(sum(map(len, groups)), int), 0.0
            for group, (places, losses) in zip(groups, options, strict=True):
                if (best := self._choose(places, losses, is_free)) is None:
                    return _without_poor(tiles)
                qubits[group], loss = places[best], loss + losses[best]
                is_free *= ~self._near[places[best]].any(axis=0)
            tiles.append(Tile(tuple(qubits.tolist()), float(np.exp(-loss))))
        return _without_poor(tiles)

    def _places(self, n_qubits: int, links: tuple[Link, ...]) -> np.ndarray:
        """(places, n_qubits): wherever working couplers offer these links."""
        found = rustworkx.vf2_mapping(
            self._graph, _graph(n_qubits, links), subgraph=True, induced=False, id_order=False
        )
        places = [sorted(own, key=own.__getitem__) for own in islice(found, MOST_PLACES)]
        return np.array(sorted(places), int).reshape(-1, n_qubits)

    def _options(self, group: list[int], steps: Sequence[Step]) -> tuple[np.ndarray, np.ndarray]:
        """The good places for some linked qubits, and what a shot loses at each."""
        own = Counter((name, tuple(map(group.index, on))) for name, on in steps if on[0] in group)
        links = {(min(on), max(on)) for _, on in own if len(on) == 2}
        places = self.places(len(group), tuple(sorted(links)))
        losses = sum(n * self._losses[name][*places.T[[*on]]] for (name, on), n in own.items())
        is_good = losses < np.min(losses, initial=np.inf) - log(LEAST_RELATIVE_FIDELITY)
        return places[is_good], np.asarray(losses)[is_good]

    def _choose(self, places: np.ndarray, losses: np.ndarray, is_free: np.ndarray) -> int | None:
        """The free place that gives the most for the other places that it rules out."""
        free = np.flatnonzero(is_free[places].all(axis=1))
        if not len(free):
            return None
        demand = np.bincount(places[free].ravel(), minlength=len(is_free))
        ruled_out = self._near[places[free]].max(axis=1) @ demand
        return int(free[np.argmax(np.exp(-2 * losses[free]) / np.sqrt(ruled_out))])


def linked_groups(links: Sequence[Sequence[int]]) -> list[list[int]]:
    """The qubits that appear in ``links``, in groups that no link joins."""
    used = {qubit for link in links for qubit in link}
    graph = _graph(max(used) + 1, {(link[0], link[-1]) for link in links})
    return sorted(sorted(group) for group in rustworkx.connected_components(graph) if group <= used)


def _graph(n_qubits: int, links: Iterable[Sequence[int]]) -> rustworkx.PyGraph:
    graph: rustworkx.PyGraph = rustworkx.PyGraph(multigraph=False)
    graph.add_nodes_from(range(n_qubits))
    graph.add_edges_from_no_data([(first, second) for first, second in links])
    return graph


def _without_poor(tiles: list[Tile]) -> list[Tile]:
    tiles = sorted(tiles, key=lambda tile: -tile.fidelity)
    return [tile for tile in tiles if tile.fidelity >= LEAST_RELATIVE_FIDELITY * tiles[0].fidelity]
