"""The TU format: one text file for each of edges, graph membership, labels and attributes."""

import warnings
from collections.abc import Mapping

import numpy as np
import pandas as pd

from qgcore.data.encoding import Column
from qgcore.data.files import File
from qgcore.data.raw import RawGraphs, ReadOptions, check_size
from qgcore.data.sources.joining import check_rows, read_numbers
from qgcore.data.tables.table import Table
from qgcore.errors import InputError
from qgcore.summaries import counted


def read_tu(files: Mapping[str, File], name: str, options: ReadOptions) -> RawGraphs:
    """Read the data set ``name`` from ``files``, keyed by role: "a", "node_labels" and so on."""
    for part in ("graph_indicator", "A"):
        if part.lower() not in files:
            raise InputError(f"{name}_{part}.txt is missing. Put it beside the set's other files.")
    indicator = read_numbers(files["graph_indicator"], 1)
    if not len(indicator):
        raise InputError(f"{indicator.name} is empty. It needs one graph number for each node.")
    check_size(name, len(indicator))
    numbers, graph_of_node = np.unique(indicator.integers("1"), return_inverse=True)
    listed = read_numbers(files["a"], 2)

    def columns(kind: str, counter: Table) -> list[Column]:
        found = []
        for part, categorical in [("attributes", False), ("labels", True)]:
            if file := files.get(f"{kind}_{part}"):
                table = read_numbers(file)
                if kind == "node" or options.uses("edges"):
                    check_rows(table, len(counter), f"{kind}s", counter)
                found += [Column(table, column, categorical) for column in table.columns]
        return found

    # Classes are in one file and regression targets in another, and a set may have both.
    about = {
        title: read_numbers(files[part])
        for title, part in [("class", "graph_labels"), ("attribute", "graph_attributes")]
        if part in files
    }
    properties = _properties(about, numbers, indicator, name)
    classes = [column for column in properties.columns if column.startswith("class")]
    measured = [column for column in properties.columns if column not in classes]
    spare = max(map(len, about.values()), default=0) - len(numbers)
    return RawGraphs(
        name,
        list(map(str, numbers.tolist())),
        graph_of_node,
        _edges(listed, graph_of_node, numbers),
        columns("node", indicator),
        properties,
        (measured or classes) if options.task == "regression" else (classes or measured),
        edge_columns=columns("edge", listed),
        unused=[f"the targets of {counted(spare, 'graph')} with no nodes"] * (spare > 0),
    )


def _properties(about: dict[str, Table], numbers: np.ndarray, indicator: Table, name: str) -> Table:
    columns, locate = {}, None
    for title, table in about.items():
        # Line i describes graph i, even where the indicator skips a graph that has no nodes.
        if numbers[0] > 0 and len(table) == numbers[-1]:
            table = table.part(table.columns, numbers - 1)
        check_rows(table, len(numbers), "graphs", indicator)
        for column in table.columns:
            key = title if table.columns == ["1"] and title == "class" else f"{title}_{column}"
            cells = table.as_written(column) if title == "class" else table.cells[column]
            columns[key] = cells.to_numpy()
        locate = locate or table.locate
    source = " or ".join(table.name for table in about.values()) or name
    return Table.from_frame(pd.DataFrame(columns, range(len(numbers))), source, locate)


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
