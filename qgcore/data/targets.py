"""What is to be predicted of each graph: which columns, and for which task."""

from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from qgcore.data.encoding import Column
from qgcore.data.leaks import CLASS_NAMES, find_leaks, is_id_name, per_graph
from qgcore.data.raw import RawGraphs, ReadOptions, mention, node_level_error
from qgcore.data.tables.table import Table, choose_columns, is_note, listing, name_key
from qgcore.data.tasks import discrete, holds_measurements, is_filled
from qgcore.errors import InputError

MAX_TARGETS = 1_000


@dataclass(frozen=True)
class Targets:
    """Classes as ``labels`` (-1 in a gap), or anything else as ``values`` (NaN in a gap)."""

    task: str | None = None
    names: tuple[str, ...] = ()
    labels: NDArray[np.int64] | None = None
    class_names: tuple[str, ...] = ()
    values: NDArray[np.float64] | None = None
    locate: Callable[[int], str] = str
    columns: Collection[str] = ()
    """The properties that were read."""
    sources: Collection[tuple[int, str]] = ()
    """The table, by identity, and the name of each column that was read."""
    unused: list[str] = field(default_factory=list)

    @property
    def matrix(self) -> NDArray[np.float64]:
        if self.labels is not None:
            return np.where(self.labels < 0, np.nan, self.labels)[:, None]
        return np.empty((0, 0)) if self.values is None else self.values

    def by_name(self) -> dict[str, NDArray]:
        return dict(zip(self.names, self.matrix.T, strict=True))


def read_targets(raw: RawGraphs, options: ReadOptions) -> Targets:
    """For a trained model, targets may be missing: they only serve to score it."""
    table = raw.properties if raw.labels is None else raw.labels
    trained, task = options.encoding, options.task
    keeps_task = raw.labels is None and not (trained or task or options.target)
    if trained is None:
        columns = _columns_to_train_on(raw, table, options)
        task = raw.task if keeps_task else task
    else:
        columns = _columns_to_score(raw, table, options.target or trained.get("targets"))
        task = task or trained.get("task", "classification")
    if len(columns) > MAX_TARGETS:
        raise InputError(f"There are {len(columns):,} targets, over the limit of {MAX_TARGETS:,}.")
    parts = [(_on_graphs(raw, table, column), column.name) for column in columns]
    filled = [is_filled(*part) for part in parts]
    used = [column.name for column in columns if column.table is table]
    found = Targets(
        columns=used if raw.labels is None else (),
        sources={(id(column.table), column.name) for column in columns},
        unused=mention("label column", [n for n in table.columns if raw.labels and n not in used]),
    )
    if not any(mask.any() for mask in filled):
        if options.target and trained is None:
            raise InputError(f"The target of {raw.name} is empty in every row. Fill it in.")
        return found

    found = replace(found, names=tuple(name for _, name in parts), locate=parts[0][0].locate)
    if len(parts) > 1 or task == "multilabel":
        return _several(found, parts, filled, task)
    (table, name), (mask,) = parts[0], filled
    # Tables of molecules are often sparse. Elsewhere a lone gap is a slip, which is refused.
    has_gaps = raw.smiles is not None or trained is not None
    known = table.part([name], np.flatnonzero(mask)) if has_gaps else table
    if task == "regression" or (task is None and holds_measurements(known, name)):
        return replace(found, task="regression", values=_numbers([(known, name)], [mask]))
    if trained is not None and not mask.all():
        return replace(found, names=(), unused=[f"column {name!r} (some graphs have no class)"])
    if keeps_task and raw.class_names:
        class_names = list(raw.class_names)
        codes = pd.Index(class_names).get_indexer(pd.Index(known.cells[name]))
    else:
        codes, class_names = known.classes(name).sorted() if trained else discrete(known, name)
    if task == "binary" and len(class_names) > 2 and trained is None:
        raise InputError(
            f"A binary task has two classes, but column {name!r} of {table.name} has "
            f"{listing(class_names)}. Merge some, or give --task multiclass."
        )
    labels = np.full(len(mask), -1)
    labels[mask] = codes
    task = "binary" if len(class_names) <= 2 else "multiclass"
    return replace(found, task=task, labels=labels, class_names=tuple(class_names))


def _several(
    found: Targets, parts: list[tuple[Table, str]], filled: list[NDArray], task: str | None
) -> Targets:
    if task in ("binary", "multiclass") and len(parts) > 1:
        task = "multilabel"
    known = [
        (t.part([n], np.flatnonzero(mask)), n) for (t, n), mask in zip(parts, filled, strict=True)
    ]
    for table, name in known:
        if table.holds_words(name):
            problem = "is text, and several targets must be numbers, or 0 and 1. Recode it."
            table.check(name, np.zeros(len(table), bool), problem)
    values = _numbers(known, filled)
    seen = set(np.unique(values[~np.isnan(values)]))
    if task == "regression" or (task is None and not (seen <= {0, 1} or seen == {-1, 1})):
        return replace(found, task="regression", values=values)
    if seen <= {-1, 1}:
        return replace(found, task="multilabel", values=values.clip(0))
    for table, name in known:
        is_flag = np.isin(table.numbers(name), (0, 1))
        table.check(name, is_flag, "is neither 0 nor 1, as each of several classes must be.")
    return replace(found, task="multilabel", values=values)


def _numbers(known: list[tuple[Table, str]], filled: list[NDArray]) -> NDArray[np.float64]:
    values = np.full((len(filled[0]), len(filled)), np.nan)
    for column, (table, name), mask in zip(values.T, known, filled, strict=True):
        column[mask] = numbers = table.numbers(name)
        table.check(name, np.abs(numbers) <= np.finfo(np.float32).max, "is too large. Rescale it.")
    return values


def _columns_to_train_on(raw: RawGraphs, table: Table, options: ReadOptions) -> list[Column]:
    if options.target == "all" and not table.find("all"):
        names = [name for name in _candidates(raw, table) if not table.holds_words(name)]
        if not names:
            raise InputError(
                f"{raw.name} has no column of numbers to predict. Its columns are "
                f"{listing(table.columns, 40)}."
            )
    elif options.target is not None:
        columns = _nameable(raw, table)
        return [columns[name] for name in choose_columns(options.target, list(columns), table.name)]
    elif raw.targets is not None:
        names = list(raw.targets)
    elif named := table.find(*CLASS_NAMES, "y"):
        names = [named]
    elif len(names := _candidates(raw, table)) > 1:
        raise InputError(
            f"Any of {listing(names, 40)} in {table.name} could be the target. Name one or more "
            "with --target (target=), or give --target all for every column of numbers."
        )
    return [Column(table, name) for name in names]


def _columns_to_score(
    raw: RawGraphs, table: Table, wanted: str | Collection[str] | None
) -> list[Column]:
    columns = _nameable(raw, table)
    with suppress(InputError):
        names = choose_columns(wanted or (), list(columns), raw.name)
        if names and all(
            name in table.columns or _on_graphs(raw, table, columns[name]) for name in names
        ):
            return [columns[name] for name in names]
    count = 1 if isinstance(wanted, str) or not wanted else len(wanted)
    if raw.targets is not None:
        names = list(raw.targets)
    elif named := table.find(*CLASS_NAMES, "y"):
        names = [named]
    else:  # The one other column of a table of molecules may be anything.
        names = _candidates(raw, table) if raw.smiles is None else []
    return [Column(table, name) for name in names] if len(names) == count else []


def _nameable(raw: RawGraphs, table: Table) -> dict[str, Column]:
    """The graphs' columns, and those of the nodes, which may repeat a graph's target."""
    columns = {name: Column(table, name) for name in table.columns}
    taken = set(map(name_key, columns))
    on_nodes = [column for column in raw.columns if raw.named and not column.is_vouched]
    return columns | {each.name: each for each in on_nodes if name_key(each.name) not in taken}


def _on_graphs(raw: RawGraphs, table: Table, column: Column) -> Table:
    if column.table is table:
        return table
    if (lifted := per_graph(column, raw.graph_of_node)) is None:
        raise node_level_error(f"Column {column.name!r} of {raw.name} differs within a graph")
    return lifted


def _candidates(raw: RawGraphs, table: Table) -> list[str]:
    """The columns that are not remarks, ids, row numbers or chosen as features."""
    features = [column.name for column in raw.columns if column.table is table]
    names = [name for name in table.columns if not is_note(name) and name not in features]
    if len(names) == 1 and raw.smiles is None:
        return names
    names = [name for name in names if not is_id_name(name) and "smiles" not in name.lower()]
    ids = find_leaks([Column(table, name) for name in names], np.arange(len(table)), {})
    return [name for position, name in enumerate(names) if position not in ids]
