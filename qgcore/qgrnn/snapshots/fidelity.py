"""The fidelity loss on a backend: the mean of 1 − |⟨evolved|U|initial⟩|² over the snapshots."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from qgcore.backends import Backend, get_backend
from qgcore.errors import InputError, check_count
from qgcore.execution import GradientMethod, differentiate
from qgcore.ir import Circuit, Fidelity, Prepare
from qgcore.ir.measurements import FidelityMethod
from qgcore.qgrnn.hamiltonians.ising import IsingGraph
from qgcore.qgrnn.hamiltonians.terms import Terms
from qgcore.qgrnn.hamiltonians.trotter import Schedule
from qgcore.qgrnn.snapshots.states import SnapshotBatch, Snapshots


@dataclass(frozen=True)
class FidelityLoss:
    """An `Objective` whose problems are the graphs of ``batch``."""

    terms: Terms
    batch: SnapshotBatch
    schedule: Schedule
    backend: Backend
    method: FidelityMethod = "auto"

    def __call__(
        self, points: np.ndarray, graphs: np.ndarray | slice
    ) -> tuple[np.ndarray, np.ndarray]:
        initial, evolved, times = self.batch.of_graphs(graphs)
        # Parameter shift would run two circuits for every gate of every step.
        gradient: GradientMethod = "difference" if self.backend.shots else "auto"
        fidelities, pullback = differentiate(
            fidelity_circuit(self.terms, self.schedule, self.method),
            self.schedule.inputs(self.terms, points, times),
            states={
                "initial": initial.reshape(-1, initial.shape[-1]),
                "target": evolved.reshape(-1, evolved.shape[-1]),
            },
            backend=self.backend,
            gradient=gradient,
            wrt="inputs",
        )
        by_inputs = pullback(np.full(len(fidelities), -1 / len(times))).inputs
        losses = 1 - fidelities.reshape(len(points), -1).sum(axis=1) / len(times)
        return losses, self.schedule.pull_back(self.terms, by_inputs, times)


def fidelity_loss(
    graph: IsingGraph,
    snapshots: Snapshots,
    steps: int,
    *,
    order: int = 2,
    method: FidelityMethod = "auto",
    backend: str | Backend = "native",
) -> tuple[float, np.ndarray]:
    """How badly a graph explains some snapshots, as their mean infidelity, and its gradient.

    This is the QGRNN paper's equation 11 plus 1, so that a perfect fit has a loss of 0.
    Each snapshot's time is cut into ``steps`` equal steps. ``method`` is that of
    `qgcore.ir.Fidelity`. The gradient is by the fields, and then by the coupling of every pair in
    the order of ``np.triu_indices(n, 1)``.
    """
    check_count("steps", steps)
    if graph.n_nodes != snapshots.n_nodes:
        raise InputError(f"The graph has {graph.n_nodes} nodes, the states {snapshots.n_nodes}.")
    terms, point = graph.as_vector(
        Terms.of(graph.n_nodes, None, bool((graph.transverse != 1).any()))
    )
    schedule = Schedule(order, steps)
    loss = FidelityLoss(terms, snapshots.as_batch(), schedule, get_backend(backend), method)
    losses, gradients = loss(point[None], slice(None))
    return float(losses[0]), gradients[0, : graph.n_nodes + len(terms.edges)]


@lru_cache(maxsize=64)
def fidelity_circuit(terms: Terms, schedule: Schedule, method: FidelityMethod) -> Circuit:
    circuit = schedule.circuit(terms)
    operations = [Prepare(range(terms.n_nodes)), *circuit.operations]
    return circuit.replace(operations=operations, measurement=Fidelity(method=method))
