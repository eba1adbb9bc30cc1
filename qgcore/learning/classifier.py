"""The whole model: preprocessing, an embedder and a graph network."""

from __future__ import annotations

import warnings
from collections.abc import Iterator, Sequence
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
from qgcore.gnn.networks import PlainNetwork, ResidualNetwork, add_device_noise
from qgcore.learning.prediction import Prediction
from qgcore.learning.preprocessing import Preprocessing, Projection
from qgcore.learning.recipe import PaperRecipe, Recipe
from qgcore.qfe.embedders import make_embedder
from qgcore.qfe.layer import QFE
from qgcore.storage import PathLike

MAX_COMPONENTS = 128
GRAPHS_AT_ONCE = 256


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
        self,
        recipe: Recipe,
        encoding: Encoding,
        class_names: Sequence[str],
        backend: str | Backend = "native",
    ) -> None:
        super().__init__()
        self.recipe, self.encoding, self.class_names = recipe, encoding, tuple(class_names)
        self.history: list[Epoch] = []
        self.origin: dict[str, Any] = {}
        self.guess: np.ndarray | None = None
        self.trained_on: np.ndarray | None = np.zeros(0, np.uint64)
        self._backend = get_backend(backend)
        # Two matrices a layer, each with a gradient and Adam's two moments.
        check_memory(32 * recipe.layers * recipe.hidden**2, "This network", "Use a smaller one.")

        self.n_features = len(feature_names(encoding))
        width = recipe.qubits_for(self.n_features)
        is_paper = isinstance(recipe, PaperRecipe)
        components = width if is_paper else min(self.n_features, max(width, MAX_COMPONENTS))
        self.preprocessing = Preprocessing(self.n_features, components)
        self.projection = nn.Identity() if is_paper else Projection(components, width)
        self.embedder = make_embedder(recipe, width, self._backend)
        network = PlainNetwork if is_paper else ResidualNetwork
        self.network = network(recipe, self.embedder.out_features, len(self.class_names))

    @property
    def circuits(self) -> list[QFE]:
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
        return self.classify(self.embed_nodes(batch.features), batch)

    def angles(self, features: Tensor) -> Tensor:
        """The embedder's inputs for raw node features."""
        x = self.preprocessing(features)
        if self.training and self.recipe.feature_noise:
            x = x.add(torch.randn_like(x), alpha=self.recipe.feature_noise)
        return self.projection(x)

    def embed_nodes(self, features: Tensor) -> Tensor:
        """The embeddings of raw node features, inside autograd."""
        embeddings = self.embedder(self.angles(features))
        if embeddings.shape != (expected := (len(features), self.embedder.out_features)):
            raise RunError(
                f"The embedder {type(self.embedder).__name__} returned shape "
                f"{tuple(embeddings.shape)}, not {expected}. Correct its forward or out_features."
            )
        return embeddings

    def classify(self, embeddings: Tensor, batch: Batch) -> Tensor:
        """The classical rest of `forward`."""
        is_paper = isinstance(self.recipe, PaperRecipe)
        x = embeddings if is_paper else self.embedder.rescale(embeddings)
        if self.training and self.recipe.embedding_noise:
            x = add_device_noise(x, batch, self.recipe.embedding_noise)
        return self.network(x, batch)

    def batch(self, graphs: GraphSet) -> Batch:
        """``graphs`` on this model's device, in its precision."""
        return Batch(graphs, self.preprocessing.axes.device, self.preprocessing.axes.dtype)

    def read(self, data: Any) -> GraphSet:
        """Whatever `load_graphs` takes, with the feature columns that this model was trained on."""
        graphs = load_graphs(data, encoding=self.encoding)
        if graphs.n_features != self.n_features:
            raise InputError(
                f"The nodes of {graphs.name} have {graphs.n_features} features, but the model was "
                f"trained on {self.n_features}. Give it graphs with the same node features."
            )
        if not len(graphs):
            raise InputError(f"There are no graphs in {graphs.name}. Give at least one.")
        return graphs

    def embed(self, data: Any, *, backend: str | Backend | None = None) -> np.ndarray:
        """Every node's embedding, from a single call of the embedder: one job on a device.

        A ``backend`` stands in for the model's own during this call.
        """
        features = self.batch(self.read(data)).features
        own = [(layer, layer.backend) for layer in self.circuits]
        stand_in = None if backend is None else get_backend(backend)
        try:
            for layer, usual in own:
                layer.backend = stand_in or usual
            with self.evaluating():
                return _finite(self.embed_nodes(features).numpy(force=True), "embeddings")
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
        from qgcore.learning.saving import save_model

        save_model(self, path, force=force)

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


def _finite(values: np.ndarray, what: str) -> np.ndarray:
    if not np.isfinite(values).all():
        raise DivergedError(
            f"Some of the model's {what} are not finite, so it cannot predict. Look for features "
            "far larger than those it was trained on, or train it with a lower learning rate."
        )
    return values
