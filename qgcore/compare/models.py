"""QFE as a workload: a bare layer, or a trained classifier on graphs."""

from collections.abc import Callable
from copy import deepcopy
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike

from qgcore.backends import Backend
from qgcore.compare.circuits import GRADIENT_ROWS, ROWS, CircuitAnswer, CircuitWorkload
from qgcore.compare.workload import Assessment
from qgcore.data import GraphSet
from qgcore.errors import InputError, check_count
from qgcore.learning.model import GraphClassifier
from qgcore.learning.prediction import Prediction
from qgcore.qfe.layer import QFE, QuantumLayer
from qgcore.seeds import random_stream

MODEL_ROWS = 128


class QFEWorkload(CircuitWorkload):
    """A layer's circuit at its present weights, on the given angles or on random ones."""

    def __init__(
        self,
        layer: QuantumLayer,
        angles: ArrayLike | None = None,
        *,
        rows: int = ROWS,
        gradient_rows: int = GRADIENT_ROWS,
        seed: int = 0,
    ) -> None:
        weights = layer.weights.numpy(force=True)
        super().__init__(
            layer.circuit, angles, weights, rows=rows, gradient_rows=gradient_rows, seed=seed
        )
        if isinstance(layer, QFE):
            self.title = f"QFE on {layer.n_qubits} qubits"
            self.settings |= {"layers": layer.layers, "measure": layer.measure}


class ModelWorkload(QFEWorkload):
    """A classifier's embeddings, and the predictions that follow from them.

    It takes whole graphs at random while their nodes have at most ``rows`` distinct rows of angles,
    and at least one graph. Each distinct row runs once.
    """

    def __init__(
        self,
        model: GraphClassifier,
        data: Any,
        *,
        rows: int = MODEL_ROWS,
        gradient_rows: int = GRADIENT_ROWS,
        seed: int = 0,
    ) -> None:
        check_count("rows", rows)
        if len(model.circuits) != 1:
            raise InputError(
                f"This model's embedder has {len(model.circuits)} circuits, and a comparison needs "
                "one. Use a model that was trained with --embedder qfe-probs or qfe-exp."
            )
        # The caller's model may be set to a backend that costs money.
        self._model = deepcopy(model)
        self._model.backend = "native"
        graphs = model.read(data)
        distinct, row_of_node = np.unique(self._angles(graphs), axis=0, return_inverse=True)
        chosen = _choose_graphs(graphs, row_of_node, rows, seed)
        self._graphs = graphs.subset(chosen)
        used, self._row_of_node = np.unique(
            row_of_node[np.isin(graphs.graph_of_node, chosen)], return_inverse=True
        )
        super().__init__(model.circuits[0], distinct[used], gradient_rows=gradient_rows, seed=seed)
        part = "" if len(chosen) == len(graphs) else f"{len(chosen):,} of "
        self.title = f"A classifier on {part}the {len(graphs):,} graphs of {graphs.name}"
        self.settings |= {"data": graphs.name, "graphs": len(chosen)}

    def score(self, answer: CircuitAnswer, backend: Backend) -> Assessment:
        found, exact = self._predict(answer.values), self._predict(self.exact)
        notes = {"same_predictions": float(np.mean(np.equal(found.classes, exact.classes)))}
        if found.accuracy is not None and exact.accuracy is not None:
            notes |= {"accuracy": found.accuracy, "exact_accuracy": exact.accuracy}
        return replace(super().score(answer, backend), notes=notes)

    def _angles(self, graphs: GraphSet) -> np.ndarray:
        calls: list[torch.Tensor] = []
        self._embed(graphs, lambda layer, arguments, output: calls.extend(arguments))
        if [call.shape[:-1] for call in calls] != [(graphs.n_nodes,)]:
            raise InputError(
                "This embedder does not run its circuit once for each node. Compare its QFE alone."
            )
        return calls[0].numpy(force=True)

    def _predict(self, values: np.ndarray) -> Prediction:
        by_node = torch.from_numpy(values[self._row_of_node])
        embeddings = self._embed(self._graphs, lambda layer, arguments, output: by_node.to(output))
        return self._model.predict(self._graphs, embeddings=embeddings)

    def _embed(self, graphs: GraphSet, hook: Callable[..., torch.Tensor | None]) -> np.ndarray:
        """A hook reaches the circuit inside any embedder, whatever else that does around it."""
        with self._model.circuits[0].register_forward_hook(hook):
            return self._model.embed(graphs)


def _choose_graphs(graphs: GraphSet, row_of_node: np.ndarray, rows: int, seed: int) -> list[int]:
    chosen: list[int] = []
    needed: set[int] = set()
    for graph in random_stream(seed).permutation(len(graphs)).tolist():
        needed.update(row_of_node[slice(*graphs.node_offsets[graph : graph + 2])].tolist())
        if chosen and len(needed) > rows:
            break
        chosen.append(graph)
    return sorted(chosen)
