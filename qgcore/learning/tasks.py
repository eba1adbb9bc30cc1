"""What a model is asked to predict, and all that follows from that. It needs no torch.

The ``truth`` is always float64 (graphs, targets), with NaN for a gap and a class as its index.
The ``outputs`` are always (graphs, columns): probabilities, or values in the targets' own units.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import asdict, dataclass, replace
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
from numpy import ndarray

from qgcore.data import GraphSet
from qgcore.errors import InputError, check_choice
from qgcore.learning.metrics import CLASS_METRICS, METRICS, VALUE_METRICS, Metric, mean_of_defined
from qgcore.summaries import counted, plain

if TYPE_CHECKING:
    from torch import Tensor

IMBALANCE = 2.5
"""Accuracy is not the headline once one class is so many times as common as another."""
LEAST_PROBABILITY = 1e-6


@dataclass(frozen=True, kw_only=True)
class Task(ABC):
    """All that differs between classification and regression. A model holds one as ``task``."""

    metrics: ClassVar[tuple[str, ...]] = tuple(CLASS_METRICS)
    gives_probabilities: ClassVar[bool] = True
    loss_title: ClassVar[str] = "Negative log-likelihood"
    answer_noun: ClassVar[str] = "class"

    name: str
    """``binary``, ``multiclass``, ``multilabel`` or ``regression``."""
    metric: str
    """The headline, of `metrics`."""
    target_names: tuple[str, ...] = ()
    class_names: tuple[str, ...] = ()
    guess: tuple[float, ...] = ()
    """Once `fitted`: the outputs of a model that has seen the training targets and no graph."""
    spread: tuple[float, ...] = ()
    """Once `fitted`, for regression: each target's deviation."""

    @property
    def columns(self) -> tuple[str, ...]:
        """A name for each output."""
        return self.class_names or self.target_names

    def settings(self) -> dict[str, Any]:
        """The task as JSON data, for `read_task`."""
        return plain(asdict(self))

    def truth(self, graphs: GraphSet) -> ndarray:
        """The graphs' targets, matched to this task's by name. One that they lack is a gap."""
        truth = np.full((len(graphs), len(self.target_names) or 1), np.nan)
        if graphs.targets is None:
            return truth
        if graphs.task != self.name:
            raise InputError(
                f"The targets of {graphs.name} were read as {graphs.task}, and the model's task is "
                f"{self.name}. Read them with load_graphs(..., task={self.name!r})."
            )
        if graphs.targets.shape[1] == truth.shape[1] == 1:
            return graphs.targets
        for name, column in zip(graphs.target_names, graphs.targets.T, strict=True):
            check_choice("target", name, self.target_names)
            truth[:, self.target_names.index(name)] = column
        return truth

    def fitted(self, truth: ndarray) -> Self:
        """A copy that knows what the training targets alone can tell."""
        if (is_empty := np.isnan(truth).all(axis=0)).any():
            raise InputError(
                f"No training graph has a value for {self.target_names[is_empty.argmax()]!r}. "
                "Leave that target out, or choose other splits."
            )
        return replace(self, guess=tuple(np.nanmean(truth, axis=0).tolist()))

    def guesses(self, truth: ndarray) -> ndarray:
        """The trivial baseline's outputs. Unless the task is `fitted`, it is told the truth."""
        return np.tile(self.guess or self.fitted(truth).guess, (len(truth), 1))

    def baseline(self, truth: ndarray) -> float:
        """The `score` to expect of a model that knows the training targets and sees no graph."""
        return self.score(truth, self.guesses(truth), METRICS[self.metric].blind)

    def score(self, truth: ndarray, outputs: ndarray, metric: str | Metric | None = None) -> float:
        """The mean over the targets for which the metric is defined, or NaN if it is for none."""
        return float(mean_of_defined(self.target_scores(truth, outputs, metric))[0])

    def target_scores(
        self,
        truth: ndarray,
        outputs: ndarray,
        metric: str | Metric | None = None,
        weights: ndarray | None = None,
    ) -> ndarray:
        """(targets, resamples). Each row of ``weights`` counts the graphs in one resample."""
        weights = np.ones((1, len(truth))) if weights is None else weights
        scorer = metric if isinstance(metric, Metric) else METRICS[metric or self.metric]
        scores = []
        for target, column in enumerate(truth.T):
            known = np.isfinite(column)
            own = self.target_outputs(np.asarray(outputs, float)[known], target)
            scores.append(scorer(column[known], own, weights[:, known]))
        return np.array(scores)

    def tabulate(self, outputs: ndarray, truth: ndarray) -> dict[str, list[Any]]:
        """Columns for a table: the predictions, any truth, and any probabilities."""
        decided, columns = self.decide(outputs).T, {}
        labels = plain(self._named(truth).T) if np.isfinite(truth).any() else None
        for target, predicted in enumerate(decided):
            suffix = f"({self.target_names[target]})" if len(decided) > 1 else ""
            columns[f"prediction{suffix}"] = predicted.tolist()
            if labels:
                columns[f"label{suffix}"] = labels[target]
        if self.gives_probabilities:
            columns |= zip(map("p({})".format, self.columns), outputs.T.tolist(), strict=True)
        return columns

    def _named(self, truth: ndarray) -> ndarray:
        return truth

    def ideal(self, truth: ndarray) -> ndarray:
        """The outputs of a model that is never wrong."""
        return truth

    def wanted(self, truth: ndarray) -> ndarray:
        """What `loss` is given in place of the truth."""
        return self.ideal(truth)

    def last_layer(self, x: Tensor) -> Tensor:
        return x

    @abstractmethod
    def loss(self, last: Tensor, wanted: Tensor, smoothing: float = 0.0) -> Tensor:
        """The mean loss of what `last_layer` gave. ``smoothing`` moves labels towards `guess`."""

    @abstractmethod
    def outputs(self, last: Tensor) -> ndarray: ...

    @abstractmethod
    def target_outputs(self, outputs: ndarray, target: int) -> ndarray:
        """The outputs for one target, as a `Metric` takes them."""

    @abstractmethod
    def graph_losses(self, truth: ndarray, outputs: ndarray) -> ndarray:
        """Each graph's loss."""

    @abstractmethod
    def decide(self, outputs: ndarray) -> ndarray:
        """The predictions, (graphs, targets), as users know them: class names or numbers."""


class Classification(Task):
    """One class for each graph."""

    def __str__(self) -> str:
        if len(self.class_names) == 2:
            return f"binary classification, with {self.class_names[1]!r} as the positive class"
        return f"classification into {len(self.class_names)} classes"

    def truth(self, graphs: GraphSet) -> ndarray:
        """Classes are matched by name. One that the task lacks is −1, and so always missed."""
        if graphs.labels is None:
            return super().truth(graphs)
        position = {name: index for index, name in enumerate(self.class_names)}
        known = np.array([position.get(name, -1) for name in graphs.class_names], float)
        return known[graphs.labels, None]

    def fitted(self, truth: ndarray) -> Self:
        shares = np.mean(truth == range(len(self.class_names)), axis=0)
        return replace(self, guess=tuple(shares.tolist()))

    def last_layer(self, x: Tensor) -> Tensor:
        return x.log_softmax(dim=1)

    def _named(self, truth: ndarray) -> ndarray:
        return np.array([*self.class_names, None], object)[np.nan_to_num(truth, nan=-1).astype(int)]

    def ideal(self, truth: ndarray) -> ndarray:
        return truth == range(len(self.class_names))

    def loss(self, last: Tensor, wanted: Tensor, smoothing: float = 0.0) -> Tensor:
        return (last * _smoothed(wanted, self.guess, smoothing)).sum() / -len(last)

    def outputs(self, last: Tensor) -> ndarray:
        return last.exp().numpy(force=True)

    def target_outputs(self, outputs: ndarray, target: int) -> ndarray:
        return outputs

    def graph_losses(self, truth: ndarray, outputs: ndarray) -> ndarray:
        return -np.log((outputs * self.wanted(truth)).sum(axis=1).clip(LEAST_PROBABILITY))

    def decide(self, outputs: ndarray) -> ndarray:
        return np.array(self.class_names, object)[outputs.argmax(axis=1), None]


class MultiLabel(Task):
    """Several targets of 0 or 1. Each output is the probability of a 1."""

    def __str__(self) -> str:
        return f"binary classification of {counted(len(self.target_names), 'target')}"

    def loss(self, last: Tensor, wanted: Tensor, smoothing: float = 0.0) -> Tensor:
        ones = _smoothed(wanted.nan_to_num(), self.guess, smoothing)
        return _mean_of_known(last.logaddexp(last.new_zeros(())) - last * ones, wanted)

    def outputs(self, last: Tensor) -> ndarray:
        return last.sigmoid().numpy(force=True)

    def target_outputs(self, outputs: ndarray, target: int) -> ndarray:
        return np.column_stack([1 - outputs[:, target], outputs[:, target]])

    def graph_losses(self, truth: ndarray, outputs: ndarray) -> ndarray:
        return mean_of_defined(-np.log(np.abs(1 - truth - outputs).clip(LEAST_PROBABILITY)).T)

    def decide(self, outputs: ndarray) -> ndarray:
        return (outputs > 0.5).astype(int)


class Regression(Task):
    """One or more numbers. The network works on them standardised, so units do not matter."""

    metrics = tuple(VALUE_METRICS)
    gives_probabilities = False
    loss_title = "Squared error of the standardised target"
    answer_noun = "value"

    def __str__(self) -> str:
        count = len(self.target_names)
        return "regression" if count == 1 else f"regression of {count} targets"

    def fitted(self, truth: ndarray) -> Self:
        return replace(super().fitted(truth), spread=tuple(np.nanstd(truth, axis=0).tolist()))

    def wanted(self, truth: ndarray) -> ndarray:
        return (truth - self.guess) / np.where(self.spread, self.spread, 1)

    def loss(self, last: Tensor, wanted: Tensor, smoothing: float = 0.0) -> Tensor:
        return _mean_of_known((last - wanted.nan_to_num()).square(), wanted)

    def outputs(self, last: Tensor) -> ndarray:
        return last.numpy(force=True) * np.array(self.spread) + self.guess

    def target_outputs(self, outputs: ndarray, target: int) -> ndarray:
        return outputs[:, target]

    def graph_losses(self, truth: ndarray, outputs: ndarray) -> ndarray:
        """Squared errors, in units of each target's deviation."""
        task = self if self.spread else self.fitted(truth)
        return mean_of_defined((task.wanted(outputs) - task.wanted(truth)).T ** 2)

    def decide(self, outputs: ndarray) -> ndarray:
        return outputs


_KINDS: dict[str, type[Task]] = {
    "binary": Classification,
    "multiclass": Classification,
    "multilabel": MultiLabel,
    "regression": Regression,
}


def make_task(graphs: GraphSet, metric: str | None = None) -> Task:
    """The task that the graphs' targets pose, with ``metric`` or else the usual headline."""
    if graphs.task is None:
        raise InputError(
            f"The graphs of {graphs.name} have no labels. Give each graph a class or a value."
        )
    task = _KINDS[graphs.task](
        name=graphs.task,
        metric=metric or _headline(graphs),
        target_names=graphs.target_names,
        class_names=graphs.class_names,
    )
    check_choice("metric", task.metric, METRICS)
    if task.metric not in task.metrics:
        raise InputError(
            f"The task of {graphs.name} is {task.name}, which {task.metric} does not score. Choose "
            f"from {', '.join(task.metrics)}, or set another --task."
        )
    return task


def read_task(settings: dict[str, Any]) -> Task:
    """The inverse of `Task.settings`."""
    fields: dict[str, Any] = {
        k: tuple(v) if isinstance(v, list) else v for k, v in settings.items()
    }
    return _KINDS[settings["name"]](**fields)


def classification(class_names: list[str]) -> Task:
    """The task of a file that records only its classes, as version 1 of each format does."""
    name = "binary" if len(class_names) == 2 else "multiclass"
    return Classification(name=name, metric="accuracy", class_names=tuple(class_names))


def _headline(graphs: GraphSet) -> str:
    if graphs.labels is None:
        return "rmse" if graphs.task == "regression" else "roc-auc"
    counts = np.unique(graphs.labels, return_counts=True)[1]
    if counts.max() < IMBALANCE * counts.min():
        return "accuracy"
    return "roc-auc" if graphs.task == "binary" else "balanced-accuracy"


def _smoothed(wanted: Tensor, guess: tuple[float, ...], smoothing: float) -> Tensor:
    return wanted.lerp(wanted.new_tensor(guess), smoothing) if smoothing else wanted


def _mean_of_known(losses: Tensor, wanted: Tensor) -> Tensor:
    known = wanted.isfinite()
    return (losses * known).sum() / known.sum().clamp(min=1)
