"""What a cross-validation found."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from qgcore.data import GraphSet
from qgcore.data.encoding import by_column
from qgcore.data.skipped import skipped_lines
from qgcore.learning.metrics import METRICS
from qgcore.learning.model import GraphModel
from qgcore.learning.prediction import Prediction, with_empty_rows
from qgcore.learning.scores import (
    SCORE_HEADER,
    Answers,
    MetricScore,
    figure,
    score_all,
    score_rows,
    score_summary,
)
from qgcore.learning.splits import Split, crossing_copies
from qgcore.learning.tasks import Task
from qgcore.qfe.structure.kinds import approximations
from qgcore.summaries import Displayed, abridged, counted, plain, table


@dataclass(frozen=True, eq=False)
class Fold:
    """A model fitted on ``split.train``, and what it made of ``split.test``."""

    split: Split
    model: GraphModel
    prediction: Prediction

    @property
    def accuracy(self) -> float | None:
        return self.prediction.accuracy


@dataclass(frozen=True, eq=False)
class CrossValidation(Displayed):
    """What `train` returns. `score`, `interval` and `baseline` are those of the headline metric."""

    graphs: GraphSet
    folds: list[Fold] = field(repr=False)
    model: GraphModel = field(repr=False)
    """Fitted on every graph that some fold trained on: with ordinary folds, on all of them."""

    @property
    def task(self) -> Task:
        return self.model.task

    @cached_property
    def scores(self) -> dict[str, MetricScore]:
        """Every metric of the task, the headline first."""
        groups = self.graphs.groups
        units = np.arange(len(self.graphs)) if groups is None else groups
        tests = [
            Answers(p.task, p.truth, p.outputs, units[split.test])
            for split, p in ((fold.split, fold.prediction) for fold in self.folds)
        ]
        return score_all(tests, grouped=groups is not None)

    @property
    def score(self) -> float:
        return self.scores[self.task.metric].score

    @property
    def fold_scores(self) -> list[float]:
        return self.scores[self.task.metric].fold_scores

    @property
    def interval(self) -> tuple[float, float]:
        return self.scores[self.task.metric].interval

    @property
    def baseline(self) -> float:
        return self.scores[self.task.metric].baseline

    @property
    def beats_guessing(self) -> bool:
        """Whether all of the `interval` lies on the better side of the `baseline`."""
        low, high = self.interval
        is_gain = METRICS[self.task.metric].higher_is_better
        return low > self.baseline if is_gain else high < self.baseline

    @property
    def accuracy(self) -> float | None:
        return self.scores["accuracy"].score if "accuracy" in self.scores else None

    @property
    def fold_accuracies(self) -> list[float] | None:
        return self.scores["accuracy"].fold_scores if "accuracy" in self.scores else None

    @property
    def unused(self) -> list[str]:
        """What the run was given and does not use."""
        graphs = self.graphs
        names = graphs.encoding["attributes"]
        is_constant = np.ptp(graphs.features[:, : len(names)], axis=0) == 0
        constant = [name for name, is_so in zip(names, is_constant, strict=True) if is_so]
        same = [f"{abridged(constant)} (the same on every node)"] if constant else []
        return [*graphs.unused, *same, *self.model.idle_settings]

    @cached_property
    def crossing_copies(self) -> int:
        """How many test graphs, over all folds, have an identical graph on the training side."""
        return sum(crossing_copies(self.graphs, fold.split) for fold in self.folds)

    @property
    def undefined(self) -> list[str]:
        """A sentence for each fold that some metrics cannot score."""
        task, sentences = self.task, []
        titles = ", ".join(METRICS[n].title for n in task.metrics if METRICS[n].needs_variety)
        for number, fold in enumerate(self.folds, start=1):
            kinds = [np.unique(c[np.isfinite(c)]).size for c in fold.prediction.truth.T]
            if names := [n for n, k in zip(task.target_names, kinds, strict=True) if k < 2]:
                sentences.append(
                    f"Fold {number} tests no more than one {task.answer_noun} of "
                    f"{abridged(names)}, so that is not averaged into {titles}."
                )
        return sentences

    def columns(self) -> dict[str, list[Any]]:
        """Each tested graph's prediction, by the model that never saw it, as a table."""
        joined: dict[str, list[Any]] = {"graph": [], "fold": []}
        for number, fold in enumerate(self.folds, start=1):
            joined["fold"] += [number] * len(fold.split.test)
            for name, values in fold.prediction.columns().items():
                joined.setdefault(name, []).extend(values)
        tested = np.concatenate([fold.split.test for fold in self.folds])
        return with_empty_rows(joined, self.graphs.rows[tested], self.graphs.skipped)

    def to_frame(self) -> pd.DataFrame:
        """Each tested graph's fold, truth and prediction, by the model that never saw it."""
        return pd.DataFrame(self.columns())

    def summary(self) -> dict[str, Any]:
        """The figures and the settings behind them, as JSON data."""
        graphs, model = self.graphs, self.model
        approximate_nodes, approximate_edges = model.count_approximate(graphs)
        return plain(
            {
                "data": graphs.name,
                "graphs": len(graphs),
                "nodes": graphs.n_nodes,
                "features": graphs.n_features,
                "feature_names": graphs.feature_names,
                "edge_feature_names": graphs.edge_feature_names if model.network.sees_edges else [],
                "classes": graphs.class_names,
                "targets": graphs.target_names,
                "qubits": model.embedder.in_features,
                "parameters": model.n_parameters,
                "structure": model.recipe.structure,
                "approximate_nodes": approximate_nodes,
                "approximate_edges": approximate_edges,
                **score_summary(self.task, self.scores),
                "fold_scores": self.fold_scores,
                "beats_guessing": self.beats_guessing,
                "fold_accuracies": self.fold_accuracies,
                "undefined": self.undefined,
                "crossing_copies": self.crossing_copies,
                "skipped": [row._asdict() for row in graphs.skipped],
                "unused": self.unused,
                "settings": model.recipe.settings(),
                **{key: model.origin[key] for key in ("seed", "backend")},
                "shots_per_circuit": model.origin["shots"],
                "rounds": model.origin.get("rounds"),
            }
        )

    def __str__(self) -> str:
        task, lines = self.task, [*self._facts(), "", table(SCORE_HEADER, score_rows(self.scores))]
        if len(task.target_names) > 1:
            scores = map(figure, self.scores[task.metric].target_scores)
            rows = zip(task.target_names, scores, strict=True)
            lines += ["", table(["Target", METRICS[task.metric].title], rows)]
        return "\n".join(lines)

    def _notes(self) -> list[str]:
        return self._facts(":")

    def _shown(self) -> pd.DataFrame:
        return pd.DataFrame(score_rows(self.scores), columns=SCORE_HEADER)

    def _facts(self, mark: str = "") -> list[str]:
        graphs, model, task = self.graphs, self.model, self.task
        title, headline = METRICS[task.metric].title, self.scores[task.metric]
        width = counted(model.embedder.in_features, "qubit" if model.circuits else "input")
        if own := model.recipe.circuit:
            parts = {"qubit": own.n_qubits, "input": len(own.inputs), "weight": len(own.weights)}
            width = "your circuit of " + ", ".join(counted(n, noun) for noun, n in parts.items())
        elif model.embedder.sees_edges:
            width = f"{counted(model.embedder.in_features, 'input')} and the edges"
        copies, added = self.crossing_copies, model.recipe.structure_width
        approximate = model.count_approximate(graphs)
        facts = {
            "Task": task,
            "Target": abridged(task.target_names),
            "Features": by_column(graphs.feature_names),
            "Edges": model.network.sees_edges and by_column(graphs.edge_feature_names),
            "Added": added
            and f"{counted(added, 'column')} of {model.recipe.structure} structure on each node "
            "and edge",
            "Inexact": any(approximate) and approximations(*approximate),
            "Unused": "; ".join(self.unused),
            "Copies": copies
            and f"{counted(copies, 'test graph')} with an identical one in training",
            "Embedder": f"{model.recipe.embedder} on {width}; "
            f"the whole model has {model.n_parameters:,} parameters",
            "Networks": (count := model.recipe.networks) > 1
            and f"{count}, whose answers are averaged",
            "Device": "rounds" in model.origin
            and f"{model.origin['backend']}: {counted(model.origin['rounds'], 'round')} on the "
            "circuit's weights, and tests on a fresh measurement",
            title: headline,
            "Folds": "  ".join(map(figure, self.fold_scores)),
            "Caution": not self.beats_guessing and "the model is not clearly better than guessing",
        }
        return [
            graphs.headline,
            *skipped_lines(graphs.skipped),
            *(f"{name + mark:8}  {fact}" for name, fact in facts.items() if fact),
            *self.undefined,
        ]
