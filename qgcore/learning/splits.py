"""Which graphs train and which test. Copies of a graph, and groups, stay on one side."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from qgcore.data import GraphSet, scaffolds
from qgcore.data.tables.table import Table, choose_columns, listing
from qgcore.errors import InputError, check_count, unknown_name
from qgcore.learning.metrics import METRICS
from qgcore.learning.split_files import read_parts
from qgcore.learning.tasks import Task, make_task
from qgcore.storage import PathLike

VALIDATION_FRACTION = 0.2


class Split(NamedTuple):
    """Positions of graphs. If there is a ``valid`` part, it alone decides stopping and tuning."""

    train: np.ndarray
    test: np.ndarray
    valid: np.ndarray | None = None

    def to_json(self, graphs: GraphSet | None = None) -> dict[str, list[int]]:
        """What `read_splits` takes. Given the ``graphs``, it counts the rows that they skipped."""
        rows = _row_numbers(graphs) if graphs else None
        parts = {name: part for name, part in self._asdict().items() if part is not None}
        return {
            name: (part if rows is None else rows[part]).tolist() for name, part in parts.items()
        }


def grouped(graphs: GraphSet, split: str) -> GraphSet:
    """``graphs`` in the groups of a ``split``: "random", "scaffold" or "group:COLUMN"."""
    kind, _, column = split.partition(":")
    if split == "random":
        return graphs
    if split == "scaffold":
        return replace(graphs, groups=pd.factorize(np.array(scaffolds(graphs), object))[0])
    if kind != "group":
        raise unknown_name("split", split, ["random", "scaffold", "group:COLUMN"])
    table = Table.from_frame(
        graphs.properties.loc[graphs.rows], graphs.name, lambda row: f"graph {graphs.ids[row]}"
    )
    (column,) = choose_columns([column], table.columns, graphs.name)
    return replace(graphs, groups=table.classes(column).codes)


def check_targets(graphs: GraphSet) -> None:
    """Refuse graphs from which nothing could be learned."""
    if (targets := graphs.targets) is None:
        columns = list(graphs.properties)
        cure = (
            f"Name one of {listing(columns, 40)} with --target"
            if columns
            else "Give each graph one"
        )
        raise InputError(
            f"The graphs of {graphs.name} have no labels or other target. {cure}. Node-level tasks "
            "are out of scope: for those, put the layer qgcore.QFE in a PyG network of your own."
        )
    if not (pd.DataFrame(targets).nunique() > 1).any():
        raise InputError(
            f"The training graphs of {graphs.name} are all of one {make_task(graphs).answer_noun}. "
            "Add others."
        )


def choose_folds(
    graphs: GraphSet,
    task: Task,
    *,
    folds: int | None,
    split: str | None,
    splits: PathLike | Iterable[Any] | None,
    usual: int,
    seed: int,
    together: bool,
) -> tuple[GraphSet, list[Split]]:
    """The graphs in their groups, and the folds that a user of `train` or a study asks for."""
    for name, given in ("folds", folds), ("split", split):
        if given is not None and splits is not None:
            raise InputError(f"Splits decide the folds, so give either {name} or splits, not both.")
    graphs = grouped(graphs, split or "random")
    if splits is None:
        chosen = make_folds(graphs, usual if folds is None else folds, seed, together)
    else:
        chosen = read_splits(splits, graphs)
    guesses = task.guesses(truth := task.truth(graphs))
    if np.isnan([task.score(truth[fold.test], guesses[fold.test]) for fold in chosen]).all():
        raise InputError(
            f"The test graphs of each fold all have the same target, so there is no "
            f"{METRICS[task.metric].title}. Choose other splits, or another --metric."
        )
    return graphs, chosen


def make_folds(graphs: GraphSet, folds: int, seed: int, together: bool = True) -> list[Split]:
    """Folds that share out each class evenly, and keep a graph's copies ``together``.

    For classes without copies or groups they are scikit-learn's ``StratifiedKFold``, shuffled.
    """
    from sklearn.model_selection import StratifiedKFold

    check_count("folds", folds, least=2)
    check_targets(graphs)
    copies = graphs.identities if together else np.arange(len(graphs))
    units = _units(copies, graphs.groups)
    if (labels := graphs.labels) is not None:
        classes, counts = np.unique(np.unique([labels, copies], axis=1)[0], return_counts=True)
        if (fewest := counts.min()) < folds:
            cure = f", or use --folds {fewest}" if fewest > 1 else ""
            if copies.max() + 1 < len(graphs):
                cure += ". Copies of a graph count once, unless you give --splits"
            raise InputError(
                f"Class {graphs.class_names[classes[counts.argmin()]]!r} has {fewest} graph(s), "
                f"too few for {folds} folds. Add to that class or remove it{cure}."
            )
        if units.max() + 1 == len(graphs):
            splitter = StratifiedKFold(folds, shuffle=True, random_state=seed)
            return [Split(*indices) for indices in splitter.split(labels, labels)]
    if folds <= units.max() + 1:
        parts = _deal(units, graphs.strata, np.full(folds, 1 / folds), seed)
        if len(np.unique(parts)) == folds:
            return [_split(parts == fold) for fold in range(folds)]
    raise InputError(
        f"{graphs.name} has {_count(graphs, units)}, too few for {folds} folds. Use fewer folds."
    )


def hold_out(graphs: GraphSet, seed: int, fraction: float = VALIDATION_FRACTION) -> Split:
    """One split, for early stopping or tuning, made as `make_folds` makes its own."""
    from sklearn.model_selection import train_test_split

    check_targets(graphs)
    labels, units = graphs.labels, _units(graphs.identities, graphs.groups)
    too_few = InputError(
        f"Early stopping holds back {fraction:.0%} of the training graphs, and "
        f"{_count(graphs, units)} are too few, or have too few of some class. Add graphs, or "
        "train without early stopping."
    )
    if labels is not None and units.max() + 1 == len(graphs):
        try:
            parts = train_test_split(
                np.arange(len(graphs)), test_size=fraction, stratify=labels, random_state=seed
            )
        except ValueError as error:
            raise too_few from error
        return Split(*map(np.sort, parts))
    split = _split(_deal(units, graphs.strata, np.array([1 - fraction, fraction]), seed) == 1)
    lacks_a_class = labels is not None and set(labels[split.train]) != set(labels)
    if not split.test.size or not split.train.size or lacks_a_class:
        raise too_few
    return split


def crossing_copies(graphs: GraphSet, split: Split) -> int:
    """How many test graphs have an identical graph among those that train or validate."""
    seen = split.train if split.valid is None else np.concatenate([split.train, split.valid])
    return int(np.isin(graphs.identities[split.test], graphs.identities[seen]).sum())


def _units(copies: np.ndarray, groups: np.ndarray | None) -> np.ndarray:
    """Number what must not be parted. A graph with a copy in another group joins the two."""
    if groups is None:
        return copies
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    size = len(copies) + groups.max() + 1
    links = coo_array((np.ones(len(copies)), (copies, len(copies) + groups)), (size, size))
    return pd.factorize(connected_components(links, directed=False)[1][copies])[0]


def _count(graphs: GraphSet, units: np.ndarray) -> str:
    things = "graphs" if graphs.groups is None else "groups or scaffolds"
    return f"{units.max() + 1} different {things}"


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
        fullness = ((held[:, own] + len(own) / 2) / wanted[:, own]).sum(axis=1)
        parts[unit] = part = np.lexsort((held.sum(axis=1) / shares, fullness))[0]
        np.add.at(held[part], own, 1)
    return parts[units]


def _split(is_test: np.ndarray) -> Split:
    return Split(np.flatnonzero(~is_test), np.flatnonzero(is_test))


def read_splits(source: PathLike | Iterable[Any], graphs: GraphSet | int) -> list[Split]:
    """Checked splits from a JSON file, an OGB split folder, mappings or pairs of index lists.

    Indices count the rows of the source of ``graphs``, those that were skipped included, and come
    back as positions in ``graphs``. A number stands for that many graphs, with none skipped.
    """
    if isinstance(graphs, GraphSet):
        positions = np.full(len(graphs) + len(graphs.skipped), -1)
        positions[_row_numbers(graphs)] = np.arange(len(graphs))
    else:
        positions = np.arange(graphs)
    return [Split(**parts) for parts in read_parts(source, positions)]


def _row_numbers(graphs: GraphSet) -> np.ndarray:
    """A subset is counted from 0 again."""
    return graphs.rows if graphs.skipped else np.arange(len(graphs))
