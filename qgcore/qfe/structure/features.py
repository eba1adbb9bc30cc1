"""Node and edge features from the graph alone: the three kinds behind one interface."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from qgcore.backends import Backend
from qgcore.errors import InputError, check_choice, check_count
from qgcore.execution import check_worst_case
from qgcore.qfe.structure.adjacency import Adjacency
from qgcore.qfe.structure.columns import Columns
from qgcore.qfe.structure.kinds import KINDS, MAX_STEPS, WALK
from qgcore.qfe.structure.quench import quench_features
from qgcore.qfe.structure.steps import step_features
from qgcore.qfe.structure.walks import walk_features

MAX_QUBITS = 300


@dataclass(frozen=True)
class Probe:
    """One way to describe a graph, in ``steps`` columns for each node and each edge."""

    kind: str
    steps: int
    max_qubits: int | None = None

    def __post_init__(self) -> None:
        check_choice("kind of structure", self.kind, KINDS)
        check_count("steps", self.steps, most=MAX_STEPS)
        if self.max_qubits is not None:
            check_count("max_qubits", self.max_qubits, least=2, most=MAX_QUBITS)
            if self.kind == WALK:
                raise InputError("A random walk has no qubits. Leave out max_qubits.")

    def measure(
        self,
        graph: Adjacency,
        backend: Backend,
        owners: np.ndarray | None = None,
        positions: np.ndarray | None = None,
    ) -> Columns:
        """``owners`` is each node's graph, if there are several. A quench uses ``positions``."""
        if self.kind == WALK or not graph.n_nodes:
            return walk_features(graph, self.steps)
        work = (
            partial(step_features, graph, self.steps, self.max_qubits)
            if self.kind == "quantum"
            else partial(quench_features, graph, self.steps, self.max_qubits, owners, positions)
        )
        check_worst_case(work, backend)
        with backend:
            columns = work(backend)
        for rows in columns:
            of_edges = rows[graph.n_nodes :]
            of_edges[graph.mirrors[graph.upwards]] = of_edges[graph.upwards]
        return columns
