"""Columns that would hand a model its answer: the target again, row numbers and ids.

Files are often sorted by class, so a number that only counts rows predicts it. Each test asks for
evidence in the values, because a name alone says little: a refractive index is a measurement.
"""

import re

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from qgcore.data.encoding import Column
from qgcore.data.tables.table import Table, name_key

CLASS_NAMES = ("graph_label", "class", "label", "target")
FEWEST_ROWS = 20
"""Fewer values may count upwards, or never repeat, by chance."""
FEWEST_GRAPHS = 6
"""Fewer graphs may agree with their classes by chance."""

_HEAD = 200  # rows, among which most honest columns already show what they are
_WORDS = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_ID_WORDS = {"id", "uid", "uuid", "identifier"}
_COUNTER_WORDS = {"index", "idx", "serial", "unnamed", "row", "rowid", "num", "number", "no"}


def find_leaks(
    columns: list[Column], graph_of_node: NDArray, targets: dict[str, NDArray]
) -> dict[int, str]:
    """Why some ``columns`` must not be features, by position. ``targets`` has a row a graph."""
    if not len(graph_of_node) or all(column.is_vouched for column in columns):
        return {}
    # For columns of edges, some graphs may have no rows.
    graphs, first, owner, sizes = np.unique(graph_of_node, True, True, True)
    targets, leader = {name: target[graphs] for name, target in targets.items()}, first[owner]
    leaks = {}
    for position, column in enumerate(columns):
        if column.is_vouched:
            continue
        values, reason = column.comparable(), None
        if _follows(values, leader):
            reason = _repeats_a_target(column, values[first], targets)
            reason = reason or _names_graphs(column, values[first], sizes)
        elif len(first) > 1:
            reason = _names_nodes(column, values, graph_of_node)
        if reason:
            leaks[position] = reason
    return leaks


def per_graph(column: Column, graph_of_node: NDArray) -> Table | None:
    """A node column with one row for each graph, or None if it differs within some graph."""
    if column.is_vouched:
        return None
    values = column.comparable()
    _, first, owner = np.unique(graph_of_node[:_HEAD], True, True)
    if not _follows(values[:_HEAD], first[owner]):
        return None
    first = np.unique(graph_of_node, return_index=True)[1]
    return (
        column.table.part([column.name], first) if _follows(values, first[graph_of_node]) else None
    )


def is_id_name(name: str) -> bool:
    """Whether a name ends in a word for an id: ``mol_id`` and ``ChEMBLID`` do, and ``acid`` not."""
    return _last_word(name) in _ID_WORDS or name_key(name).endswith("chemblid")


def _follows(values: NDArray, leader: NDArray) -> bool:
    """Whether each row has the value of its graph's first."""
    parts = slice(_HEAD), slice(None)
    return all(np.array_equal(values[part], values[leader[part]], equal_nan=True) for part in parts)


def _repeats_a_target(column: Column, values: NDArray, targets: dict[str, NDArray]) -> str | None:
    """``values`` has one entry for each graph, and so has each target."""
    key = name_key(column.name)
    # TU files only number their columns, and NetworkX graphs often give node types as "label".
    is_telling = not key.isdigit() and (key != "label" or column.is_text())
    for name, target in targets.items():
        known = ~np.isnan(target) & ~np.isnan(values)
        is_named = is_telling and key in map(name_key, (name, *CLASS_NAMES))
        kinds = [len(np.unique(each[known][:_HEAD])) for each in (values, target)]
        if 2 < kinds[0] != kinds[1] and not column.is_categorical():
            continue
        # As complex numbers, pairs sort many times faster than as rows.
        distinct, counts = np.unique(values[known] + 1j * target[known], return_counts=True)
        pairs = distinct.real, distinct.imag
        n_values, n_targets = (len(np.unique(row)) for row in pairs)
        gives_target = n_values == len(counts)
        if is_named and gives_target and n_values == n_targets > 1:
            return "it repeats the target"
        if known.sum() < FEWEST_GRAPHS or min(n_values, n_targets) < 2:
            continue
        steps = np.diff(pairs[1])
        is_rescaled = n_values > 2 and ((steps > 0).all() or (steps < 0).all())
        is_recoded = n_values == n_targets and counts.mean() >= 2 and np.median(counts) >= 2
        is_subclass = counts.mean() >= FEWEST_ROWS and column.is_categorical()
        # One column of a one-hot class: a value that all of a class has, and nobody else.
        is_flag = n_values == 2 and len(counts) == n_targets <= known.sum() / 2
        is_flag = is_flag and any(
            (own := counts[pairs[0] == value]).size == 1 and own[0] > 1 for value in pairs[0]
        )
        if is_flag or (gives_target and (is_rescaled or is_recoded or is_subclass)):
            return "it repeats the target"
    return None


def _names_graphs(column: Column, values: NDArray, sizes: NDArray) -> str | None:
    if len(values) < 2 or not _is_whole(values):
        return None
    if is_id_name(column.name):
        return "ids"
    if not pd.Index(values).is_unique:
        return None
    if _is_counter(column) and (column.is_text() or _is_run(values) or _rises(values)):
        return "ids"
    if len(values) <= FEWEST_ROWS:
        return None
    if column.is_text():
        return "ids"
    return "row numbers" if _is_run(values) and np.ptp(values - sizes) else None


def _names_nodes(column: Column, values: NDArray, graph_of_node: NDArray) -> str | None:
    is_named = is_id_name(column.name) or _is_counter(column)
    if not _is_whole(values[:_HEAD]) or not (is_named or pd.Index(values[:_HEAD]).is_unique):
        return None
    if not _is_whole(values):
        return None
    if pd.Index(values).is_unique:
        is_many = len(values) > FEWEST_ROWS
        if (is_named or is_many) and not column.is_text() and (_is_run(values) or _rises(values)):
            return "row numbers"
        if is_id_name(column.name) or (is_many and column.is_text()):
            return "ids"
    if not is_named:
        return None
    # Numbers that start again in each graph. An element_id repeats inside a graph, and stays.
    spans = pd.Series(values).groupby(graph_of_node).agg(["min", "max", "nunique", "size"])
    counts = (spans["nunique"] == spans["size"]) & (spans["max"] - spans["min"] < spans["size"])
    return "ids" if counts.all() else None


def _last_word(name: str) -> str:
    return "".join(_WORDS.findall(name)[-1:]).lower()


def _is_counter(column: Column) -> bool:
    return _last_word(column.name) in _COUNTER_WORDS or column.name == "level_0"


def _is_whole(values: NDArray) -> bool:
    return bool((values == np.floor(values)).all())


def _is_run(distinct: NDArray) -> bool:
    """Whether whole numbers fill their range, in any order."""
    return bool(np.ptp(distinct) == len(distinct) - 1)


def _rises(values: NDArray) -> bool:
    """As row numbers do after some rows were removed."""
    return bool((np.diff(values) > 0).all())
