"""What a cross-validation found."""

from dataclasses import dataclass, field
from itertools import compress
from statistics import NormalDist, fmean
from typing import Any

import numpy as np

from qgcore.data import GraphSet
from qgcore.learning.model import GraphClassifier
from qgcore.learning.prediction import Prediction
from qgcore.learning.splits import Split, crossing_copies
from qgcore.summaries import counted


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
class CrossValidation:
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
    def baseline(self) -> float:
        """The accuracy of always guessing each fold's commonest training class."""
        return fmean(fold.prediction.baseline or 0 for fold in self.folds)

    @property
    def unused(self) -> list[str]:
        """What the run was given and does not use."""
        graphs = self.graphs
        is_constant = np.ptp(graphs.features, axis=0) == 0
        constant = compress(graphs.feature_names, is_constant)
        return [
            *graphs.unused,
            *(f"the feature {name!r} (the same on every node)" for name in constant),
            *self.model.idle_settings,
        ]

    @property
    def crossing_copies(self) -> int:
        """How many test graphs, over all folds, have an identical graph on the training side."""
        return sum(crossing_copies(self.graphs, fold.split) for fold in self.folds)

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
            "feature_names": list(self.graphs.feature_names),
            "unused": self.unused,
            "crossing_copies": self.crossing_copies,
            "classes": list(self.graphs.class_names),
            "qubits": self.model.embedder.in_features,
            "parameters": self.model.n_parameters,
            "accuracy": self.accuracy,
            "baseline": self.baseline,
            "interval": list(self.interval),
            "fold_accuracies": self.fold_accuracies,
            "settings": self.model.recipe.settings(),
            **{key: self.model.origin[key] for key in ("seed", "backend")},
            "shots_per_circuit": self.model.origin["shots"],
        }

    def __str__(self) -> str:
        graphs, model, (low, high) = self.graphs, self.model, self.interval
        width = counted(model.embedder.in_features, "qubit" if model.circuits else "input")
        if own := model.recipe.circuit:
            parts = {"qubit": own.n_qubits, "input": len(own.inputs), "weight": len(own.weights)}
            width = "your circuit of " + ", ".join(counted(n, noun) for noun, n in parts.items())
        notes = [f"Unused    {'; '.join(self.unused)}"] if self.unused else []
        if copies := self.crossing_copies:
            notes.append(
                f"Copies    {counted(copies, 'test graph')} with an identical one in training"
            )
        text = (
            f"{graphs.name}: {len(graphs):,} graphs, {graphs.n_nodes:,} nodes, "
            f"{counted(graphs.n_features, 'feature')}, {len(graphs.class_names)} classes\n"
            f"Features  {', '.join(graphs.feature_names)}\n"
            f"Embedder  {model.recipe.embedder} on {width}, "
            f"{model.n_parameters:,} parameters in all\n"
            f"Accuracy  {self.accuracy:.3f} (95% interval {low:.3f} to {high:.3f})\n"
            f"Guessing  {self.baseline:.3f}\n"
            f"Folds     {'  '.join(f'{accuracy:.3f}' for accuracy in self.fold_accuracies)}"
        )
        return "\n".join([text, *notes])
