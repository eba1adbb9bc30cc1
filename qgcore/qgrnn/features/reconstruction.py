"""Feature reconstruction: each row becomes a graph's fields, and is recovered from its dynamics."""

from dataclasses import dataclass, replace
from itertools import pairwise
from typing import TYPE_CHECKING

import numpy as np

from qgcore.backends import Backend, get_backend
from qgcore.data import FeatureSet, load_features
from qgcore.errors import InputError, check_count
from qgcore.qgrnn.features.classifiers import hold_out, score_classifiers
from qgcore.qgrnn.features.recovery import recover, rehearse
from qgcore.qgrnn.features.results import Reconstruction
from qgcore.qgrnn.hamiltonians.ising import IsingGraph
from qgcore.qgrnn.hamiltonians.terms import MAX_NODES, Terms
from qgcore.qgrnn.snapshots.learning import Protocol
from qgcore.seeds import check_seed, random_stream
from qgcore.storage import PathLike

if TYPE_CHECKING:
    import pandas as pd

SCALE = 5.0
MNIST_COMPONENTS = 6
MAX_ROWS = 200_000


def reconstruct(
    data: "PathLike | pd.DataFrame | FeatureSet",
    *,
    label: str | None = None,
    pca: int | None = None,
    rows: int | None = None,
    backend: str | Backend = "native",
    protocol: Protocol = "default",
    seed: int | None = 0,
) -> Reconstruction:
    """Scale each column to [0, 5], make each row the fields of a graph, evolve it, and recover it.

    Args:
        data: ``"iris"``, ``"mnist"``, a CSV file or a DataFrame; see `load_features`.
        label: The column of classes. With one, five classifiers are trained on the original rows,
            and scored on held-out rows before and after their recovery.
        pca: Keep this many principal components. For MNIST, 6 by default.
        rows: Recover only the first so many. MNIST's are taken from each digit in turn.
        backend: An exact one fits snapshots. A sampled one measures counts; see `round_trip`.

    >>> reconstruct("iris", rows=2).recovered.round(3).tolist()
    [[5.1, 3.5, 1.4, 0.2], [4.9, 3.0, 1.4, 0.2]]
    """
    return embed(data, label=label, pca=pca, rows=rows, seed=seed).recover(backend, protocol)


@dataclass(frozen=True, eq=False)
class Embedding:
    """The first half of `reconstruct`: rows chosen and prepared, with nothing run yet."""

    features: FeatureSet
    indices: np.ndarray
    is_held_out: np.ndarray
    seed: int | None

    def rehearse(self, backend: Backend, protocol: Protocol) -> None:
        """Submit what `recover` would, and fit nothing: its worst case, for a dry run."""
        rehearse(*self._graphs(backend), backend, protocol, self.seed)

    def recover(self, backend: str | Backend, protocol: Protocol) -> Reconstruction:
        backend, features, indices = get_backend(backend), self.features, self.indices
        terms, coefficients = self._graphs(backend)
        fits = recover(terms, coefficients, backend, protocol, self.seed)
        low, span = self._scale()
        values, recovered = features.values, np.array([fit.fields for fit in fits]) * span + low

        accuracies, is_scored = {}, self.is_held_out[indices]
        if (labels := features.labels) is not None:
            training = values[~self.is_held_out], labels[~self.is_held_out]
            scored = indices[is_scored]
            accuracies = score_classifiers(
                training, values[scored], recovered[is_scored], labels[scored], self.seed
            )
        targets = [IsingGraph(*parts) for parts in zip(*terms.split(coefficients), strict=True)]
        return Reconstruction(
            features.name,
            features.columns,
            indices,
            original=values[indices],
            recovered=recovered,
            targets=targets,
            fits=fits,
            held_out=int(is_scored.sum()),
            accuracies=accuracies,
        )

    def _scale(self) -> tuple[np.ndarray, np.ndarray]:
        """Each column's value at field 0, and per unit of field. A constant column has none."""
        return self.features.values.min(axis=0), np.ptp(self.features.values / SCALE, axis=0)

    def _graphs(self, backend: Backend) -> tuple[Terms, np.ndarray]:
        """Random couplings on every pair or, for a device, along a line that needs no routing."""
        low, span = self._scale()
        fields = (self.features.values[self.indices] - low) / np.where(span > 0, span, 1)
        terms = Terms.of(len(low), pairwise(range(len(low))) if backend.shots else None)
        couplings = random_stream(self.seed).uniform(-1, 1, (len(fields), len(terms.edges)))
        return terms, np.hstack([fields, couplings])


def embed(
    data: "PathLike | pd.DataFrame | FeatureSet",
    *,
    label: str | None,
    pca: int | None,
    rows: int | None,
    seed: int | None,
) -> Embedding:
    features = data if isinstance(data, FeatureSet) else load_features(data, label)
    is_mnist = isinstance(data, str) and data.lower() == "mnist"
    indices = _choose_rows(features, rows, by_class=is_mnist)
    is_held_out = np.zeros(len(features), bool)
    if features.labels is not None:
        is_held_out = hold_out(features.labels, indices, random_stream(seed))
    if is_mnist or pca is not None:
        features = _project(features, MNIST_COMPONENTS if pca is None else pca, ~is_held_out, seed)
    if len(features.columns) > MAX_NODES:
        raise InputError(
            f"{features.name} has {len(features.columns):,} columns, and a graph is limited to "
            f"{MAX_NODES} nodes. Reduce them with --pca 6 (pca=6)."
        )
    return Embedding(features, indices, is_held_out, seed)


def _choose_rows(features: FeatureSet, rows: int | None, *, by_class: bool) -> np.ndarray:
    if rows is not None:
        check_count("rows", rows)
    order = np.arange(len(features))
    if by_class and features.labels is not None:
        grouped = np.argsort(features.labels, kind="stable")
        classes = features.labels[grouped]
        order = grouped[np.argsort(order - np.searchsorted(classes, classes), kind="stable")]
    if len(order := order[:rows]) > MAX_ROWS:
        raise InputError(
            f"{features.name} has {len(order):,} rows, past the limit of {MAX_ROWS:,}. "
            "Take fewer with --rows (rows=)."
        )
    return order


def _project(
    features: FeatureSet, components: int, is_training: np.ndarray, seed: int | None
) -> FeatureSet:
    from sklearn.decomposition import PCA

    training = features.values[is_training]
    check_count("pca", components, most=min(MAX_NODES, *training.shape))
    check_seed(seed or 0)
    with np.errstate(invalid="ignore"):  # Constant data has no variance to share out.
        projection = PCA(components, random_state=seed).fit(training)
    columns = tuple(f"pc{k + 1}" for k in range(components))
    return replace(features, values=projection.transform(features.values), columns=columns)
