"""Simulates each view of a system in a cluster of the spins around it.

A *view* is a few qubits whose joint counts are fitted. Over short times they feel only the spins
nearby. Clusters of one shape are rows of one circuit, with their coefficients as inputs. A small
system is one view, and its own cluster.
"""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from itertools import combinations
from typing import NamedTuple

import numpy as np

from qgcore.backends import Backend
from qgcore.execution import differentiate
from qgcore.ir import PauliString, Probabilities
from qgcore.qgrnn.counts.measuring import basis_angles, setting_circuit
from qgcore.qgrnn.counts.settings import Settings
from qgcore.qgrnn.hamiltonians.terms import Edge, Terms
from qgcore.qgrnn.hamiltonians.trotter import Schedule, is_mixed

MOST_SHAPES = 12
"""Past this, clusters of one width share a circuit, with zeros for the terms that each lacks."""

Strengths = list[dict[int, float]]
"""For each node, how far each neighbour turns it in the longest time."""


class Slopes(NamedTuple):
    """A gradient for each model, view and setting. Where settings are summed, their axis is 1."""

    values: np.ndarray
    decay: np.ndarray | float
    durations: np.ndarray


Evolution = tuple[np.ndarray, Callable[[np.ndarray], Slopes]]
"""Probabilities (models, views, 2**k, settings), and their pullback."""


class _Shape(NamedTuple):
    terms: Terms
    read: tuple[int, ...]
    views: np.ndarray
    nodes: np.ndarray


@dataclass(frozen=True, eq=False)
class Clusters:
    shapes: list[_Shape]
    places: np.ndarray
    """(views, most strings): the system's string behind each of a cluster's, or −1 for none."""

    @classmethod
    def around(
        cls, terms: Terms, members: list[list[int]], width: int, *, has_steps: bool
    ) -> "Clusters":
        """From each view's cluster, whose first ``width`` nodes are the view."""
        at_node: dict[int, list[int]] = defaultdict(list)
        for place, string in enumerate(terms.strings):
            at_node[string.qubits[0]].append(place)
        keeps_order = has_steps and any(map(is_mixed, terms.strings))
        outlines = []
        for cluster in members:
            nodes = sorted(cluster) if keeps_order else cluster
            number = {node: position for position, node in enumerate(nodes)}
            inside = {}
            for place in (place for node in nodes for place in at_node[node]):
                letters, qubits = terms.strings[place]
                if all(qubit in number for qubit in qubits):
                    local, spelt = zip(*sorted(zip(map(number.get, qubits), letters)))  # noqa: B905
                    inside[PauliString("".join(spelt), local)] = place
            outlines.append((nodes, tuple(number[node] for node in cluster[:width]), inside))
        are_few = len({(read, frozenset(inside)) for _, read, inside in outlines}) <= MOST_SHAPES
        groups = defaultdict(list)
        for view, (nodes, read, inside) in enumerate(outlines):
            groups[len(nodes), read, are_few and frozenset(inside)].append(view)
        shapes = []
        for (size, read, _), views in groups.items():
            own = Terms.untied(size, sorted({s for view in views for s in outlines[view][2]}))
            shapes.append(
                _Shape(own, read, np.array(views), np.array([outlines[v][0] for v in views]))
            )
        places = np.full((len(members), max(shape.terms.size for shape in shapes)), -1)
        for own, _, indices, _ in shapes:
            for view in indices:
                places[view, : own.size] = [outlines[view][2].get(s, -1) for s in own.strings]
        return cls(shapes, places)

    def evolve(
        self,
        values: np.ndarray,
        durations: np.ndarray,
        settings: Settings,
        exact: Schedule,
        backend: Backend,
    ) -> Evolution:
        """For values (models, views, strings) and durations (models, views, settings).

        ``exact`` stands in for the settings whose evolution was exact.
        """
        n_models, n_outcomes = len(values), 2 ** len(self.shapes[0].read)
        ideal = np.empty((*durations.shape, n_outcomes))
        ran = np.where(
            settings.steps > 0, [settings.orders, settings.steps], np.array(exact)[:, None]
        )
        kinds, pullbacks = ran[0] + 8 * ran[1], []
        for first in np.unique(kinds, return_index=True)[1]:
            schedule, rows = (
                Schedule(*ran[:, first].tolist()),
                np.flatnonzero(kinds == kinds[first]),
            )
            for terms, read, views, nodes in self.shapes:
                cells = slice(None), views[:, None], rows
                inputs = np.empty((n_models, len(views), len(rows), terms.size + 4 * terms.n_nodes))
                steps = durations[cells][..., None] / schedule.steps
                inputs[..., : terms.size] = values[:, views, None, : terms.size] * steps
                inputs[..., terms.size :] = basis_angles(settings.take(rows).on(nodes)).swapaxes(
                    0, 1
                )
                answer, back = differentiate(
                    setting_circuit(terms, schedule, Probabilities(read)),
                    inputs.reshape(-1, inputs.shape[-1]),
                    backend=backend,
                    reuse=False,
                    wrt="inputs",
                )
                ideal[cells] = answer.reshape(*inputs.shape[:3], -1)
                pullbacks.append((cells, terms.size, schedule.steps, back))

        def pullback(slopes: np.ndarray) -> Slopes:
            by_phases = np.zeros((*durations.shape, values.shape[-1]))
            for cells, size, steps, back in pullbacks:
                own = slopes.mT[cells]
                by_inputs = back(own.reshape(-1, n_outcomes)).inputs[:, :size]
                by_phases[*cells, :size] = by_inputs.reshape(*own.shape[:3], size) / steps
            by_durations = np.vecdot(by_phases, values[:, :, None])
            return Slopes(by_phases * durations[..., None], 0.0, by_durations)

        return np.ascontiguousarray(ideal.mT), pullback


def strengths_of(terms: Terms, phases: np.ndarray) -> Strengths:
    """From the radians that each string turns."""
    squares: dict[Edge, float] = defaultdict(float)
    for string, phase in zip(terms.strings, phases.tolist(), strict=True):
        for pair in combinations(string.qubits, 2):
            squares[pair] += phase**2
    strengths: Strengths = [{} for _ in range(terms.n_nodes)]
    for (i, j), square in squares.items():
        strengths[i][j] = strengths[j][i] = square**0.5
    return strengths


def grow(view: list[int], strengths: Strengths, width: int) -> list[int]:
    """The view, and the nodes that sway it most, up to ``width`` in all and ring by ring.

    >>> line = [{1: 1}, {0: 1, 2: 1}, {1: 1, 3: 1}, {2: 1, 4: 0.01}, {3: 0.01}]
    >>> grow([2, 3], line, 4)
    [2, 3, 1, 0]
    """
    sway, outside, rings = dict.fromkeys(view, 1.0), dict[int, float](), dict.fromkeys(view, 0)
    joined = view
    while len(sway) < width:
        for node in joined:
            for other, strength in strengths[node].items():
                if other not in sway:
                    # In the series for the evolution, the term of each ring has a factorial.
                    rings[other] = min(rings.get(other, width), rings[node] + 1)
                    passed = sway[node] * min(strength, 1) / (2 + rings[node])
                    outside[other] = outside.get(other, 0) + passed
        if not outside:
            break
        joined = [max(outside, key=outside.__getitem__)]
        sway[joined[0]] = outside.pop(joined[0])
    # Numbered outwards from the view, like clusters get like shapes.
    ordered = list(view)
    for node in ordered:
        ordered += [other for other in sorted(strengths[node]) if other in sway.keys() - ordered]
    return ordered
