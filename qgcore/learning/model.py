"""The whole model: preprocessing, an embedder and a graph network."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from qgcore.backends import Backend, check_memory, get_backend
from qgcore.data import Encoding, GraphSet, load_graphs
from qgcore.data.graphs import feature_names
from qgcore.errors import InputError, RunError
from qgcore.gnn.batch import Batch
from qgcore.gnn.networks import add_device_noise
from qgcore.learning.prediction import Prediction
from qgcore.learning.recipe import Recipe
from qgcore.learning.saving import open_model, write_model
from qgcore.learning.tasks import Classification, Task
from qgcore.qfe.embedders import Embedder
from qgcore.qfe.layer import QFE, QuantumLayer
from qgcore.storage import PathLike
from qgcore.summaries import plain

GRAPHS_AT_ONCE = 256
_NEWER_BUFFERS = (".usual_low", ".usual_high", ".size_range")


class DivergedError(RunError):
    """The loss, or a model's answer, stopped being finite."""


class Epoch(NamedTuple):
    """One point of the learning curves. Training scores are taken with dropout and noise on."""

    loss: float
    accuracy: float
    validation_loss: float | None = None
    validation_accuracy: float | None = None


class GraphClassifier(nn.Module):
    """What `fit`, `train` and `load_model` return. It takes raw features and gives class names.

    Attributes:
        preprocessing: Fixed, and fitted on the training graphs.
        projection: To the embedder's width. The paper's protocol has none.
        embedder: The only part that runs circuits.
        network: The convolutions and the pooling.
        history: An `Epoch` for each epoch that was trained.
        origin: The data, seed and backend behind the weights. From `train`, ``held_out`` lists
            the positions of the graphs that this model never saw.
        guess: Each class's share of the training graphs, which is all that guessing knows.
        trained_on: The ``digests`` of the graphs behind the weights. A file of version 1
            records neither this nor ``guess``.
    """

    def __init__(
        self, recipe: Recipe, encoding: Encoding, task: Task, backend: str | Backend = "native"
    ) -> None:
        super().__init__()
        self.recipe, self.encoding, self.task = recipe, encoding, task
        self.history: list[Epoch] = []
        self.origin: dict[str, Any] = {}
        self.guess: np.ndarray | None = None
        self.trained_on: np.ndarray | None = np.zeros(0, np.uint64)
        self._backend = get_backend(backend)
        # Two matrices a layer, each with a gradient and Adam's two moments.
        check_memory(32 * recipe.layers * recipe.hidden**2, "This network", "Use a smaller one.")

        self.n_features = len(feature_names(encoding))
        self.preprocessing, self.projection = recipe.make_inputs(self.n_features)
        self.embedder = recipe.make_embedder(self.n_features, self._backend)
        self.network = recipe.make_network(self.embedder.out_features, len(task.columns))

    @property
    def class_names(self) -> tuple[str, ...]:
        return self.task.columns

    @property
    def circuits(self) -> list[QuantumLayer]:
        return self.embedder.circuits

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
        if not self.embedder.follows_ansatz:
            reasons |= dict.fromkeys(["ansatz", "circuit_layers"], "the embedder has no circuit")
        usual = type(self.recipe)()
        idle = [
            f"the setting {name} ({reason})"
            for name, reason in reasons.items()
            if getattr(self.recipe, name) != getattr(usual, name)
        ]
        if not self.circuits and (self.backend.shots or self.backend.name != "native"):
            idle.append(f"the backend {self.backend.name} and its shots (no circuit runs on it)")
        return idle

    def forward(self, batch: Batch) -> Tensor:
        """Log-probabilities, (graphs, classes)."""
        return self.classify(self.embed_nodes(self.preprocessing(batch.features)), batch)

    def embed_nodes(self, x: Tensor) -> Tensor:
        """The embeddings of preprocessed node features, inside autograd."""
        if self.training and self.recipe.feature_noise:
            x = x.add(torch.randn_like(x), alpha=self.recipe.feature_noise)
        embeddings = self.embedder(self.projection(x))
        if embeddings.shape != (expected := (len(x), self.embedder.out_features)):
            raise RunError(
                f"The embedder {type(self.embedder).__name__} returned shape "
                f"{tuple(embeddings.shape)}, not {expected}. Correct its forward or out_features."
            )
        return embeddings

    def classify(self, embeddings: Tensor, batch: Batch) -> Tensor:
        """The classical rest of `forward`."""
        x = self.embedder.rescale(embeddings) if self.recipe.rescales_embeddings else embeddings
        if self.training and self.recipe.embedding_noise:
            x = add_device_noise(x, batch, self.recipe.embedding_noise)
        return self.task.last_layer(self.network(x, batch))

    def batch(self, graphs: GraphSet) -> Batch:
        """``graphs`` on this model's device, in its precision."""
        return Batch(graphs, self.preprocessing.axes.device, self.preprocessing.axes.dtype)

    def read(self, data: Any) -> GraphSet:
        """Whatever `load_graphs` takes, with the feature columns that this model was trained on."""
        graphs = load_graphs(data, encoding=self.encoding)
        if not len(graphs):
            raise InputError(f"There are no graphs in {graphs.name}. Give at least one.")
        return graphs

    def embed(self, data: Any, *, backend: str | Backend | None = None) -> np.ndarray:
        """Every node's embedding, from a single call of the embedder: one job on a device.

        A ``backend`` stands in for the model's own during this call.
        """
        x = self.preprocessing.axes.new_tensor(
            self.preprocessing.transform(self.read(data).features)
        )
        own = [(layer, layer.backend) for layer in self.circuits]
        stand_in = None if backend is None else get_backend(backend)
        try:
            for layer, usual in own:
                layer.backend = stand_in or usual
            with self.evaluating():
                return _finite(self.embed_nodes(x).numpy(force=True), "embeddings")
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
        """Classify graphs, labelled or not. Given their `embed`, it runs no circuit."""
        graphs = self.read(data)
        if embeddings is None:
            embeddings = self.embed(graphs, backend=backend)
        embedded = self.embedded(graphs, embeddings)
        parts = []
        with self.evaluating():
            for start in range(0, len(graphs), GRAPHS_AT_ONCE):
                batch = self.batch(embedded.subset(slice(start, start + GRAPHS_AT_ONCE)))
                parts.append(self.classify(batch.features, batch).exp().numpy(force=True))
        return Prediction(
            graphs.ids,
            self.class_names,
            _finite(np.concatenate(parts), "probabilities"),
            self._labels(graphs),
            self.guess,
            None if self.trained_on is None else np.isin(graphs.digests, self.trained_on),
        )

    def remember(self, graphs: GraphSet | None) -> None:
        """Note that these graphs had a say in the weights, so that no score calls them held out."""
        if graphs and self.trained_on is not None:
            self.trained_on = np.union1d(self.trained_on, graphs.digests)

    def embedded(self, graphs: GraphSet, embeddings: np.ndarray) -> GraphSet:
        """``graphs`` with their nodes' embeddings in place of the features."""
        values = np.asarray(embeddings)
        expected = (graphs.n_nodes, self.embedder.out_features)
        if values.shape != expected or not np.isfinite(values).all():
            raise InputError(
                f"These graphs need finite embeddings of shape {expected}, not {values.shape}. "
                "Use what embed() returns for the same graphs."
            )
        return replace(graphs, features=values.view())

    def save(self, path: PathLike, *, force: bool = False) -> None:
        """Write one safetensors file, for `load_model`."""
        header = {
            "encoding": self.encoding,
            "class_names": self.class_names,
            "history": self.history,
            "origin": self.origin,
            "guess": plain(self.guess),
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

    def _labels(self, graphs: GraphSet) -> list[str] | None:
        if graphs.labels is None:
            return None
        labels = [graphs.class_names[index] for index in graphs.labels]
        if unknown := sorted(set(labels) - set(self.class_names)):
            warnings.warn(
                f"The model has no class {unknown[0]!r} (it has {', '.join(self.class_names)}), "
                "so graphs with such a label count as misclassified.",
                stacklevel=3,
            )
        return labels


def load_model(
    path: PathLike,
    backend: str | Backend = "native",
    *,
    conv: Callable[[int, int], nn.Module] | None = None,
    embedder: type[Embedder] | None = None,
) -> GraphClassifier:
    """The model in a file, or in the folder that `qg train` wrote.

    It runs on ``backend``, whichever trained it. A file holds no code, so a model made with your
    own ``conv`` function or unregistered ``embedder`` class needs it again here.
    """
    backend = get_backend(backend)
    with open_model(path, conv=conv, embedder=embedder) as (recipe, header, tensors):
        task = Classification(tuple(header["class_names"]))
        with torch.random.fork_rng([]):
            model = GraphClassifier(recipe, header["encoding"], task, backend)
        model.trained_on = tensors.pop("trained_on").numpy() if "trained_on" in tensors else None
        model.guess = np.array(header["guess"]) if header.get("guess") else None
        if header["version"] == 1:
            # It lacks these limits, which change nothing until they are fitted.
            tensors |= {k: v for k, v in model.named_buffers() if k.endswith(_NEWER_BUFFERS)}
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
