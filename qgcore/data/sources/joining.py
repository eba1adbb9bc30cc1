"""What sources share as they make one set of graphs from many objects or files."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from qgcore.data.files import File
from qgcore.data.raw import check_size
from qgcore.data.tables.reading import read_table
from qgcore.data.tables.table import Table
from qgcore.errors import InputError


def concatenate(name: str, sizes: list[int], edge_lists: list[NDArray]) -> tuple[NDArray, NDArray]:
    """Each node's graph, and all edges with their ends numbered across the graphs."""
    counts = [edges.shape[1] for edges in edge_lists]
    check_size(name, sum(sizes), sum(counts))
    shift = np.repeat(np.cumsum(sizes) - sizes, counts)
    return np.repeat(np.arange(len(sizes)), sizes), np.concatenate(edge_lists, axis=1) + shift


def locator(
    graph_of_node: NDArray, key: Callable[[int, int], object], kind: str = "node"
) -> Callable[[int], str]:
    """Words a row's place as its graph, and the ``key`` of its node or edge there."""

    def locate(row: int) -> str:
        graph = int(graph_of_node[row])
        return f"graph {graph}, {kind} {key(graph, row - int(graph_of_node.searchsorted(graph)))!r}"

    return locate


def graph_table(frame: pd.DataFrame, name: str) -> Table:
    """A table with a row for each graph."""
    return Table.from_frame(frame, name, lambda row: f"graph {row}")


def with_named_index(frame: pd.DataFrame) -> pd.DataFrame:
    """An index with a name is a column like any other."""
    is_column = any(frame.index.names) and not set(frame.index.names) <= set(frame.columns)
    return frame.reset_index() if is_column else frame


def label_frame(labels: Iterable[Any], name: str) -> pd.DataFrame:
    """A row for each graph, from numbers, text or arrays. It has no column if all are None."""
    rows = [
        np.ravel(label.tolist() if hasattr(label, "tolist") else label).tolist()
        if hasattr(label, "shape") or isinstance(label, list | tuple)
        else [label]
        for label in labels
    ]
    for graph, row in enumerate(rows):
        if len(row) != len(rows[0]):
            raise InputError(
                f"Graph {graph} of {name} has {len(row)} labels, and graph 0 has {len(rows[0])}. "
                "Give each graph the same number."
            )
    frame = pd.DataFrame(rows, dtype=object)
    if all(row == [None] for row in rows):
        return frame.iloc[:, :0]
    return frame.set_axis(["label"], axis=1) if frame.shape[1] == 1 else frame.add_prefix("label_")


def read_numbers(file: File, width: int | None = None) -> Table:
    """A table without a header, of which each line has ``width`` values."""
    table = read_table(file, header=False)
    if width and len(table) and len(table.columns) != width:
        raise table.error(
            0, f"there are {len(table.columns)} values, where each line needs {width}. Correct it."
        )
    return table


def check_rows(table: Table, expected: int, things: str, counter: Table) -> None:
    """Refuse a table that lacks a row for each of the ``things`` that ``counter`` gives."""
    if len(table) != expected:
        raise InputError(
            f"{table.name} has {len(table):,} rows, but {Path(counter.name).name} has "
            f"{expected:,} {things}. Check that both files are whole, with one row for each."
        )
