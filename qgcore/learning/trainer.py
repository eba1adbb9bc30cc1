"""The training loop."""

from collections.abc import Iterator
from contextlib import nullcontext
from dataclasses import replace
from itertools import islice
from math import inf, isfinite

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from qgcore.backends import check_memory
from qgcore.data import GraphSet
from qgcore.errors import InputError, unknown_name
from qgcore.gnn.batch import Batch
from qgcore.gnn.pieces import VALUES_IN_A_PIECE, SplitBatch, one_thread
from qgcore.learning.adam import Adam
from qgcore.learning.classifier import DivergedError, Epoch, GraphClassifier
from qgcore.learning.recipe import CONVOLUTIONS, PaperRecipe
from qgcore.progress import report

TASK = "Training"
WARM_UP_FRACTION = 0.2
MOST_VALUES_FOR_ONE_THREAD = 2**20
"""Up to this size, sharing one operation between threads costs more than it saves."""
BATCHES_FOR_NORMS = 32
_BATCH_NORM = (torch.nn.BatchNorm1d, torch.nn.BatchNorm2d, torch.nn.BatchNorm3d)


class Trainer:
    """Trains ``model`` by its recipe. If ``embedded``, the graphs' features are embeddings."""

    def __init__(
        self,
        model: GraphClassifier,
        graphs: GraphSet,
        validation: GraphSet | None = None,
        *,
        embedded: bool = False,
    ) -> None:
        recipe = model.recipe
        self.model, self.recipe, self.embedded = model, recipe, embedded
        self.epochs = recipe.epochs_for(len(graphs))
        self.batch_ends = recipe.batch_ends(len(graphs))
        # A piece must depend on no other graphs, and draw on no shared random stream.
        self.splits_batches = (
            isinstance(recipe, PaperRecipe)
            and recipe.conv in CONVOLUTIONS
            and not recipe.embedding_noise
            and model.preprocessing.axes.is_cpu
        )
        nodes = graphs.n_nodes * self.batch_ends[0] // len(graphs)
        layer_values = VALUES_IN_A_PIECE if self.splits_batches else nodes * recipe.hidden
        check_memory(
            12 * (recipe.layers * layer_values + nodes * model.embedder.out_features),
            "One batch",
            "Use a smaller network, batch or qubit count.",
        )
        amplitudes = nodes * sum(2**layer.n_qubits for layer in model.circuits)
        is_small = max(layer_values, amplitudes) <= MOST_VALUES_FOR_ONE_THREAD
        self.threading = one_thread if is_small else nullcontext
        self.threads = torch.get_num_threads()

        self.graphs = _in_classes(graphs, model)
        self.whole = self._batch(self.graphs) if len(self.batch_ends) == 1 else None
        self.validation = self._batch(_in_classes(validation, model)) if validation else None
        weights = [weight for weight in model.parameters() if weight.requires_grad]
        self.adam = Adam(
            weights, recipe.weight_decay, decoupled=not isinstance(recipe, PaperRecipe)
        )
        self.steps_taken = 0
        model.zero_grad()

    def run(self) -> None:
        """Train to the last epoch, or until patience runs out, and keep the best weights."""
        history = self.model.history = []
        patience = self.recipe.patience
        best, best_loss, best_number = None, inf, 0
        for number in range(1, self.epochs + 1):
            report(TASK, number - 1, self.epochs, f"epoch {number} of {self.epochs}")
            if not (epoch := self._finite_epoch()):
                break
            history.append(epoch)
            if patience and epoch.validation_loss is not None and epoch.validation_loss < best_loss:
                best_loss, best_number = epoch.validation_loss, number
                best = {name: value.clone() for name, value in self.model.state_dict().items()}
            if patience and number - best_number >= patience:
                break
        report(TASK, self.epochs, self.epochs)
        if best:
            self.model.load_state_dict(best)
        elif len(history) < self.epochs:
            raise DivergedError(
                f"Training diverged: the loss is not finite at epoch {len(history) + 1}. "
                f"Use a learning rate below {self.recipe.lr:g}, or smaller features."
            )
        elif not self.validation:
            with self.threading():
                self._refresh_norms()

    def epoch(self) -> Epoch:
        """One pass over the training graphs, then the validation graphs' scores."""
        self.model.train()
        with self.threading():
            scores = _scores([(self._step(batch), batch.labels) for batch in self._batches()])
            if batch := self.validation:
                self._refresh_norms()
                with self.model.evaluating():
                    scores += _scores([(self._predict(batch), batch.labels)])
        return Epoch(*scores)

    @torch.no_grad()
    def _refresh_norms(self) -> None:
        """Measure batch norm's statistics anew, since its running averages lag the weights."""
        norms = [module for module in self.model.modules() if isinstance(module, _BATCH_NORM)]
        if isinstance(self.recipe, PaperRecipe):
            return
        for count, batch in enumerate(islice(self._batches(), BATCHES_FOR_NORMS), start=1):
            for norm in norms:
                norm.momentum = 1 / count
            self._predict(batch)

    def _finite_epoch(self) -> Epoch | None:
        try:
            epoch = self.epoch()
        except InputError:
            # A circuit refuses NaN as its caller's mistake, which here it is not.
            if self._has_finite_weights():
                raise
            return None
        is_finite = isfinite(epoch.loss + (epoch.validation_loss or 0))
        return epoch if is_finite and self._has_finite_weights() else None

    def _has_finite_weights(self) -> bool:
        return bool(torch.nn.utils.parameters_to_vector(self.model.parameters()).isfinite().all())

    def _step(self, batch: Batch) -> Tensor:
        def loss(predicted: Tensor, part: Batch) -> Tensor:
            total = functional.cross_entropy(
                predicted, part.labels, reduction="sum", label_smoothing=self.recipe.label_smoothing
            )
            return total / len(batch.graphs)

        if isinstance(batch, SplitBatch):
            weights = list(self.model.network.parameters())
            predicted = batch.backward(self.model.classify, self._embed(batch), loss, weights)
        else:
            predicted = self._predict(batch)
            loss(predicted, batch).backward()
        self.adam.step(self._learning_rate())
        self.steps_taken += 1
        return predicted.detach()

    def _predict(self, batch: Batch) -> Tensor:
        if isinstance(batch, SplitBatch):
            return batch.predict(self.model.classify, self._embed(batch))
        return self.model.classify(self._embed(batch), batch)

    def _embed(self, batch: Batch) -> Tensor:
        return batch.features if self.embedded else self.model.embed_nodes(batch.features)

    def _batch(self, graphs: GraphSet) -> Batch:
        if self.splits_batches:
            dtype = self.model.preprocessing.axes.dtype
            return SplitBatch(graphs, dtype, self.recipe.hidden, self.threads)
        return self.model.batch(graphs)

    def _batches(self) -> Iterator[Batch]:
        if self.whole:
            yield self.whole
            return
        for indices in np.split(torch.randperm(len(self.graphs)).numpy(), self.batch_ends[:-1]):
            yield self._batch(self.graphs.subset(indices))

    def _learning_rate(self) -> float:
        if isinstance(self.recipe, PaperRecipe):
            return self.recipe.lr
        progress = (self.steps_taken + 0.5) / (self.epochs * len(self.batch_ends))
        return self.recipe.lr * _one_cycle(progress)


def _one_cycle(progress: float) -> float:
    """The fraction of the peak learning rate: up along a cosine, and down along a longer one."""
    phase = np.interp(progress, [0, WARM_UP_FRACTION, 1], [-np.pi, 0, np.pi])
    return float(1 + np.cos(phase)) / 2


def _scores(batches: list[tuple[Tensor, Tensor]]) -> list[float]:
    """The mean loss and the accuracy, from each batch's log-probabilities and labels."""
    predicted, labels = map(torch.cat, zip(*batches, strict=True))
    accuracy = (predicted.argmax(dim=1) == labels).float().mean()
    return [functional.nll_loss(predicted, labels).item(), accuracy.item()]


def _in_classes(graphs: GraphSet, model: GraphClassifier) -> GraphSet:
    """``graphs`` with labels that index the model's classes, which may be more than their own."""
    if graphs.labels is None:
        raise InputError(f"The graphs of {graphs.name} have no labels. Give each graph a class.")
    names = [graphs.class_names[index] for index in graphs.labels]
    position = {name: index for index, name in enumerate(model.class_names)}
    if unknown := sorted(set(names) - set(position)):
        raise unknown_name("class", unknown[0], position)
    labels = np.array([position[name] for name in names], dtype=np.int64)
    return replace(graphs, labels=labels, class_names=model.class_names)
