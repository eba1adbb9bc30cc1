"""What a classifier made of some graphs."""

from collections import Counter
from dataclasses import dataclass, field, replace
from itertools import compress
from typing import Any

import numpy as np

from qgcore.data import write_table
from qgcore.storage import PathLike
from qgcore.summaries import counted, table

MOST_ROWS_SHOWN = 20


@dataclass(frozen=True, eq=False)
class Prediction:
    """A class for each graph, in the graphs' order."""

    ids: tuple[str, ...] = field(repr=False)
    class_names: tuple[str, ...]
    probabilities: np.ndarray = field(repr=False)
    """(graphs, classes), with the columns in the order of ``class_names``."""
    labels: list[str] | None = field(repr=False)
    """The true classes, where the graphs came with them."""
    guess: np.ndarray | None = field(repr=False)
    """Each class's share of the training graphs, where the model records it."""
    trained_on: np.ndarray | None = field(repr=False)
    """Whether the model was trained on each graph, or on a copy of it, where it records that."""

    @property
    def classes(self) -> list[str]:
        return [self.class_names[index] for index in self.probabilities.argmax(axis=1)]

    @property
    def accuracy(self) -> float | None:
        return float(np.mean(np.equal(self.classes, self.labels))) if self.labels else None

    @property
    def baseline(self) -> float | None:
        """The accuracy of always guessing the commonest class."""
        if not self.labels:
            return None
        counts = Counter(self.labels)
        known = self.guess is not None and self.class_names[self.guess.argmax()]
        return (max(counts.values()) if known is False else counts[known]) / len(self.labels)

    @property
    def held_out(self) -> "Prediction | None":
        """The part about graphs that the model never saw, if it is known to have any."""
        if self.trained_on is None or self.trained_on.all():
            return None
        new = ~self.trained_on
        return replace(
            self,
            ids=tuple(compress(self.ids, new)),
            probabilities=self.probabilities[new],
            labels=self.labels and list(compress(self.labels, new)),
            trained_on=self.trained_on[new],
        )

    def summary(self) -> dict[str, Any]:
        """Every graph's class and probabilities, as JSON data."""
        return {
            "predictions": self.classes,
            "ids": list(self.ids),
            "classes": list(self.class_names),
            "probabilities": self.probabilities.tolist(),
            "accuracy": self.accuracy,
            "baseline": self.baseline,
            "trained_on": None if self.trained_on is None else int(self.trained_on.sum()),
            "held_out_accuracy": self.held_out and self.held_out.accuracy,
        }

    def __str__(self) -> str:
        if len(classes := self.classes) <= MOST_ROWS_SHOWN:
            confidences = (f"{best:.3f}" for best in self.probabilities.max(axis=1))
            rows = zip(self.ids, classes, confidences, strict=True)
            text = table(["Graph", "Prediction", "Probability"], rows)
        else:
            counts = Counter(classes)
            text = table(["Prediction", "Graphs"], [(c, counts[c]) for c in self.class_names])
        return "\n".join([text, *self._score_lines()]) if self.labels else text

    def _score_lines(self) -> list[str]:
        line = (
            f"Accuracy  {self.accuracy:.3f} (guessing {self.baseline:.3f}) on "
            f"{counted(len(self.ids), 'graph')}"
        )
        if self.trained_on is None:
            return [f"{line}, perhaps not held out: this model does not record its training graphs"]
        if not self.trained_on.any():
            return [f"{line} that the model never saw"]
        line += f", not held out: the model was trained on {self.trained_on.sum():,} of them"
        return [*(self.held_out._score_lines() if self.held_out else []), line]

    def save(self, path: PathLike, *, force: bool = False) -> None:
        """Write a CSV row for each graph."""
        columns: dict[str, Any] = {"graph": self.ids, "prediction": self.classes}
        if self.labels:
            columns["label"] = self.labels
        for name, column in zip(self.class_names, self.probabilities.T, strict=True):
            columns[f"p({name})"] = column.tolist()
        write_table(path, columns, force=force)
