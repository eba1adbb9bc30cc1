"""Labels that the caller gives beside the graphs."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import pandas as pd

from qgcore.data.raw import RawGraphs
from qgcore.data.sources.graph_tables import GRAPH
from qgcore.data.sources.joining import label_frame
from qgcore.data.tables.table import Table, listing
from qgcore.errors import InputError
from qgcore.summaries import counted


def relabelled(raw: RawGraphs, labels: Any, with_skipped: bool = True) -> RawGraphs:
    """``raw`` with other targets, for its graphs or also ``with_skipped`` rows among them."""
    ids, rows = list(raw.ids), None
    if with_skipped and raw.skipped:
        rows = raw.rows
        for row in raw.skipped:
            ids.insert(row.position, row.id)
    table, spare = _matched(labels, ids)
    return replace(
        raw,
        labels=table.part(table.columns, rows),
        targets=None if isinstance(labels, pd.DataFrame) else table.columns,
        unused=[*raw.unused, *[f"{counted(spare, 'label')} for other graphs"] * (spare > 0)],
    )


def aligned(labels: pd.Series, index: pd.Index) -> Any:
    """Labels that share the ``index`` of a table of molecules, as a list in its order."""
    if labels.index.equals(index):
        return labels.tolist()
    is_shared = labels.index.is_unique and index.isin(labels.index).all()
    return labels.loc[index].tolist() if is_shared else labels


def _matched(labels: Any, ids: Sequence[str]) -> tuple[Table, int]:
    """The labels in the order of ``ids``, and how many more there are for other graphs."""
    if isinstance(labels, pd.DataFrame):
        key = Table.from_frame(labels, "the labels").find(*GRAPH, "id")
        frame = labels.set_index(key) if key else labels
    elif isinstance(labels, Mapping | pd.Series):
        keys = (
            labels.index if isinstance(labels, pd.Series) else pd.Index(list(labels), dtype=object)
        )
        frame = label_frame((label for _, label in labels.items()), "the labels").set_axis(keys)
    elif isinstance(labels, str | set | frozenset) or not isinstance(labels, Iterable):
        raise InputError(
            f"The labels are a {type(labels).__name__}. Give a list in the graphs' order, or a "
            "mapping from each graph's id."
        )
    else:
        return _in_order(label_frame(labels, "the labels"), ids), 0

    table = Table.from_frame(pd.DataFrame({"id": frame.index.to_flat_index()}), "the labels")
    codes, names = table.coded("id")
    # pandas numbers the rows of everything, and those numbers need not be ids.
    is_unkeyed = frame.index.name is None and frame.index.equals(pd.RangeIndex(len(frame)))
    if is_unkeyed and not isinstance(labels, Mapping) and set(names) != set(ids):
        return _in_order(frame, ids), 0
    table.check("id", ~pd.Index(codes).duplicated(), "is listed twice. Keep one label.")
    rows = pd.Index(names).get_indexer(pd.Index(ids))
    if (rows < 0).any():
        raise InputError(
            f"There is no label for graph {ids[int(rows.argmin())]!r}: the labels are for "
            f"{listing(names, 3)}. Key them by the graphs' ids, or give a list in their order."
        )
    return _in_order(frame.iloc[rows], ids), len(frame) - len(set(ids))


def _in_order(frame: pd.DataFrame, ids: Sequence[str]) -> Table:
    if len(frame) != len(ids):
        raise InputError(
            f"There are {len(frame):,} labels for {len(ids):,} graphs. Give one for each."
        )
    return Table.from_frame(frame, "the labels", lambda row: f"graph {ids[row]}")
