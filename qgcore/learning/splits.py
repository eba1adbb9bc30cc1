"""Which graphs train and which test."""

import json
import os
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np

from qgcore.data import GraphSet, read_bytes
from qgcore.errors import InputError, check_count
from qgcore.learning.recipe import Recipe
from qgcore.storage import PathLike

VALIDATION_FRACTION = 0.2
MAX_BYTES = 200_000_000
_SHAPE = 'a list of {"train": [...], "test": [...]} with graph indices from 0'


class Split(NamedTuple):
    train: np.ndarray
    test: np.ndarray


def training_labels(graphs: GraphSet) -> np.ndarray:
    """The graphs' labels, which must exist and name at least two classes."""
    if graphs.labels is None:
        raise InputError(f"The graphs of {graphs.name} have no labels. Give each graph a class.")
    if len(np.unique(graphs.labels)) < 2:
        raise InputError(
            f"The training graphs of {graphs.name} are all of one class. Add another class."
        )
    return graphs.labels


def stratified_folds(graphs: GraphSet, folds: int, seed: int) -> list[Split]:
    """Those of scikit-learn's ``StratifiedKFold(folds, shuffle=True, random_state=seed)``."""
    from sklearn.model_selection import StratifiedKFold

    check_count("folds", folds, least=2)
    labels = training_labels(graphs)
    classes, counts = np.unique(labels, return_counts=True)
    if (fewest := counts.min()) < folds:
        cure = f", or use --folds {fewest}" if fewest > 1 else ""
        raise InputError(
            f"Class {graphs.class_names[classes[counts.argmin()]]!r} has {fewest} graph(s), too "
            f"few for {folds} folds. Add to that class or remove it{cure}."
        )
    splitter = StratifiedKFold(folds, shuffle=True, random_state=seed)
    return [Split(*indices) for indices in splitter.split(labels, labels)]


def hold_out(graphs: GraphSet, seed: int) -> Split:
    """A stratified 80/20 split, for early stopping."""
    from sklearn.model_selection import train_test_split

    labels = training_labels(graphs)
    try:
        parts = train_test_split(
            np.arange(len(graphs)),
            test_size=VALIDATION_FRACTION,
            stratify=labels,
            random_state=seed,
        )
    except ValueError as error:
        raise InputError(
            f"Early stopping holds back a fifth of each class, and the {len(graphs)} training "
            "graphs have too few of some class. Add graphs, or train without early stopping."
        ) from error
    return Split(*map(np.sort, parts))


def with_validation(
    graphs: GraphSet, recipe: Recipe, seed: int
) -> tuple[GraphSet, GraphSet | None]:
    """The graphs to train on, and those held back if the recipe stops early."""
    training_labels(graphs)
    if not recipe.patience:
        return graphs, None
    split = hold_out(graphs, seed)
    return graphs.subset(split.train), graphs.subset(split.test)


def read_splits(source: PathLike | Iterable[Any], n_graphs: int) -> list[Split]:
    """Checked splits from a JSON file, or from ``{"train", "test"}`` mappings or index pairs."""
    name = "the splits"
    if isinstance(source, str | os.PathLike):
        name, content = os.fspath(source), read_bytes(source, MAX_BYTES)
        try:
            source = json.loads(content)
        except (ValueError, RecursionError) as error:
            raise InputError(f"{name} is not JSON ({error}). It should hold {_SHAPE}.") from error
    if isinstance(source, Mapping):
        source = [source]
    entries = list(source) if isinstance(source, Iterable) else []
    if not entries:
        raise InputError(f"There is no split in {name}. Give {_SHAPE}.")
    return [
        _checked(entry, n_graphs, f"Split {number} of {name}")
        for number, entry in enumerate(entries, start=1)
    ]


def _checked(entry: Any, n_graphs: int, where: str) -> Split:
    try:
        if isinstance(entry, Mapping):
            parts = {str(key).lower(): value for key, value in entry.items()}
            entry = parts["train"], parts["test"]
        split = Split(*map(np.asarray, entry))
    except (KeyError, TypeError, ValueError) as error:
        raise InputError(f"{where} lacks a train or a test list. Give {_SHAPE}.") from error
    for part, indices in split._asdict().items():
        needs = f"{where} needs one or more whole numbers as its {part} list"
        if indices.ndim != 1 or not indices.size or indices.dtype.kind not in "iuf":
            raise InputError(f"{needs}, with no text, nulls or inner lists.")
        if (fractions := indices[indices != np.floor(indices)]).size:
            raise InputError(f"{needs}, and has {fractions[0]}.")
        if (outside := indices[(indices < 0) | (indices >= n_graphs)]).size:
            raise InputError(
                f"{where} names graph {outside[0]}, but the graphs run from 0 to {n_graphs - 1}."
            )
    split = Split(*(np.sort(indices).astype(np.int64) for indices in split))
    if (shared := split.test[np.isin(split.test, split.train)]).size:
        raise InputError(
            f"{where} has graph {shared[0]} in both train and test, which would inflate the "
            "accuracy. Remove it from one."
        )
    for indices in split:
        if (repeated := indices[1:][np.diff(indices) == 0]).size:
            raise InputError(f"{where} lists graph {repeated[0]} twice. List it once.")
    return split
