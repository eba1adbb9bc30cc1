"""Cross-validation, and the model that comes out of it."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from statistics import NormalDist, fmean
from typing import Any

import numpy as np
import torch

from qgcore.backends import Backend, get_backend
from qgcore.data import GraphSet, load_graphs
from qgcore.errors import InputError, check_count
from qgcore.progress import report
from qgcore.qfe.classifier import GraphClassifier, Prediction
from qgcore.qfe.fitting import MAX_SEED, fit, get_device
from qgcore.qfe.recipe import make_recipe
from qgcore.qfe.splits import Split, hold_out, read_splits, stratified_folds, training_labels
from qgcore.storage import PathLike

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
            **{key: self.model.origin[key] for key in ("seed", "backend", "shots")},
        }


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
    check_count("seed", seed, least=0, most=MAX_SEED)
    device = get_device(device)
    backend = get_backend(backend, seed=seed) if isinstance(backend, str) else get_backend(backend)
    if folds is not None and splits is not None:
        raise InputError("Splits decide the folds, so give either folds or splits, not both.")
    graphs = load_graphs(data)
    if splits is None:
        chosen = stratified_folds(graphs, FOLDS if folds is None else folds, seed)
    else:
        chosen = read_splits(splits, len(graphs))
    # A fault in the last split should not wait for the training of the others.
    for split in chosen:
        part = graphs.subset(split.train)
        hold_out(part, seed) if recipe.patience else training_labels(part)

    def fit_on(indices: np.ndarray) -> GraphClassifier:
        return fit(graphs.subset(indices), recipe, backend=backend, seed=seed, device=device)

    trained_on = np.unique(np.concatenate([split.train for split in chosen]))
    needs_own_fit = len(trained_on) > len(chosen[0].train)
    task, total = f"Cross-validating on {graphs.name}", len(chosen) + needs_own_fit
    done: list[Fold] = []
    for split in chosen:
        report(task, len(done), total, f"fold {len(done) + 1} of {len(chosen)}")
        model = fit_on(split.train)
        done.append(Fold(split, model, model.predict(graphs.subset(split.test))))
    if needs_own_fit:
        report(task, len(done), total, "final model")
    final = fit_on(trained_on) if needs_own_fit else done[0].model
    report(task, total, total)
    return Training(graphs, done, final)
