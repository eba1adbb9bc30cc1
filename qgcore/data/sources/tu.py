"""The TU format: one text file for each of edges, graph membership, labels and attributes."""

import warnings
from collections.abc import Mapping
from pathlib import Path
from zipfile import Path as ZipPath

import numpy as np
import pandas as pd

from qgcore.data.assembly import RawGraphs, check_size
from qgcore.data.encoding import Column
from qgcore.data.tables.reading import read_table
from qgcore.data.tables.table import Table
from qgcore.errors import InputError
from qgcore.summaries import counted


def read_tu(files: Mapping[str, Path | ZipPath], name: str) -> RawGraphs:
    """Read the data set ``name`` from ``files``, keyed by role: "a", "node_labels" and so on."""

    def optional(part: str, width: int | None = None) -> Table | None:
        file = files.get(part.lower())
        return None if file is None else _read_part(file, width)

    def required(part: str, width: int) -> Table:
        if (table := optional(part, width)) is None:
            folder = next(iter(files.values())).parent
            raise InputError(f"{name}_{part}.txt is missing from {folder}. Put it there.")
        return table

    indicator = required("graph_indicator", 1)
    if not len(indicator):
        raise InputError(f"{indicator.name} is empty. It needs one graph number for each node.")
    check_size(name, len(indicator))
    numbers, graph_of_node = np.unique(indicator.integers("1"), return_inverse=True)

    columns = []
    for part, categorical in [("node_attributes", False), ("node_labels", True)]:
        if (table := optional(part)) is not None:
            _check_length(table, len(indicator), "nodes", indicator)
            columns += [Column(table, column, categorical) for column in table.columns]

    properties, unused = Table.from_frame(pd.DataFrame(index=numbers), name), []
    if (labels := optional("graph_labels", 1)) is not None:
        properties = _graph_rows(labels, numbers, indicator)
        if spare := len(labels) - len(numbers):
            unused.append(f"the labels of {counted(spare, 'graph')} with no nodes")
    edges = _edges(required("A", 2), graph_of_node, numbers)
    ids = list(map(str, numbers.tolist()))
    return RawGraphs(
        name, ids, graph_of_node, edges, columns, properties, properties.columns, unused=unused
    )


def _graph_rows(table: Table, numbers: np.ndarray, indicator: Table) -> Table:
    """Line i describes graph i, even where the indicator skips a graph that has no nodes."""
    if numbers[0] > 0 and len(table) == numbers[-1]:
        return table.part(table.columns, numbers - 1)
    _check_length(table, len(numbers), "graphs", indicator)
    return table


def _read_part(file: Path | ZipPath, width: int | None) -> Table:
    table = read_table(file, header=False)
    if width and len(table) and len(table.columns) != width:
        raise table.error(
            0, f"there are {len(table.columns)} values, where each line needs {width}. Correct it."
        )
    return table


def _edges(table: Table, graph_of_node: np.ndarray, numbers: np.ndarray) -> np.ndarray:
    if not len(table):
        warnings.warn(f"{table.name} is empty, so no graph has an edge.", stacklevel=2)
        return np.empty((2, 0), np.int64)
    ends = np.stack([table.integers(end) for end in table.columns]) - 1
    for end, nodes in zip(table.columns, ends, strict=True):
        table.check(
            end,
            (nodes >= 0) & (nodes < len(graph_of_node)),
            f"is not a node: the graph indicator file lists nodes 1 to {len(graph_of_node):,}. "
            "Check that both files are whole, and count nodes from 1.",
        )
    graphs = graph_of_node[ends]
    if (crossing := graphs[0] != graphs[1]).any():
        row = int(crossing.argmax())
        first, second = numbers[graphs[:, row]]
        raise table.error(
            row,
            f"the edge {ends[0, row] + 1}, {ends[1, row] + 1} joins graph {first} to graph "
            f"{second}. Correct it, or the graph indicator file.",
        )
    return ends


def _check_length(table: Table, expected: int, things: str, indicator: Table) -> None:
    if len(table) != expected:
        raise InputError(
            f"{table.name} has {len(table):,} rows, but {Path(indicator.name).name} has "
            f"{expected:,} {things}. Check that both files are whole, with one row for each."
        )
