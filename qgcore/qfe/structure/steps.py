"""⟨Z_i⟩ on each node and ⟨Z_i Z_j⟩ on each edge, after each of a few Ising steps.

The light cones are read off the graph, since its whole circuit is never built. `execution` would
trace that circuit gate by gate, and could not let a hub's neighbours share a qubit.
"""

from collections.abc import Iterator
from functools import lru_cache, partial

import numpy as np

from qgcore.backends import Backend
from qgcore.execution import make_request, run_all
from qgcore.ir import Circuit, Gate, parameters
from qgcore.progress import report
from qgcore.qfe.own_circuits import z_products
from qgcore.qfe.structure.adjacency import Adjacency
from qgcore.qfe.structure.columns import Columns
from qgcore.qfe.structure.first_step import plan_first_step
from qgcore.qfe.structure.ising import COUPLING, TILT, Measuring, ising_steps, log_dephasing
from qgcore.qfe.structure.shells import Neighbourhoods, neighbourhoods, write_angles
from qgcore.qfe.structure.templates import (
    Pairs,
    by_wiring,
    equal_rows,
    pair_ends,
    possible_pairs,
    within_reach,
)

EXACT_NODES = 25
"""By default, a connected graph of up to this many nodes is always exact."""
USUAL_QUBITS = 18
"""In a larger one, a neighbourhood has at most this many qubits by default."""

LEAST_QUBITS = 6
"""Narrower neighbourhoods share a template of this width, since a call costs more than they."""
ROWS_AT_ONCE = 2**16
AMPLITUDES_AT_ONCE = 2**27
AMPLITUDES_PER_NEW_CIRCUIT = 2**18
"""Building and compiling a circuit takes about as long as simulating this many."""
PROGRESS = "Running Ising steps"


def step_features(
    graph: Adjacency, steps: int, max_qubits: int | None, backend: Backend
) -> Columns:
    """Of each edge, only the direction `Adjacency.upwards` is filled in."""
    planner = _Planner(graph, steps, backend, max_qubits)
    waiting: list[Measuring] = []
    rows = amplitudes = done = 0

    def submit() -> None:
        requests = [each.request for each in waiting]
        answers = run_all(requests, backend, narrow=False)  # Each is a light cone already.
        for each, answer in zip(waiting, answers, strict=True):
            each.keep(answer)
        waiting.clear()

    total = steps * (graph.n_nodes + len(graph.upwards))
    try:
        for measuring in planner.plan():
            request = measuring.request
            waiting.append(measuring)
            rows += request.rows
            amplitudes += request.rows << request.circuit.n_qubits
            is_heavy = amplitudes > AMPLITUDES_AT_ONCE and backend.capabilities.is_ideal
            if rows > ROWS_AT_ONCE or is_heavy:
                report(PROGRESS, done, total)
                submit()
                rows, amplitudes, done = 0, 0, min(planner.n_planned, total - 1)
        submit()
    finally:
        report(PROGRESS, total, total)
    return planner.columns


class _Planner:
    """A *site* is a node or an edge, by its row in the columns."""

    def __init__(
        self, graph: Adjacency, steps: int, backend: Backend, max_qubits: int | None
    ) -> None:
        self.graph, self.backend, self.columns = graph, backend, Columns.blank(graph, steps)
        self.n_planned = graph.n_nodes + len(graph.upwards)
        self.angles = COUPLING * graph.weights
        self.logs = log_dephasing(self.angles)
        self.totals = np.zeros(graph.n_nodes, complex)
        np.add.at(self.totals, graph.sources, self.logs)

        exact, usual = (within_reach(max_qubits or n, backend) for n in (EXACT_NODES, USUAL_QUBITS))
        self.least_qubits = min(LEAST_QUBITS, usual)
        self.sizes = np.bincount(graph.components)
        self.is_small = self.sizes <= exact
        self.most = np.where(self.is_small, self.sizes, usual).astype(np.int64)

        nodes, edges = np.arange(graph.n_nodes), graph.upwards
        self.sites = [
            (nodes, nodes[:, None]),
            (graph.n_nodes + edges, np.stack([graph.sources[edges], graph.targets[edges]], axis=1)),
        ]

    def plan(self) -> Iterator[Measuring]:
        values = self.columns.values
        yield from plan_first_step(self.graph, self.totals, values[:, 0])
        for step in range(2, values.shape[1] + 1):
            is_whole = self._cheaper_whole(step)
            yield from self._wholes(is_whole, step)
            for sites, _, around in self._neighbourhoods(~is_whole, step):
                self.n_planned += len(sites)
                self.columns.is_approximate[sites] |= around.is_approximate
                yield from self._templates(sites, around, step)

    def _neighbourhoods(
        self, is_chosen: np.ndarray, step: int
    ) -> Iterator[tuple[np.ndarray, np.ndarray, Neighbourhoods]]:
        """In parts, the sites of the chosen components, with their components."""
        for sites, centres in self.sites:
            components = self.graph.components[centres[:, 0]]
            chosen = np.flatnonzero(is_chosen[components])
            for start in range(0, len(chosen), ROWS_AT_ONCE):
                own = chosen[start : start + ROWS_AT_ONCE]
                most = self.most[components[own]]
                yield (
                    sites[own],
                    components[own],
                    neighbourhoods(self.graph, centres[own], step, most),
                )

    def _cheaper_whole(self, step: int) -> np.ndarray:
        """Which components to run as one circuit. Either way their values are exact."""
        amplitudes = np.zeros(len(self.sizes))
        for _, components, around in self._neighbourhoods(self.is_small, step):
            np.add.at(amplitudes, components, 2.0**around.widths)
        overhead = AMPLITUDES_PER_NEW_CIRCUIT * self.backend.capabilities.is_ideal
        # A whole circuit has more gates, and many more values to read.
        return amplitudes > 4 * 2.0 ** self.sizes.clip(max=64) + overhead

    def _wholes(self, is_whole: np.ndarray, step: int) -> Iterator[Measuring]:
        graph, out = self.graph, self.columns.values[:, step - 1]
        chosen = np.flatnonzero(is_whole[graph.components])
        for _, places in equal_rows(graph.components[chosen, None]):
            nodes = chosen[places]
            between = graph.places(nodes[:, None], nodes)
            first, second = np.nonzero(np.triu(between >= 0))
            edges, n_qubits = between[first, second], len(nodes)
            pairs = list(zip(first.tolist(), second.tolist(), strict=True))
            couplings = dict(zip(pairs, self.angles[edges].tolist(), strict=True))
            gates = [Gate("ry", qubit, TILT) for qubit in range(n_qubits)]
            gates += ising_steps(couplings, [n_qubits] * step)
            measurement = z_products([*([qubit] for qubit in range(n_qubits)), *pairs], n_qubits)
            sites = np.concatenate([nodes, graph.n_nodes + edges])
            self.n_planned += len(sites)
            request = make_request(Circuit(n_qubits, gates, measurement), wrt=())
            yield Measuring(request, partial(_keep, out, sites))

    def _templates(
        self, sites: np.ndarray, around: Neighbourhoods, step: int
    ) -> Iterator[Measuring]:
        graph, out = self.graph, self.columns.values[:, step - 1]
        shapes = np.column_stack([around.sizes, around.widths])
        if self.backend.capabilities.is_ideal:
            # Further gates are harmless, and fewer templates quicker.
            shapes[:, -1] = shapes[:, -1].clip(min=self.least_qubits)
            shapes[:, 1:-1] = np.minimum((shapes[:, 1:-1] + 1).clip(min=4) // 2 * 2, shapes[:, -1:])
        for shape, rows in equal_rows(shapes):
            *_, n_inner, n_qubits = shape
            tilts, turns = np.zeros((len(rows), n_qubits)), np.zeros((len(rows), n_inner))
            matrices = np.zeros((len(rows), n_inner, n_qubits))
            write_angles(
                *(graph.offsets, graph.targets, self.angles, self.logs, self.totals),
                *(around.members[rows], around.sizes[rows, -1], around.widths[rows]),
                *(tilts, turns, matrices),
            )
            pairs = possible_pairs(n_inner, n_qubits)
            couplings = matrices[:, *pair_ends(pairs)]
            for own, kept, wired in by_wiring(couplings != 0, pairs, self.backend):
                # Rounding lets sums that were taken in another order be equal rows.
                inputs = np.hstack([tilts[own], turns[own], couplings[own][:, kept]]).round(12) + 0
                request = make_request(_template(shape, wired), inputs, wrt=())
                yield Measuring(request, partial(_keep, out, sites[rows[own]]))


@lru_cache(maxsize=256)
def _template(shape: tuple[int, ...], pairs: Pairs) -> Circuit:
    """``shape`` is the `Neighbourhoods.sizes`, and then the width."""
    *sizes, n_qubits = shape
    tilts, turns = parameters("tilt", n_qubits), parameters("turn", sizes[-1])
    couplings = parameters("coupling", len(pairs))
    gates = [
        *(Gate("ry", qubit, angle) for qubit, angle in enumerate(tilts)),
        *(Gate("rz", qubit, angle) for qubit, angle in enumerate(turns)),
        *ising_steps(dict(zip(pairs, couplings, strict=True)), sizes[::-1]),
    ]
    measurement = z_products([range(sizes[0])], n_qubits)
    return Circuit(n_qubits, gates, measurement, inputs=[*tilts, *turns, *couplings])


def _keep(out: np.ndarray, sites: np.ndarray, answer: np.ndarray) -> None:
    out[sites] = answer.ravel()
