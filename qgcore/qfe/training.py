"""Cross-validation, and the model that comes out of it."""

from collections.abc import Iterable
from contextlib import AbstractContextManager
from contextvars import copy_context
from dataclasses import dataclass, field
from itertools import zip_longest
from statistics import NormalDist, fmean
from typing import Any

import numpy as np
import torch

from qgcore.backends import Backend, Cost
from qgcore.data import GraphSet, load_graphs
from qgcore.errors import InputError
from qgcore.execution import check_worst_case
from qgcore.progress import report, watching
from qgcore.qfe.classifier import GraphClassifier, Prediction
from qgcore.qfe.cost import embedding_cost, fit_cost
from qgcore.qfe.fitting import fit, get_device, seeded_backend
from qgcore.qfe.recipe import Recipe, make_recipe
from qgcore.qfe.splits import Split, check_seed, read_splits, stratified_folds, with_validation
from qgcore.qfe.trainer import TASK
from qgcore.storage import PathLike
from qgcore.summaries import counted

FOLDS = 5


@dataclass(frozen=True, eq=False)
class Fold:
    """A model fitted on ``split.train``, and what it made of ``split.test``."""

    split: Split
    model: GraphClassifier
    prediction: Prediction

    @property
    def accuracy(self) -> float:
        assert self.prediction.accuracy is not None
        return self.prediction.accuracy


@dataclass(frozen=True, eq=False)
class Training:
    """What `train` returns."""

    graphs: GraphSet
    folds: list[Fold] = field(repr=False)
    model: GraphClassifier = field(repr=False)
    """Fitted on every graph that some fold trained on: with ordinary folds, on all of them."""

    @property
    def fold_accuracies(self) -> list[float]:
        return [fold.accuracy for fold in self.folds]

    @property
    def accuracy(self) -> float:
        return fmean(self.fold_accuracies)

    @property
    def interval(self) -> tuple[float, float]:
        """Wilson's 95% interval, counting each tested graph once however many folds tested it."""
        tested = np.unique(np.concatenate([fold.split.test for fold in self.folds]))
        weight = NormalDist().inv_cdf(0.975) ** 2 / len(tested)
        centre = self.accuracy + weight / 2
        margin = (weight * self.accuracy * (1 - self.accuracy) + weight**2 / 4) ** 0.5
        return max(0, (centre - margin) / (1 + weight)), min(1, (centre + margin) / (1 + weight))

    def summary(self) -> dict[str, Any]:
        """The figures and the settings behind them, as JSON data."""
        return {
            "data": self.graphs.name,
            "graphs": len(self.graphs),
            "nodes": self.graphs.n_nodes,
            "features": self.graphs.n_features,
            "classes": list(self.graphs.class_names),
            "qubits": self.model.embedder.in_features,
            "parameters": self.model.n_parameters,
            "accuracy": self.accuracy,
            "interval": list(self.interval),
            "fold_accuracies": self.fold_accuracies,
            "settings": self.model.recipe.settings(),
            **{key: self.model.origin[key] for key in ("seed", "backend")},
            "shots_per_circuit": self.model.origin["shots"],
        }

    def __str__(self) -> str:
        graphs, model, (low, high) = self.graphs, self.model, self.interval
        width = counted(model.embedder.in_features, "qubit" if model.circuits else "input")
        return (
            f"{graphs.name}: {len(graphs):,} graphs, {graphs.n_nodes:,} nodes, "
            f"{counted(graphs.n_features, 'feature')}, {len(graphs.class_names)} classes\n"
            f"Embedder  {model.recipe.embedder} on {width}, "
            f"{model.n_parameters:,} parameters in all\n"
            f"Accuracy  {self.accuracy:.3f} (95% interval {low:.3f} to {high:.3f})\n"
            f"Folds     {'  '.join(f'{accuracy:.3f}' for accuracy in self.fold_accuracies)}"
        )


@dataclass(frozen=True, eq=False)
class Plan:
    """A checked cross-validation that has yet to run."""

    graphs: GraphSet
    recipe: Recipe
    splits: list[Split]
    seed: int
    device: torch.device

    @property
    def training_sets(self) -> list[np.ndarray]:
        """Each fold's, and last the kept model's, unless one fold has trained on it all."""
        sets = [split.train for split in self.splits]
        union = np.unique(np.concatenate(sets))
        return sets if len(union) == len(sets[-1]) else [*sets, union]

    def cost(self, backend: Backend) -> Cost:
        """The most that `run` could use."""
        total = Cost()
        for indices in self.training_sets:
            parts = with_validation(self.graphs.subset(indices), self.recipe, self.seed)
            total += fit_cost(self.recipe, *parts, backend)
        for split in self.splits:
            total += embedding_cost(self.recipe, self.graphs.subset(split.test), backend)
        return total

    def run(self, backend: Backend) -> Training:
        task, sets = f"Cross-validating on {self.graphs.name}", self.training_sets
        folds: list[Fold] = []
        for done, (indices, split) in enumerate(zip_longest(sets, self.splits)):
            stage = f"fold {done + 1} of {len(self.splits)}" if split else "the model to keep"
            part = self.graphs.subset(indices)
            with _as_stage(task, done, len(sets), stage):
                model = fit(part, self.recipe, backend=backend, seed=self.seed, device=self.device)
            model.origin["held_out"] = np.delete(np.arange(len(self.graphs)), indices).tolist()
            if split:
                folds.append(Fold(split, model, model.predict(self.graphs.subset(split.test))))
        report(task, len(sets), len(sets))
        return Training(self.graphs, folds, model)


def plan_training(
    data: Any,
    recipe: Recipe,
    *,
    folds: int | None = None,
    splits: PathLike | Iterable[Any] | None = None,
    seed: int = 0,
    device: str | torch.device = "cpu",
) -> Plan:
    """Read and check all that `train` needs, so that no fault waits for the last fold."""
    check_seed(seed)
    device = get_device(device)
    if folds is not None and splits is not None:
        raise InputError("Splits decide the folds, so give either folds or splits, not both.")
    graphs = load_graphs(data)
    if splits is None:
        chosen = stratified_folds(graphs, FOLDS if folds is None else folds, seed)
    else:
        chosen = read_splits(splits, len(graphs))
    for split in chosen:
        with_validation(graphs.subset(split.train), recipe, seed)
    return Plan(graphs, recipe, chosen, seed, device)


def train(
    data: Any,
    *,
    protocol: str = "default",
    folds: int | None = None,
    splits: PathLike | Iterable[Any] | None = None,
    backend: str | Backend = "native",
    seed: int = 0,
    device: str | torch.device = "cpu",
    **settings: Any,
) -> Training:
    """Cross-validate a classifier on ``data``, and fit the one to keep.

    Args:
        data: Anything that `load_graphs` takes, with labels.
        folds: How many stratified folds; five unless there are ``splits``.
        splits: Your own, as a JSON file or a list of ``{"train": [...], "test": [...]}``.
        seed: Decides the folds, the initial weights and all noise in training.
        settings: Any field of `Recipe`, such as ``embedder="mlp-d"`` or ``hidden=128``.
    """
    recipe = make_recipe(protocol, **settings)
    plan = plan_training(data, recipe, folds=folds, splits=splits, seed=seed, device=device)
    backend = seeded_backend(backend, seed)
    check_worst_case(plan.cost, backend)
    with backend:
        return plan.run(backend)


def _as_stage(whole: str, index: int, count: int, stage: str) -> AbstractContextManager[None]:
    """Report one fit as part of ``whole``, so that the time left is that of the whole run."""
    outside = copy_context()

    def relay(task: str, done: float, total: float | None, detail: str) -> None:
        if task != TASK or not total:
            outside.run(report, task, done, total, detail)
        elif done < total:
            outside.run(report, whole, index + done / total, count, f"{stage}, {detail}")

    return watching(relay)
