"""Fitting one classifier to one set of graphs."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import replace
from functools import partial
from math import inf, isfinite
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from qgcore.backends import Backend, check_memory, get_backend
from qgcore.data import GraphSet, load_graphs
from qgcore.errors import InputError, RunError, unknown_name
from qgcore.execution import check_worst_case
from qgcore.progress import report
from qgcore.qfe.batch import Batch
from qgcore.qfe.classifier import Epoch, GraphClassifier
from qgcore.qfe.cost import fit_cost
from qgcore.qfe.recipe import PaperRecipe, Recipe
from qgcore.qfe.splits import check_seed, training_labels, with_validation

SHORTEST_SOUND_RUN = 60
"""The paper takes an early stop before this epoch for a failed start."""
WARM_UP_FRACTION = 0.2
CIRCUIT_WEIGHT_SPREAD = 0.3


def fit(
    data: Any,
    recipe: Recipe | None = None,
    *,
    validation: Any = None,
    backend: str | Backend = "native",
    seed: int = 0,
    device: str | torch.device = "cpu",
) -> GraphClassifier:
    """A classifier trained on ``data``, which is anything that `load_graphs` takes.

    The same seed gives the same model on a CPU, and torch's own random state is left as it was.

    Args:
        validation: Graphs to score after each epoch. With a ``patience`` they decide when to stop
            and which epoch's weights to keep; if there are none, a fifth of ``data`` is held back.
    """
    recipe, graphs = recipe or Recipe(), load_graphs(data)
    check_seed(seed)
    device, backend = get_device(device), seeded_backend(backend, seed)
    training_labels(graphs)
    origin = {"data": graphs.name, "graphs": len(graphs), "seed": int(seed)}
    if validation is None:
        graphs, validation = with_validation(graphs, recipe, seed)
    else:
        validation = load_graphs(validation, encoding=graphs.encoding)
    check_worst_case(partial(fit_cost, recipe, graphs, validation), backend)
    with backend, _seeded(seed, device):
        for _ in range(recipe.tries):
            model = new_classifier(graphs, recipe, backend).to(device)
            Trainer(model, graphs, validation).run()
            if len(model.history) >= min(SHORTEST_SOUND_RUN, recipe.epochs_for(len(graphs))):
                break
    model.origin = origin | {"backend": backend.name, "shots": backend.shots}
    return model.eval()


def refit(
    model: GraphClassifier, data: Any, embeddings: np.ndarray, *, seed: int = 0, **settings: Any
) -> GraphClassifier:
    """A copy of ``model`` whose network has gone on training on fixed ``embeddings``.

    No circuit runs. ``embeddings`` are `GraphClassifier.embed` of ``data``, as a device measured
    them. ``settings`` change the training, as in ``epochs=20, lr=1e-3``.
    """
    check_seed(seed)
    graphs = model.embedded(model.read(data), embeddings)
    tuned = deepcopy(model)
    tuned.recipe = model.recipe.retrained(**settings)
    with _seeded(seed, model.preprocessing.axes.device):
        Trainer(tuned, *with_validation(graphs, tuned.recipe, seed), embedded=True).run()
    tuned.origin["refit_seed"] = int(seed)
    return tuned.eval()


def new_classifier(graphs: GraphSet, recipe: Recipe, backend: str | Backend) -> GraphClassifier:
    """An untrained classifier, with its preprocessing fitted to ``graphs``."""
    model = GraphClassifier(recipe, graphs.encoding, graphs.class_names, backend)
    if isinstance(recipe, PaperRecipe):
        model.preprocessing.fit_reduction(graphs.features)
    else:
        model.preprocessing.fit_whitening(graphs.features)
        # Large rotations hide much of the input from the measurement, below the shot noise.
        for layer in model.circuits:
            if layer.weights.requires_grad:
                nn.init.normal_(layer.weights, std=CIRCUIT_WEIGHT_SPREAD)
    return model


def seeded_backend(backend: str | Backend, seed: int) -> Backend:
    """A backend given by name follows the run's seed; a configured one keeps its own."""
    return get_backend(backend, seed=seed if isinstance(backend, str) else None)


def get_device(device: str | torch.device) -> torch.device:
    """The torch device of that name, if this machine has it."""
    try:
        found = torch.device(device)
    except (RuntimeError, TypeError) as error:
        raise InputError(f"Unknown device {device!r}. Use cpu, cuda or cuda:N.") from error
    accelerator = torch.accelerator.current_accelerator(check_available=True)
    is_present = accelerator is not None and accelerator.type == found.type
    if found.type == "cpu" or (
        is_present and (found.index or 0) < torch.accelerator.device_count()
    ):
        return found
    raise InputError(
        f"Device {str(device)!r} is not available: torch {torch.__version__} finds no such GPU. "
        "Use --device cpu, or install a build of torch for your GPU."
    )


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
        self.model, self.recipe, self.embedded = model, model.recipe, embedded
        self.graphs = _in_classes(graphs, model)
        self.validation = model.batch(_in_classes(validation, model)) if validation else None
        self.epochs = self.recipe.epochs_for(len(graphs))
        self.batch_ends = self.recipe.batch_ends(len(graphs))
        self.whole = model.batch(self.graphs) if len(self.batch_ends) == 1 else None
        nodes = graphs.n_nodes * self.batch_ends[0] // len(graphs)
        values = nodes * (self.recipe.layers * self.recipe.hidden + model.embedder.out_features)
        check_memory(12 * values, "One batch", "Use a smaller network, batch or qubit count.")
        self.optimiser, self.schedule = self._optimisation()

    def run(self) -> None:
        """Train to the last epoch, or until patience runs out, and keep the best weights."""
        history = self.model.history = []
        patience = self.recipe.patience
        best, best_loss, best_number = None, inf, 0
        for number in range(1, self.epochs + 1):
            report("Training", number - 1, self.epochs, f"epoch {number} of {self.epochs}")
            history.append(epoch := self.epoch())
            if patience and epoch.validation_loss is not None and epoch.validation_loss < best_loss:
                best_loss, best_number = epoch.validation_loss, number
                best = {name: value.clone() for name, value in self.model.state_dict().items()}
            if not isfinite(epoch.loss) or (patience and number - best_number >= patience):
                break
        report("Training", self.epochs, self.epochs)
        if best:
            self.model.load_state_dict(best)
        elif patience or not isfinite(history[-1].loss):
            raise RunError(
                f"Training diverged: the loss is not finite at epoch {len(history)}. "
                f"Use a learning rate below {self.recipe.lr:g}, or smaller features."
            )

    def epoch(self) -> Epoch:
        """One pass over the training graphs, then the validation graphs' scores."""
        self.model.train()
        totals = torch.zeros(2)
        for batch in self._batches():
            self.optimiser.zero_grad()
            predicted = self._predict(batch)
            smoothing = self.recipe.label_smoothing
            functional.cross_entropy(predicted, batch.labels, label_smoothing=smoothing).backward()
            self.optimiser.step()
            self.schedule()
            totals += _scores(predicted.detach(), batch)
        scores = (totals / len(self.graphs)).tolist()
        if batch := self.validation:
            with self.model.evaluating():
                scores += (_scores(self._predict(batch), batch) / len(batch.graphs)).tolist()
        return Epoch(*scores)

    def _predict(self, batch: Batch) -> Tensor:
        return self.model.classify(batch.features, batch) if self.embedded else self.model(batch)

    def _batches(self) -> Iterator[Batch]:
        if self.whole:
            yield self.whole
            return
        for indices in np.split(torch.randperm(len(self.graphs)).numpy(), self.batch_ends[:-1]):
            yield self.model.batch(self.graphs.subset(indices))

    def _optimisation(self) -> tuple[torch.optim.Optimizer, Callable[[], None]]:
        lr, decay = self.recipe.lr, self.recipe.weight_decay
        weights = [weight for weight in self.model.parameters() if weight.requires_grad]
        if isinstance(self.recipe, PaperRecipe):
            return torch.optim.Adam(weights, lr, weight_decay=decay, fused=True), lambda: None
        optimiser = torch.optim.AdamW(weights, lr, weight_decay=decay, fused=True)
        steps = self.epochs * len(self.batch_ends)
        return optimiser, torch.optim.lr_scheduler.LambdaLR(
            optimiser, lambda step: _one_cycle((step + 0.5) / steps)
        ).step


def _one_cycle(progress: float) -> float:
    """The fraction of the peak learning rate: up along a cosine, and down along a longer one."""
    phase = np.interp(progress, [0, WARM_UP_FRACTION, 1], [-np.pi, 0, np.pi])
    return float(1 + np.cos(phase)) / 2


def _scores(predicted: Tensor, batch: Batch) -> Tensor:
    """The summed loss, and the number of graphs classified correctly."""
    loss = functional.nll_loss(predicted, batch.labels, reduction="sum")
    return torch.stack([loss, (predicted.argmax(dim=1) == batch.labels).sum()]).cpu()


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


@contextmanager
def _seeded(seed: int, device: torch.device) -> Iterator[None]:
    devices = [] if device.type == "cpu" else [device]
    with torch.random.fork_rng(devices), torch.enable_grad():
        torch.manual_seed(seed)
        yield
