"""Columns that would hand a model its answer: the target again, row numbers and ids.

Files are often sorted by class, so a number that only counts rows predicts it. Each test asks for
evidence in the values, because a name alone says little: a refractive index is a measurement.
"""

import re

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from qgcore.data.encoding import Column
from qgcore.data.tables.table import name_key

CLASS_NAMES = ("graph_label", "class", "label", "target")
FEWEST_ROWS = 20
"""Fewer values may count upwards, or never repeat, by chance."""
FEWEST_GRAPHS = 6
"""Fewer graphs may agree with their classes by chance."""

_HEAD = 200  # rows, among which most honest columns already show what they are
_WORDS = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_ID_WORDS = {"id", "uid", "uuid", "identifier"}
_COUNTER_WORDS = {"index", "idx", "serial", "unnamed", "rowid", "rownum"}


def find_leaks(
    columns: list[Column], graph_of_node: NDArray, targets: dict[str, NDArray]
) -> dict[int, str]:
    """Why some ``columns`` must not be features, by position. ``targets`` has a row a graph."""
    first = np.unique(graph_of_node, return_index=True)[1]
    leader = first[graph_of_node]
    leaks = {}
    for position, column in enumerate(columns):
        values = column.comparable()
        reason = None
        if (values[:_HEAD] == values[leader[:_HEAD]]).all() and (values == values[leader]).all():
            reason = _repeats_a_target(column, values[first], targets)
            reason = reason or _names_graphs(column, values[first], np.bincount(graph_of_node))
        elif len(first) > 1:
            reason = _names_nodes(column, values, graph_of_node)
        if reason:
            leaks[position] = reason
    return leaks


def _repeats_a_target(column: Column, values: NDArray, targets: dict[str, NDArray]) -> str | None:
    """``values`` has one entry for each graph, and so has each target."""
    key = name_key(column.name)
    # TU files only number their columns, and NetworkX graphs often give node types as "label".
    is_telling = not key.isdigit() and (key != "label" or column.is_text())
    for name, target in targets.items():
        known = ~np.isnan(target)
        is_named = is_telling and key in map(name_key, (name, *CLASS_NAMES))
        pairs, counts = np.unique([values[known], target[known]], axis=1, return_counts=True)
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
    if _last_word(column) in _ID_WORDS:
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
    is_named = _last_word(column) in _ID_WORDS or _is_counter(column)
    if not _is_whole(values[:_HEAD]) or not (is_named or pd.Index(values[:_HEAD]).is_unique):
        return None
    if not _is_whole(values):
        return None
    if pd.Index(values).is_unique:
        is_many = len(values) > FEWEST_ROWS
        if (is_named or is_many) and not column.is_text() and (_is_run(values) or _rises(values)):
            return "row numbers"
        if _last_word(column) in _ID_WORDS or (is_many and column.is_text()):
            return "ids"
    if not is_named:
        return None
    # Numbers that start again in each graph. An element_id repeats inside a graph, and stays.
    spans = pd.Series(values).groupby(graph_of_node).agg(["min", "max", "nunique", "size"])
    counts = (spans["nunique"] == spans["size"]) & (spans["max"] - spans["min"] < spans["size"])
    return "ids" if counts.all() else None


def _last_word(column: Column) -> str:
    return "".join(_WORDS.findall(column.name)[-1:]).lower()


def _is_counter(column: Column) -> bool:
    return _last_word(column) in _COUNTER_WORDS or column.name == "level_0"


def _is_whole(values: NDArray) -> bool:
    return bool((values == np.floor(values)).all())


def _is_run(distinct: NDArray) -> bool:
    """Whether whole numbers fill their range, in any order."""
    return bool(np.ptp(distinct) == len(distinct) - 1)


def _rises(values: NDArray) -> bool:
    """As row numbers do after some rows were removed."""
    return bool((np.diff(values) > 0).all())
