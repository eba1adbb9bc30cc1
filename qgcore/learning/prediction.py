"""What a model made of some graphs."""

import warnings
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from qgcore.data import GraphSet, write_table
from qgcore.data.skipped import Skipped, skipped_lines
from qgcore.learning.metrics import METRICS
from qgcore.learning.scores import Answers, MetricScore, figure, score_all, score_summary
from qgcore.learning.tasks import Task
from qgcore.storage import PathLike
from qgcore.summaries import MOST_ROWS_SHOWN, Displayed, counted, plain, table


@dataclass(frozen=True, eq=False)
class Prediction(Displayed):
    """An answer for each graph, in the graphs' order.

    `to_frame`, `save` and `summary` keep an empty row for each ``skipped`` row of the source.

    Attributes:
        outputs: (graphs, columns) of the task: probabilities, or values.
        truth: (graphs, targets), with NaN where the graphs came without one.
        labels: The true classes by name, where the graphs came with them.
        rows: Each graph's position among the rows of its source.
        trained_on: Whether the model was trained on each graph, or on a copy of it. It is None if
            the model does not record that.
    """

    task: Task
    ids: tuple[str, ...] = field(repr=False)
    outputs: np.ndarray = field(repr=False)
    truth: np.ndarray = field(repr=False)
    labels: list[str] | None = field(repr=False)
    rows: np.ndarray = field(repr=False)
    skipped: tuple[Skipped, ...] = field(repr=False)
    trained_on: np.ndarray | None = field(repr=False)

    @classmethod
    def of(
        cls, task: Task, graphs: GraphSet, outputs: np.ndarray, trained_on: np.ndarray | None
    ) -> Self:
        labels = None if graphs.labels is None else [graphs.class_names[k] for k in graphs.labels]
        # A subset has no empty rows to keep, and may be in any order.
        rows = graphs.rows if graphs.skipped else np.arange(len(graphs))
        truth = task.truth(graphs)
        if unknown := sorted(set(labels or ()) - set(task.class_names)):
            warnings.warn(
                f"The model has no class {unknown[0]!r} (it has {', '.join(task.class_names)}), "
                "so graphs with such a label count as misclassified.",
                stacklevel=3,
            )
        return cls(task, graphs.ids, outputs, truth, labels, rows, graphs.skipped, trained_on)

    @property
    def class_names(self) -> tuple[str, ...]:
        return self.task.class_names

    @property
    def probabilities(self) -> np.ndarray | None:
        """A column for each of ``class_names``, or for each target of 0 or 1."""
        return self.outputs if self.task.gives_probabilities else None

    @property
    def values(self) -> np.ndarray:
        """The predictions, as (graphs,) for one target and (graphs, targets) for several."""
        decided = self.task.decide(self.outputs)
        return decided[:, 0] if decided.shape[1] == 1 else decided

    @property
    def classes(self) -> list[Any]:
        """`values` as a list: for a classifier, each graph's class by name."""
        return self.values.tolist()

    @property
    def has_truth(self) -> bool:
        return bool(np.isfinite(self.truth).any())

    @property
    def score(self) -> float | None:
        """The task's headline metric, if the graphs came with their targets."""
        return self.task.score(self.truth, self.outputs) if self.has_truth else None

    @property
    def baseline(self) -> float | None:
        """The `score` of guessing, which knows the training targets and no graph."""
        return self.task.baseline(self.truth) if self.has_truth else None

    @property
    def accuracy(self) -> float | None:
        is_defined = self.has_truth and "accuracy" in self.task.metrics
        return self.task.score(self.truth, self.outputs, "accuracy") if is_defined else None

    @cached_property
    def scores(self) -> dict[str, MetricScore]:
        """Every metric of the task, each with its interval and baseline."""
        known = np.flatnonzero(np.isfinite(self.truth).any(axis=1))
        tested = Answers(self.task, self.truth[known], self.outputs[known], known)
        return score_all([tested]) if known.size else {}

    @cached_property
    def held_out(self) -> "Prediction | None":
        """The part about graphs that the model never saw, if it is known to have any."""
        if self.trained_on is None or self.trained_on.all():
            return None
        if not self.trained_on.any():
            return self
        new = np.flatnonzero(~self.trained_on)
        return Prediction(
            self.task,
            tuple(self.ids[graph] for graph in new),
            self.outputs[new],
            self.truth[new],
            self.labels and [self.labels[graph] for graph in new],
            np.arange(len(new)),
            (),
            self.trained_on[new],
        )

    def summary(self) -> dict[str, Any]:
        """Every row's prediction, and any scores, as JSON data."""
        held_out, probabilities = self.held_out, self.probabilities
        return plain(
            {
                "predictions": self._by_row(self.classes),
                "ids": self._by_row(self.ids, [row.id for row in self.skipped]),
                "classes": self.class_names,
                "targets": self.task.target_names,
                "probabilities": None if probabilities is None else self._by_row(probabilities),
                "skipped": [row._asdict() for row in self.skipped],
                **score_summary(self.task, self.scores),
                "trained_on": None if self.trained_on is None else self.trained_on.sum(),
                "held_out_score": held_out and held_out.score,
                "held_out_accuracy": held_out and held_out.accuracy,
            }
        )

    def __str__(self) -> str:
        return "\n".join([self._overview(), *self._notes()])

    def _notes(self) -> list[str]:
        lines = skipped_lines(self.skipped)
        if self.held_out and self.held_out.has_truth:
            lines.append(f"{self.held_out._score_line()} that the model never saw")
        if self.has_truth and self.trained_on is None:
            doubt = "perhaps not held out: this model does not record its training graphs"
            lines.append(f"{self._score_line()}, {doubt}")
        elif self.has_truth and self.trained_on is not None and (seen := self.trained_on.sum()):
            doubt = f"not held out: the model was trained on {seen:,} of them"
            lines.append(f"{self._score_line()}, {doubt}")
        return lines

    def columns(self) -> dict[str, list[Any]]:
        """A table with a row for each graph: the predictions, any truth, and any probabilities."""
        columns = {"graph": list(self.ids), **self.task.tabulate(self.outputs, self.truth)}
        # The graphs may have classes that the task lacks.
        return columns | {"label": self.labels} if self.labels else columns

    def to_frame(self) -> pd.DataFrame:
        """The table that `save` writes, whose rows are those of the source, in its order."""
        return pd.DataFrame(with_empty_rows(self.columns(), self.rows, self.skipped))

    def save(self, path: PathLike, *, force: bool = False) -> None:
        """Write each graph's prediction, any truth and any probabilities as CSV."""
        write_table(path, with_empty_rows(self.columns(), self.rows, self.skipped), force=force)

    def _by_row(self, values: Any, for_skipped: Sequence[Any] = ()) -> list[Any]:
        return _in_row_order(list(values), self.rows, self.skipped, for_skipped)

    def _overview(self) -> str:
        task, decided = self.task, self.task.decide(self.outputs)
        if task.class_names and len(decided) > MOST_ROWS_SHOWN:
            counts = Counter(decided[:, 0])
            return table(["Prediction", "Graphs"], [(c, counts[c]) for c in task.class_names])
        if task.class_names:
            rows = zip(self.ids, decided[:, 0], map(figure, self.outputs.max(axis=1)), strict=True)
            return table(["Graph", "Prediction", "Probability"], rows)
        if len(decided) > MOST_ROWS_SHOWN:
            names, cells = (
                ["Lowest", "Median", "Highest"],
                np.quantile(self.outputs, [0, 0.5, 1], 0),
            )
        else:
            names, cells = list(self.ids), self.outputs
        titles = [f"p({name})" if task.gives_probabilities else name for name in task.columns]
        lines = ([name, *map(figure, row)] for name, row in zip(names, cells, strict=True))
        return table(["Graph", *titles], lines)

    def _score_line(self) -> str:
        count = int(np.isfinite(self.truth).any(axis=1).sum())
        title = METRICS[self.task.metric].title
        return f"{title}  {self.scores[self.task.metric]} on {counted(count, 'graph')}"


def with_empty_rows(
    columns: dict[str, list[Any]], rows: np.ndarray, skipped: Sequence[Skipped]
) -> dict[str, list[Any]]:
    """The table in its source's order, with a row that holds only an id for each skipped one."""
    ids = [row.id for row in skipped]
    return {
        name: _in_row_order(values, rows, skipped, ids if name == "graph" else ())
        for name, values in columns.items()
    }


def _in_row_order(
    values: list[Any], rows: np.ndarray, skipped: Sequence[Skipped], for_skipped: Sequence[Any]
) -> list[Any]:
    every = [*values, *(for_skipped or [None] * len(skipped))]
    order = np.argsort([*rows, *(row.position for row in skipped)], kind="stable")
    return [every[index] for index in order]
