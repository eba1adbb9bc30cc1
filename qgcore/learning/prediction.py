"""What a classifier made of some graphs."""

from collections import Counter
from dataclasses import dataclass, field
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

    @property
    def classes(self) -> list[str]:
        return [self.class_names[index] for index in self.probabilities.argmax(axis=1)]

    @property
    def accuracy(self) -> float | None:
        return float(np.mean(np.equal(self.classes, self.labels))) if self.labels else None

    def summary(self) -> dict[str, Any]:
        """Every graph's class and probabilities, as JSON data."""
        return {
            "predictions": self.classes,
            "ids": list(self.ids),
            "classes": list(self.class_names),
            "probabilities": self.probabilities.tolist(),
            "accuracy": self.accuracy,
        }

    def __str__(self) -> str:
        if len(classes := self.classes) <= MOST_ROWS_SHOWN:
            confidences = (f"{best:.3f}" for best in self.probabilities.max(axis=1))
            rows = zip(self.ids, classes, confidences, strict=True)
            text = table(["Graph", "Prediction", "Probability"], rows)
        else:
            counts = Counter(classes)
            text = table(["Prediction", "Graphs"], [(c, counts[c]) for c in self.class_names])
        if self.accuracy is None:
            return text
        return f"{text}\nAccuracy  {self.accuracy:.3f} on {counted(len(classes), 'graph')}"

    def save(self, path: PathLike, *, force: bool = False) -> None:
        """Write a CSV row for each graph."""
        columns: dict[str, Any] = {"graph": self.ids, "prediction": self.classes}
        if self.labels:
            columns["label"] = self.labels
        for name, column in zip(self.class_names, self.probabilities.T, strict=True):
            columns[f"p({name})"] = column.tolist()
        write_table(path, columns, force=force)
