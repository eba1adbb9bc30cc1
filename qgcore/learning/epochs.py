"""The loop over epochs and batches."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from itertools import islice
from math import inf, isfinite

import numpy as np
import torch
from torch import Tensor

from qgcore.backends import check_memory
from qgcore.data import GraphSet
from qgcore.errors import InputError, unknown_name
from qgcore.gnn.batch import Batch
from qgcore.learning.model import DivergedError, Epoch, GraphModel
from qgcore.learning.recipe import Recipe
from qgcore.progress import report
from qgcore.qfe.embedders import announce_if_slow

PROGRESS = "Training"
MOST_BYTES_TO_COPY = 100 * 2**20
BATCHES_FOR_NORMS = 32
BATCHES_FOR_VALIDATION_NORMS = 2


def is_light(graphs: GraphSet) -> bool:
    """Whether a few copies of the graphs are no burden."""
    return graphs.features.nbytes + graphs.edge_features.nbytes <= MOST_BYTES_TO_COPY


def suits_one_thread(recipe: Recipe, graphs: GraphSet) -> bool:
    """Whether sharing one operation between threads would cost more than it saves."""
    nodes = graphs.n_nodes * recipe.batch_ends(len(graphs))[0] // len(graphs)
    return nodes * max(recipe.hidden, 2 ** recipe.qubits_for(graphs.n_features)) <= 2**20


@contextmanager
def one_thread() -> Iterator[None]:
    """Keeps each torch operation on its caller's thread, which is quickest when they are small."""
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(before)


class EpochLoop:
    """Trains ``model`` by its recipe. If ``embedded``, the graphs were prepared with embeddings."""

    def __init__(
        self,
        model: GraphModel,
        graphs: GraphSet,
        validation: GraphSet | None = None,
        *,
        embedded: bool = False,
    ) -> None:
        recipe = model.recipe
        self.model, self.recipe, self.embedded = model, recipe, embedded
        self.epochs = recipe.epochs_for(len(graphs))
        self.batch_ends = recipe.batch_ends(len(graphs))
        nodes = graphs.n_nodes * self.batch_ends[0] // len(graphs)
        values = recipe.networks * recipe.layers * recipe.hidden
        check_memory(
            12 * nodes * (values + model.embedder.out_features),
            "One batch",
            "Use a smaller network, batch or qubit count.",
        )
        self.threading = one_thread if suits_one_thread(recipe, graphs) else nullcontext

        # Preprocessing once saves time, but for a large set the copy would cost too much memory.
        self.is_prepared = embedded or is_light(graphs)
        self.graphs = model.prepare(graphs) if self.is_prepared and not embedded else graphs
        self.truth = self._truth(graphs)
        self.wanted = self._wanted(self.truth)
        self.whole = self._batch(self.graphs) if len(self.batch_ends) == 1 else None
        self.validation = None
        if validation:
            self.validation = model.batch(validation, prepared=embedded), self._truth(validation)
        self.steps, self.steps_taken = self.epochs * len(self.batch_ends), 0
        weights = [weight for weight in model.parameters() if weight.requires_grad]
        self.optimiser = recipe.make_optimiser(weights, self.steps)

    def run(self) -> None:
        """Train to the last epoch, or until patience runs out, and keep the best weights."""
        announce_if_slow(self.model.embedder, self.graphs.n_nodes, self.epochs)
        history = self.model.history = []
        patience = self.recipe.patience
        best, best_loss, best_number = None, inf, 0
        for number in range(1, self.epochs + 1):
            report(PROGRESS, number - 1, self.epochs, f"epoch {number} of {self.epochs}")
            if not (epoch := self._finite_epoch()):
                break
            history.append(epoch)
            if patience and epoch.validation_loss is not None and epoch.validation_loss < best_loss:
                best_loss, best_number = epoch.validation_loss, number
                best = {name: value.clone() for name, value in self.model.state_dict().items()}
            if patience and number - best_number >= patience:
                break
        report(PROGRESS, self.epochs, self.epochs)
        self.optimiser.zero_grad()
        if best:
            self.model.load_state_dict(best)
        elif len(history) < self.epochs:
            raise DivergedError(
                f"Training diverged: the loss is not finite at epoch {len(history) + 1}. "
                f"Use a learning rate below {self.recipe.lr:g}, or smaller features."
            )
        with self.threading():
            self._refresh_norms(BATCHES_FOR_NORMS)

    def epoch(self) -> Epoch:
        """One pass over the training graphs, then the validation graphs' scores."""
        self.model.train()
        with self.threading():
            steps = [(self._step(batch, chosen), chosen) for batch, chosen in self._batches()]
            opinions, order = zip(*steps, strict=True)
            truth = self.truth[np.hstack(order)]
            loss, accuracy, score = self._scores(torch.cat(opinions, dim=1), truth)
            if not self.validation:
                return Epoch(loss, accuracy, score=score)
            self._refresh_norms(BATCHES_FOR_VALIDATION_NORMS)
            batch, truth = self.validation
            with self.model.evaluating():
                held = self._scores(self._opinions(batch), truth)
        return Epoch(loss, accuracy, held[0], held[1], score, held[2])

    @torch.no_grad()
    def _refresh_norms(self, most_batches: int) -> None:
        """Measure batch norm's statistics anew, since its running averages lag the weights."""
        norms = [m for m in self.model.modules() if isinstance(m, torch.nn.BatchNorm1d)]
        batches = islice(self._batches(), most_batches if norms else 0)
        for count, (batch, _) in enumerate(batches, start=1):
            for norm in norms:
                norm.momentum = 1 / count
            self._opinions(batch)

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

    def _step(self, batch: Batch, chosen: np.ndarray) -> Tensor:
        progress = (self.steps_taken + 0.5) / self.steps
        self.optimiser.param_groups[0]["lr"] = self.recipe.lr_at(progress)
        self.optimiser.zero_grad()
        task, opinions = self.model.task, self._opinions(batch)
        wanted = self.wanted[chosen].repeat(len(opinions), 1)
        last = task.last_layer(opinions.flatten(end_dim=1))
        task.loss(last, wanted, self.recipe.label_smoothing).backward()
        self.optimiser.step()
        self.steps_taken += 1
        return opinions.detach()

    def _opinions(self, batch: Batch) -> Tensor:
        x = batch.features
        embeddings = x if self.embedded else self.model.embed_nodes(x, batch.edge_index)
        return self.model.opinions(embeddings, batch)

    def _batches(self) -> Iterator[tuple[Batch, np.ndarray]]:
        """Each batch of an epoch, with the positions of its graphs."""
        if self.whole:
            yield self.whole, np.arange(len(self.graphs))
            return
        for chosen in np.split(torch.randperm(len(self.graphs)).numpy(), self.batch_ends[:-1]):
            yield self._batch(self.graphs.subset(chosen)), chosen

    def _batch(self, graphs: GraphSet) -> Batch:
        return self.model.batch(graphs, prepared=self.is_prepared)

    def _scores(self, opinions: Tensor, truth: np.ndarray) -> tuple[float, float | None, float]:
        """The loss, any accuracy, and the headline metric."""
        task = self.model.task
        predicted = task.last_layer(opinions.mean(dim=0))
        outputs, loss = task.outputs(predicted), task.loss(predicted, self._wanted(truth)).item()
        accuracy = task.score(truth, outputs, "accuracy") if "accuracy" in task.metrics else None
        return loss, accuracy, task.score(truth, outputs)

    def _wanted(self, truth: np.ndarray) -> Tensor:
        return self.model.preprocessing.axes.new_tensor(self.model.task.wanted(truth))

    def _truth(self, graphs: GraphSet) -> np.ndarray:
        task = self.model.task
        if np.isnan(truth := task.truth(graphs)).all():
            raise InputError(f"The graphs of {graphs.name} have no labels. Give each its target.")
        if graphs.labels is not None and truth.min() < 0:
            unknown = graphs.class_names[graphs.labels[truth.argmin()]]
            raise unknown_name("class", unknown, task.class_names)
        return truth
