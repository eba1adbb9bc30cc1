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


def stratified_folds(graphs: GraphSet, folds: int, seed: int, together: bool = True) -> list[Split]:
    """Folds that share out each class evenly, and keep a graph's copies ``together``.

    Without copies they are scikit-learn's ``StratifiedKFold(folds, shuffle=True)``.
    """
    from sklearn.model_selection import StratifiedKFold

    check_count("folds", folds, least=2)
    labels = training_labels(graphs)
    units = graphs.identities if together else np.arange(len(graphs))
    classes, counts = np.unique(np.unique([labels, units], axis=1)[0], return_counts=True)
    has_copies = units.max() + 1 < len(graphs)
    if (fewest := counts.min()) < folds:
        cure = f", or use --folds {fewest}" if fewest > 1 else ""
        cure += ". Copies of a graph count once, unless you give --splits" * bool(has_copies)
        raise InputError(
            f"Class {graphs.class_names[classes[counts.argmin()]]!r} has {fewest} graph(s), too "
            f"few for {folds} folds. Add to that class or remove it{cure}."
        )
    if has_copies:
        parts = _deal(units, labels, np.full(folds, 1 / folds), seed)
        return [_split(parts == fold) for fold in range(folds)]
    splitter = StratifiedKFold(folds, shuffle=True, random_state=seed)
    return [Split(*indices) for indices in splitter.split(labels, labels)]


def hold_out(graphs: GraphSet, seed: int) -> Split:
    """A stratified 80/20 split, for early stopping, with a graph's copies on one side."""
    from sklearn.model_selection import train_test_split

    labels, units = training_labels(graphs), graphs.identities
    too_few = InputError(
        f"Early stopping holds back a fifth of each class, and the {units.max() + 1} different "
        "training graphs have too few of some class. Add graphs, or train without early stopping."
    )
    if units.max() + 1 < len(graphs):
        shares = np.array([1 - VALIDATION_FRACTION, VALIDATION_FRACTION])
        split = _split(_deal(units, labels, shares, seed) == 1)
        if not split.test.size or set(labels[split.train]) != set(labels):
            raise too_few
        return split
    try:
        parts = train_test_split(
            np.arange(len(graphs)),
            test_size=VALIDATION_FRACTION,
            stratify=labels,
            random_state=seed,
        )
    except ValueError as error:
        raise too_few from error
    return Split(*map(np.sort, parts))


def crossing_copies(graphs: GraphSet, split: Split) -> int:
    """How many test graphs have an identical graph on the training side."""
    return int(np.isin(graphs.identities[split.test], graphs.identities[split.train]).sum())


def _deal(units: np.ndarray, strata: np.ndarray, shares: np.ndarray, seed: int) -> np.ndarray:
    """Each graph's part. Whole units go, one by one, where their strata are most wanted.

    scikit-learn's ``StratifiedGroupKFold`` has equal parts only, and is slow on many units.
    """
    sizes = np.bincount(units)
    members = np.split(strata[np.argsort(units, kind="stable")], np.cumsum(sizes)[:-1])
    totals = np.bincount(strata)
    wanted = np.outer(shares, totals)
    order = np.random.default_rng(seed).permutation(len(members))
    # Large units go first, while there is room to make up for them.
    large = sizes * (sizes > shares.min() * len(units) / 10)
    held, parts = np.zeros_like(wanted), np.empty(len(members), np.int64)
    for unit in order[np.argsort(-large[order], kind="stable")]:
        own = members[unit]
        fullness = (held[:, own] / wanted[:, own]).sum(axis=1)
        parts[unit] = part = np.lexsort((held.sum(axis=1) / shares, fullness))[0]
        np.add.at(held[part], own, 1)
    return parts[units]


def _split(is_test: np.ndarray) -> Split:
    return Split(np.flatnonzero(~is_test), np.flatnonzero(is_test))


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
    if isinstance(entry, Mapping):
        keys = [str(key).lower() for key in entry]
        if unknown := [key for key in keys if key not in Split._fields or keys.count(key) > 1]:
            raise InputError(
                f"{where} has an unknown or repeated key, {unknown[0]!r}. Give {_SHAPE}."
            )
    try:
        if isinstance(entry, Mapping):
            parts = dict(zip(keys, entry.values(), strict=True))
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
