"""The whole model: preprocessing, an embedder and a graph network."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from qgcore.backends import Backend, check_memory, get_backend
from qgcore.data import Encoding, GraphSet, load_graphs
from qgcore.data.graphs import Structure, edge_feature_names, feature_names
from qgcore.errors import InputError, RunError
from qgcore.gnn.batch import Batch
from qgcore.gnn.networks import Ensemble, add_device_noise
from qgcore.learning.prediction import Prediction
from qgcore.learning.recipe import Recipe
from qgcore.learning.saving import open_model, write_model
from qgcore.learning.tasks import Task, read_task
from qgcore.qfe.embedders import Embedder
from qgcore.qfe.layer import QFE, QuantumLayer
from qgcore.qfe.structure.embedder import GraphEmbedder
from qgcore.qfe.structure.kinds import QUANTUM_KINDS
from qgcore.storage import PathLike

GRAPHS_AT_ONCE = 256


class DivergedError(RunError):
    """The loss, or a model's answer, stopped being finite."""


class Epoch(NamedTuple):
    """One point of the learning curves. Training scores are taken with dropout and noise on.

    A score is the task's headline metric. Regression has no accuracy.
    """

    loss: float
    accuracy: float | None
    validation_loss: float | None = None
    validation_accuracy: float | None = None
    score: float | None = None
    validation_score: float | None = None


class GraphModel(nn.Module):
    """What `fit`, `train` and `load_model` return. It takes raw features and predicts its ``task``.

    Attributes:
        preprocessing: Fixed, and fitted on the training graphs.
        projection: To the embedder's width. The paper's protocol has none.
        embedder: The only part that runs circuits in training.
        network: The convolutions and the pooling, or an ensemble of several such networks.
        history: An `Epoch` for each epoch that was trained.
        origin: The data, seed and backend behind the weights. From `train`, ``held_out`` lists
            the positions of the graphs that this model never saw.
        trained_on: The ``digests`` of the graphs behind the weights, or None for a file of
            version 1, which does not record them.
    """

    def __init__(
        self, recipe: Recipe, encoding: Encoding, task: Task, backend: str | Backend = "native"
    ) -> None:
        super().__init__()
        self.recipe, self.encoding, self.task = recipe, encoding, task
        self.history: list[Epoch] = []
        self.origin: dict[str, Any] = {}
        self.trained_on: np.ndarray | None = np.zeros(0, np.uint64)
        self._backend = get_backend(backend)
        # Two matrices a layer, each with a gradient and the optimiser's two copies.
        size = 32 * recipe.networks * recipe.layers * recipe.hidden**2
        check_memory(size, "This network", "Use a smaller one.")

        self.n_features = len(feature_names(encoding))
        self.preprocessing, self.projection = recipe.make_inputs(self.n_features)
        self.embedder = recipe.make_embedder(self.n_features, self._backend)
        scaling, added = type(self.preprocessing), recipe.structure_width
        n_edges = len(edge_feature_names(encoding)) + added
        self.edge_preprocessing = scaling(n_edges, n_edges) if n_edges else None
        self.structure_preprocessing = scaling(added, added) if added else None
        width = self.embedder.out_features + added
        networks = [
            recipe.make_network(width, n_edges, len(task.columns)) for _ in range(recipe.networks)
        ]
        self.network = Ensemble(networks) if len(networks) > 1 else networks[0]

    @property
    def class_names(self) -> tuple[str, ...]:
        return self.task.class_names

    @property
    def circuits(self) -> list[QuantumLayer]:
        return self.embedder.circuits

    @property
    def is_quantum(self) -> bool:
        return self.embedder.is_quantum or self.recipe.structure in QUANTUM_KINDS

    @property
    def backend(self) -> Backend:
        """Where the embedder's circuits run. Assign a name or a `Backend` at any time."""
        return self._backend

    @backend.setter
    def backend(self, backend: str | Backend) -> None:
        self._backend = get_backend(backend)
        for layer in self.circuits:
            layer.backend = self._backend

    @property
    def n_parameters(self) -> int:
        """How many numbers training adjusts."""
        return sum(weights.numel() for weights in self.parameters() if weights.requires_grad)

    @property
    def idle_settings(self) -> list[str]:
        """The settings that were changed and have no effect on this model, each with the reason."""
        reasons = self.recipe.idle()
        if not self.task.gives_probabilities:
            reasons["label_smoothing"] = "regression has no labels"
        if not self.embedder.follows_ansatz:
            reasons |= dict.fromkeys(["ansatz", "circuit_layers"], "the embedder has no circuit")
        usual = type(self.recipe)()
        idle = [
            f"the setting {name} ({reason})"
            for name, reason in reasons.items()
            if getattr(self.recipe, name) != getattr(usual, name)
        ]
        if self.edge_preprocessing and not self.network.sees_edges:
            idle.append(
                "the edge features (in the paper's protocol, only gine and edgesum read them)"
            )
        uses_backend = self.circuits or self.recipe.structure in QUANTUM_KINDS
        if not uses_backend and (self.backend.shots or self.backend.name != "native"):
            idle.append(f"the backend {self.backend.name} and its shots (no circuit runs on it)")
        return idle

    def forward(self, batch: Any) -> Tensor:
        """The task's last layer for each graph: with classes, their log-probabilities.

        It takes a PyG batch, or anything else that `load_graphs` reads. Gradients reach the
        weights, and not the batch's own features.
        """
        if not isinstance(batch, Batch):
            batch = self.batch(self.read(batch))
        return self.read_out(self.embed_nodes(batch.features, batch.edge_index), batch)

    def embed_nodes(self, x: Tensor, edge_index: Tensor | None = None) -> Tensor:
        """The embeddings of preprocessed node features, inside autograd."""
        if self.training and self.recipe.feature_noise:
            x = x.add(torch.randn_like(x), alpha=self.recipe.feature_noise)
        embeddings = self.embedder(self.projection(x), *[edge_index] * self.embedder.sees_edges)
        if embeddings.shape != (expected := (len(x), self.embedder.out_features)):
            raise RunError(
                f"The embedder {type(self.embedder).__name__} returned shape "
                f"{tuple(embeddings.shape)}, not {expected}. Correct its forward or out_features."
            )
        return embeddings

    def read_out(self, embeddings: Tensor, batch: Batch) -> Tensor:
        """The classical rest of `forward`."""
        return self.task.last_layer(self.opinions(embeddings, batch).mean(dim=0))

    def opinions(self, embeddings: Tensor, batch: Batch) -> Tensor:
        """Each network's raw outputs, as (networks, graphs, outputs)."""
        x = self.embedder.rescale(embeddings) if self.recipe.rescales_embeddings else embeddings
        if self.training and self.recipe.embedding_noise:
            x = add_device_noise(x, batch, self.recipe.embedding_noise)
        if self.structure_preprocessing:
            x = torch.cat([x, batch.structure], dim=1)
        return self.network.opinions(x, batch)

    def prepare(self, graphs: GraphSet, embeddings: np.ndarray | None = None) -> GraphSet:
        """``graphs`` with preprocessed features or, for the nodes, with their ``embeddings``."""
        if embeddings is None:
            nodes = self.preprocessing.transform(graphs.features)
        else:
            nodes = np.asarray(embeddings).view()
            expected = (graphs.n_nodes, self.embedder.out_features)
            if nodes.shape != expected or not np.isfinite(nodes).all():
                raise InputError(
                    f"These graphs need finite embeddings of shape {expected}, not {nodes.shape}. "
                    "Use what embed() returns for the same graphs."
                )
        structure, edges = self._raw_structure(graphs)
        if structure and self.structure_preprocessing:
            scaled = self.structure_preprocessing.transform(structure.nodes)
            structure = structure._replace(nodes=scaled)
        if self.edge_preprocessing:
            edges = self.edge_preprocessing.transform(edges)
        return replace(graphs, features=nodes, edge_features=edges, structure=structure)

    def fit_preprocessing(self, graphs: GraphSet) -> None:
        structure, edges = self._raw_structure(graphs)
        self.preprocessing.fit(graphs.features)
        if structure and self.structure_preprocessing:
            self.structure_preprocessing.fit(structure.nodes)
        if self.edge_preprocessing and len(edges):
            self.edge_preprocessing.fit(edges)

    def with_structure(self, data: Any, *, backend: str | Backend | None = None) -> GraphSet:
        """The graphs with any features of the recipe's ``structure``, from that backend."""
        return self.recipe.with_structure(self.read(data), get_backend(backend or self.backend))

    def count_approximate(self, graphs: GraphSet) -> tuple[int, int]:
        """How many nodes and edges get values from a smaller neighbourhood than they depend on."""
        structure, embedder = self._raw_structure(graphs)[0], self.embedder
        nodes, edges = structure.n_approximate if structure else (0, 0)
        if isinstance(embedder, GraphEmbedder):
            is_cut = embedder.is_approximate(graphs.edges, graphs.n_nodes)
            nodes = int((is_cut | (structure.node_is_approximate if structure else False)).sum())
        return nodes, edges

    def _raw_structure(self, graphs: GraphSet) -> tuple[Structure | None, np.ndarray]:
        """Any structure, as the graphs bring it or else anew, and all the edges' features."""
        recipe, structure = self.recipe, graphs.structure
        if not recipe.structure_width:
            return None, graphs.edge_features
        if not structure or structure.origin[:2] != (recipe.structure, recipe.structure_steps):
            structure = recipe.with_structure(graphs, self.backend).structure
        assert structure is not None
        return structure, np.hstack([graphs.edge_features, structure.edges])

    def batch(self, graphs: GraphSet, *, prepared: bool = False) -> Batch:
        """``graphs`` as `forward` takes them: on this model's device, and in its precision."""
        axes = self.preprocessing.axes
        return Batch(graphs if prepared else self.prepare(graphs), axes.device, axes.dtype)

    def read(self, data: Any) -> GraphSet:
        """Whatever `load_graphs` takes, with the columns that this model was trained on."""
        graphs = load_graphs(data, encoding=self.encoding)
        if not len(graphs):
            raise InputError(f"There are no graphs in {graphs.name}. Give at least one.")
        return graphs

    def embed(self, data: Any, *, backend: str | Backend | None = None) -> np.ndarray:
        """Every node's embedding, from a single call of the embedder: one job on a device.

        A ``backend`` stands in for the model's own during this call.
        """
        graphs, device = self.read(data), self.preprocessing.axes.device
        x = torch.as_tensor(self.preprocessing.transform(graphs.features), device=device)
        edges = torch.tensor(graphs.edges, device=device) if self.embedder.sees_edges else None
        own = [(layer, layer.backend) for layer in self.circuits]
        stand_in = None if backend is None else get_backend(backend)
        try:
            for layer, usual in own:
                layer.backend = stand_in or usual
            with self.evaluating():
                return _finite(self.embed_nodes(x, edges).numpy(force=True), "embeddings")
        finally:
            for layer, usual in own:
                layer.backend = usual

    def predict(
        self,
        data: Any,
        *,
        backend: str | Backend | None = None,
        embeddings: np.ndarray | None = None,
    ) -> Prediction:
        """Predict for graphs, with targets or without.

        Given their `embed`, and graphs that have been through `with_structure`, it runs no circuit.
        """
        graphs = self.read(data)
        if embeddings is None:
            backend = None if backend is None else get_backend(backend)
            graphs = self.with_structure(graphs, backend=backend)
            embeddings = self.embed(graphs, backend=backend)
        embedded, parts = self.prepare(graphs, embeddings), []
        with self.evaluating():
            for start in range(0, len(graphs), GRAPHS_AT_ONCE):
                some = embedded.subset(slice(start, start + GRAPHS_AT_ONCE))
                batch = self.batch(some, prepared=True)
                parts.append(self.task.outputs(self.read_out(batch.features, batch)))
        seen = None if self.trained_on is None else np.isin(graphs.digests, self.trained_on)
        return Prediction.of(self.task, graphs, _finite(np.concatenate(parts), "outputs"), seen)

    def remember(self, graphs: GraphSet | None) -> None:
        """Note that these graphs had a say in the weights, so that no score calls them held out."""
        if graphs and self.trained_on is not None:
            self.trained_on = np.union1d(self.trained_on, graphs.digests)

    def save(self, path: PathLike, *, force: bool = False) -> None:
        """Write one safetensors file, for `load_model`."""
        header = {
            "encoding": self.encoding,
            "task": self.task.settings(),
            "history": self.history,
            "origin": self.origin,
        }
        tensors = self.state_dict()
        if self.trained_on is not None:
            tensors["trained_on"] = torch.tensor(self.trained_on)
        ansatz = next((layer.ansatz for layer in self.circuits if isinstance(layer, QFE)), None)
        write_model(path, self.recipe, ansatz, header, tensors, force=force)

    @contextmanager
    def evaluating(self) -> Iterator[None]:
        """No dropout, noise or gradients inside the block."""
        was_training = self.training
        self.eval()
        try:
            with torch.no_grad():
                yield
        finally:
            self.train(was_training)


GraphClassifier = GraphModel
"""The same class, by the name that suits a model of classes."""


def load_model(
    path: PathLike,
    backend: str | Backend = "native",
    *,
    conv: Callable[[int, int], nn.Module] | None = None,
    embedder: type[Embedder] | None = None,
) -> GraphModel:
    """The model in a file, or in the folder that `qg train` wrote.

    It runs on ``backend``, whichever trained it. A file holds no code, so a model made with your
    own ``conv`` function or unregistered ``embedder`` class needs it again here.
    """
    backend = get_backend(backend)
    with open_model(path, conv=conv, embedder=embedder) as (recipe, header, tensors):
        with torch.random.fork_rng([]):
            model = GraphModel(recipe, header["encoding"], read_task(header["task"]), backend)
        model.trained_on = tensors.pop("trained_on").numpy() if "trained_on" in tensors else None
        model.to(tensors["preprocessing.axes"].dtype).load_state_dict(tensors)
        model.history = [Epoch(*epoch) for epoch in header["history"]]
        model.origin = header["origin"]
    return model.eval()


def _finite(values: np.ndarray, what: str) -> np.ndarray:
    if not np.isfinite(values).all():
        raise DivergedError(
            f"Some of the model's {what} are not finite, so it cannot predict. Look for features "
            "far larger than those it was trained on, or train it with a lower learning rate."
        )
    return values
