"""The raw folder of an Open Graph Benchmark set: tables without headers, all graphs end to end."""

import csv
from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from qgcore.data.encoding import Column
from qgcore.data.files import File, read_text
from qgcore.data.graphs import Encoding
from qgcore.data.raw import RawGraphs, check_size, node_level_error
from qgcore.data.sources.joining import check_rows, read_numbers
from qgcore.data.tables.reading import MAX_BYTES, parse_table
from qgcore.data.tables.table import Table
from qgcore.errors import InputError


def read_ogb(files: Mapping[str, File], name: str, trained: Encoding | None) -> RawGraphs:
    """Read ``files``, keyed by their names without the ending: "edge", "node-feat" and so on."""
    if "node-label" in files and "graph-label" not in files:
        raise node_level_error(f"{name} has a label for each node")
    if missing := sorted({"edge", "num-node-list", "num-edge-list"} - files.keys()):
        raise InputError(f"{missing[0]}.csv.gz is missing from {name}. Put it in the raw folder.")
    node_counts, edge_counts = (read_numbers(files[f"num-{of}-list"], 1) for of in ("node", "edge"))
    if not len(node_counts):
        raise InputError(f"{node_counts.name} is empty. It needs the size of each graph.")
    check_rows(edge_counts, len(node_counts), "graphs", node_counts)
    sizes, counts = node_counts.integers("1", least=1), edge_counts.integers("1")
    check_size(name, sum(sizes.tolist()), sum(counts.tolist()))

    listed = read_numbers(files["edge"], 2)
    check_rows(listed, counts.sum(), "edges", edge_counts)
    edges = np.repeat([np.cumsum(sizes) - sizes] * 2, counts, axis=1)
    for ends, column in zip(edges, listed.columns, strict=False):
        nodes = listed.integers(column)
        is_inside = nodes < np.repeat(sizes, counts)
        listed.check(column, is_inside, "is not a node of its graph. Count each graph's from 0.")
        ends += nodes

    properties = Table.from_frame(pd.DataFrame(index=range(len(sizes))), name)
    if "graph-label" in files:
        properties = _labels(files["graph-label"], len(sizes))
        check_rows(properties, len(sizes), "graphs", node_counts)
    return RawGraphs(
        name,
        list(map(str, range(len(sizes)))),
        np.repeat(np.arange(len(sizes)), sizes),
        edges,
        _features(files.get("node-feat"), sizes.sum(), "nodes", node_counts, trained),
        properties,
        properties.columns,
        edge_columns=_features(
            files.get("edge-feat"),
            counts.sum(),
            "edges",
            edge_counts,
            trained and trained.get("edges"),
        ),
    )


def _features(
    file: File | None, n_rows: int, things: str, counts: Table, trained: Encoding | None
) -> list[Column]:
    """OGB's whole numbers are codes, such as an atom's element, which its models embed."""
    if file is None:
        return []
    table = read_numbers(file)
    check_rows(table, n_rows, things, counts)
    are_whole = not any((table.numbers(name) % 1).any() for name in table.columns)
    # A few new graphs may happen to have whole measurements.
    are_codes = are_whole and (trained is None or bool(trained["categories"]))
    return [Column(table, name, are_codes) for name in table.columns]


def _labels(file: File, n_graphs: int) -> Table:
    """A row may be all gaps, so each is numbered to save it from being dropped as empty."""
    text = read_text(file, MAX_BYTES)
    separator = next((mark for mark in "\t;" if mark in text), ",")
    lines = dict(enumerate(text.removesuffix("\n").split("\n"), start=1))
    filled = {n: line.rstrip(f" {separator}") for n, line in lines.items()}
    filled = {n: line for n, line in filled.items() if line}
    # Empty lines are graphs without targets only where the graphs need them.
    numbers = filled if len(filled) == n_graphs else sorted({*list(lines)[:n_graphs], *filled})
    width = max(map(len, csv.reader(filled.values(), delimiter=separator)), default=1)
    names = ["label"] if width == 1 else [f"label_{column}" for column in range(width)]
    rows = [
        separator.join(["row", *names]),
        *(f"{n}{separator}{filled.get(n, '')}" for n in numbers),
    ]
    table = parse_table("\n".join(rows), str(file), expect=["row"])
    return replace(table.part(names), locate=lambda row: f"line {list(numbers)[row]}")
