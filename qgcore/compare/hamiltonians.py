"""QGRNN as a workload: each backend learns the same known Hamiltonian."""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from qgcore.backends import Backend
from qgcore.compare.circuits import CircuitAnswer, CircuitWorkload
from qgcore.compare.workload import FALSE_ALARM, Agreement, Assessment, Workload
from qgcore.errors import check_count
from qgcore.ir import Fidelity, Prepare
from qgcore.qgrnn import CountsFit, HamiltonianFit, IsingGraph, Trotter, round_trip, run_experiment
from qgcore.qgrnn.hamiltonians.terms import MAX_NODES
from qgcore.spending import Cost

SNAPSHOT_TOLERANCE = 1e-4
GRADIENT_STEPS = 4


class Learned(NamedTuple):
    fit: HamiltonianFit
    fidelity: CircuitAnswer | None


class HamiltonianWorkload(Workload):
    """Learns a random line of nodes: from snapshots or, on a backend with shots, from counts.

    A line needs no routing on a device. The fit is not told that it is one.
    """

    def __init__(self, qubits: int = 3, *, seed: int = 0) -> None:
        check_count("qubits", qubits, least=2, most=MAX_NODES)
        complete = IsingGraph.random(qubits, density=1, seed=seed)
        neighbours = np.eye(qubits, k=1) + np.eye(qubits, k=-1)
        self.graph = IsingGraph(complete.fields, complete.couplings * neighbours)
        ansatz = Trotter().build(qubits, GRADIENT_STEPS)
        operations = [Prepare(range(qubits)), *ansatz.operations]
        fidelity = ansatz.replace(operations=operations, measurement=Fidelity())
        self._fidelity, self._seed = CircuitWorkload(fidelity, seed=seed), seed
        self.title = f"QGRNN on a line of {qubits} nodes"
        self.settings = {"qubits": qubits, "seed": seed}

    def run(self, backend: Backend) -> Learned:
        fit = round_trip(self.graph, backend, seed=self._seed)
        return Learned(fit, None if backend.shots else self._fidelity.run(backend))

    def worst_case(self, backend: Backend) -> object:
        # A fit to snapshots refuses paid backends, and nobody knows its length beforehand.
        return run_experiment(self.graph, backend, seed=self._seed) if backend.shots else Cost()

    def score(self, answer: Learned, backend: Backend) -> Assessment:
        fit, fidelity = answer
        found, exact = (_flat(graph.fields, graph.couplings) for graph in (fit, self.graph))
        errors, allowed = None, np.array(SNAPSHOT_TOLERANCE)
        if isinstance(fit, CountsFit):
            errors = _flat(fit.field_errors, fit.coupling_errors)
            allowed = -ndtri(FALSE_ALARM / (2 * exact.size)) * errors
        # Error bars are wide enough for anything when the counts were pure noise.
        values = Agreement(found, exact, allowed if fit.converged else 0.0, errors)
        checked = fidelity and self._fidelity.score(fidelity, backend)
        gradient = checked.gradient if checked and not checked.is_circular else None
        source = "counts" if backend.shots else "snapshots"
        return Assessment(values, gradient, notes={"learned_from": source, "fit": fit.status})


def _flat(fields: np.ndarray, couplings: np.ndarray) -> np.ndarray:
    return np.concatenate([fields, couplings[np.triu_indices(len(fields), 1)]])
