"""What reconstructing features returns."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from qgcore.data import write_table
from qgcore.qgrnn.features.classifiers import Accuracy
from qgcore.qgrnn.fitting.results import HamiltonianFit
from qgcore.qgrnn.hamiltonians.ising import IsingGraph
from qgcore.storage import PathLike
from qgcore.summaries import Displayed, counted, table

if TYPE_CHECKING:
    import pandas as pd

MOST_ROWS_SHOWN = 10


@dataclass(frozen=True, eq=False)
class Reconstruction(Displayed):
    """What `reconstruct` returns. Errors are on the scale of the fields, 0 to 5.

    Attributes:
        indices: Which rows of the data these are, counting from 0.
        original: The (rows, columns) in the data's own units or, after PCA, as components.
        recovered: The same rows, as they were learned back.
        targets: The graph that each row became.
        fits: What was learned of each.
        accuracies: Each classifier's, on the ``held_out`` rows. Empty without labels to learn from.
    """

    name: str
    columns: tuple[str, ...]
    indices: np.ndarray = field(repr=False)
    original: np.ndarray = field(repr=False)
    recovered: np.ndarray = field(repr=False)
    targets: list[IsingGraph] = field(repr=False)
    fits: list[HamiltonianFit] = field(repr=False)
    held_out: int
    accuracies: Mapping[str, Accuracy]

    @property
    def converged(self) -> bool:
        return all(fit.converged for fit in self.fits)

    def row_metrics(self) -> dict[str, np.ndarray]:
        """``mse``, ``rmse``, ``mae``, ``max_error`` and ``cosine`` similarity, for each row."""
        true = np.array([graph.fields for graph in self.targets])
        learned = np.array([fit.fields for fit in self.fits])
        errors = np.abs(learned - true)
        sizes = np.linalg.norm(true, axis=1) * np.linalg.norm(learned, axis=1)
        # A row of zeros has no direction to get wrong.
        cosine = np.divide(np.vecdot(true, learned), sizes, out=np.ones(len(true)), where=sizes > 0)
        mse = (errors**2).mean(axis=1)
        return {
            "mse": mse,
            "rmse": np.sqrt(mse),
            "mae": errors.mean(axis=1),
            "max_error": errors.max(axis=1),
            "cosine": cosine.clip(max=1),
        }

    def summary(self) -> dict[str, Any]:
        """The figures over all rows, as JSON data."""
        rows = self.row_metrics()
        return {
            "data": self.name,
            "rows": len(self.fits),
            "converged": self.converged,
            "mse": float(rows["mse"].mean()),
            "rmse": float(np.sqrt(rows["mse"].mean())),
            "mae": float(rows["mae"].mean()),
            "cosine": float(rows["cosine"].mean()),
            "max_error": float(rows["max_error"].max()),
            "worst_row_mse": float(rows["mse"].max()),
            "held_out": self.held_out,
            "accuracies": {name: pair._asdict() for name, pair in self.accuracies.items()},
            "settings": dict(self.fits[0].settings),
        }

    def to_frame(self) -> "pd.DataFrame":
        """The recovered rows, indexed by their place in the data, with each one's ``mse`` and the
        ``status`` of its fit as the last two columns."""
        import pandas as pd

        rows = pd.Index(self.indices, name="row")
        fits = {"mse": self.row_metrics()["mse"], "status": [fit.status for fit in self.fits]}
        values = pd.DataFrame(self.recovered, rows, list(self.columns))
        return pd.concat([values, pd.DataFrame(fits, rows)], axis=1)

    def _notes(self) -> list[str]:
        failed = sum(not fit.converged for fit in self.fits)
        return [
            f"Recovered {counted(len(self.fits), 'row')} of {self.name}, with an MSE of "
            f"{self.row_metrics()['mse'].mean():.2g} on the scale of 0 to 5.",
            f"{counted(failed, 'row')} did not converge." * bool(failed),
        ]

    def save(self, path: PathLike, *, force: bool = False) -> None:
        """Write the recovered rows as CSV."""
        columns = dict(zip(self.columns, self.recovered.T.tolist(), strict=True))
        write_table(path, columns, force=force)

    def __str__(self) -> str:
        parts, figures = [], self.summary()
        if len(self.fits) <= MOST_ROWS_SHOWN:
            listed = (map(_listed, rows) for rows in (self.original, self.recovered))
            rows = zip(self.indices, *listed, strict=True)
            parts.append(table(["Row", "Original", "Recovered"], rows))
        errors = [f"{figures[key]:.2g}" for key in ("mse", "worst_row_mse", "rmse", "mae")]
        parts.append(
            f"Recovered {counted(len(self.fits), 'row')} of {self.name}. On the scale of 0 to 5:\n"
            + table(
                ["MSE", "Worst row's", "RMSE", "MAE", "Cosine similarity"],
                [[*errors, f"{figures['cosine']:.9f}"]],
            )
        )
        if self.accuracies:
            title = f"Accuracy on {counted(self.held_out, 'held-out row')}"
            scores = [(name, f"{a:.3f}", f"{b:.3f}") for name, (a, b) in self.accuracies.items()]
            parts.append(table([title, "Original", "Recovered"], scores))
        return "\n\n".join(parts)


def _listed(row: np.ndarray) -> str:
    return ", ".join(f"{value:.4g}" for value in row)
