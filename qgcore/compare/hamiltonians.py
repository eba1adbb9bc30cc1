"""QGRNN as a workload: each backend learns the same known Hamiltonian."""

from typing import Any, NamedTuple

import numpy as np

from qgcore.backends import Backend
from qgcore.compare.circuits import Answer, CircuitWorkload
from qgcore.compare.workload import Agreement, Score, Workload
from qgcore.errors import check_count
from qgcore.ir import Fidelity, Prepare
from qgcore.qgrnn import HamiltonianFit, IsingGraph, Trotter, learn_hamiltonian, take_snapshots
from qgcore.qgrnn.terms import MAX_NODES

SNAPSHOT_TOLERANCE = 1e-4
GRADIENT_STEPS = 4


class Learned(NamedTuple):
    fit: HamiltonianFit
    slopes: Answer | None


class HamiltonianWorkload(Workload):
    """Learns the fields and couplings of a random line of nodes."""

    quantity = "learned coefficients"

    def __init__(self, qubits: int = 3, *, seed: int = 0) -> None:
        check_count("qubits", qubits, least=2, most=MAX_NODES)
        complete = IsingGraph.random(qubits, density=1, seed=seed)
        neighbours = np.eye(qubits, k=1) + np.eye(qubits, k=-1)
        self.graph, self._seed = IsingGraph(complete.fields, complete.couplings * neighbours), seed
        self._snapshots = take_snapshots(self.graph, seed=seed)
        ansatz = Trotter().build(qubits, GRADIENT_STEPS)
        operations = [Prepare(range(qubits)), *ansatz.operations]
        fidelity = ansatz.replace(operations=operations, measurement=Fidelity())
        self._fidelity = CircuitWorkload(fidelity, seed=seed)
        self.title = f"QGRNN on a line of {qubits} nodes"
        self.settings = {"qubits": qubits, "seed": seed}

    def run(self, backend: Backend) -> Learned:
        fit = learn_hamiltonian(*self._snapshots, backend=backend, seed=self._seed)
        return Learned(fit, self._fidelity.run(backend))

    def score(self, answer: Learned, backend: Backend) -> Score:
        fit, slopes = answer
        values = Agreement(_flat(fit), _flat(self.graph), SNAPSHOT_TOLERANCE)
        gradient = slopes and self._fidelity.score(slopes, backend).gradient
        return Score(values, gradient, notes={"route": "snapshots", "fit": fit.status})


def _flat(graph: Any) -> np.ndarray:
    return np.concatenate([graph.fields, graph.couplings[np.triu_indices(len(graph.fields), 1)]])
