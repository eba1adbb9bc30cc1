"""Graphs that are already in memory: PyG's, NetworkX's and our own."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from qgcore.data.assembly import RawGraphs
from qgcore.data.encoding import Column
from qgcore.data.graphs import GraphSet
from qgcore.data.sources.networkx import read_networkx
from qgcore.data.sources.pyg import read_pyg
from qgcore.data.tables.table import Table
from qgcore.errors import InputError


def read_objects(source: Any) -> RawGraphs:
    """Read one PyG or NetworkX graph, a PyG batch or data set, or any iterable of graphs."""
    if _comes_from(source, "torch_geometric.data.batch"):
        graphs = source.to_data_list()
    elif _is_pyg(source) or _is_networkx(source) or not isinstance(source, Iterable):
        graphs = [source]
    else:
        graphs = list(source)
    if not graphs:
        raise InputError("There are no graphs in the list. Give at least one.")
    if all(map(_is_pyg, graphs)):
        is_data_set = _comes_from(source, "torch_geometric.data.dataset")
        return read_pyg(graphs, getattr(source, "name", None) if is_data_set else None)
    if all(map(_is_networkx, graphs)):
        return read_networkx(graphs)
    kinds = " and ".join(sorted({type(graph).__name__ for graph in graphs}))
    raise InputError(
        f"Cannot read graphs from {kinds}. Give a name, a path, PyG Data objects, NetworkX "
        "graphs, or tables as {'nodes': ..., 'edges': ..., 'graphs': ...}."
    )


def unpack(graphs: GraphSet) -> RawGraphs:
    """Take a set's features back to the columns behind them, ready for another encoding."""
    encoding = graphs.encoding
    start = len(encoding["attributes"])
    frame = pd.DataFrame(graphs.features[:, :start], columns=encoding["attributes"])
    for name, values in zip(encoding["categories"], encoding["values"], strict=True):
        block = graphs.features[:, start : start + len(values)]
        codes = np.where(block.any(axis=1), block.argmax(axis=1), -1)
        frame[name] = np.array([*values, "(unseen)"], dtype=object)[codes]
        start += len(values)
    table = Table.from_frame(frame, graphs.name)
    labels = pd.DataFrame(index=range(len(graphs)))
    if graphs.labels is not None:
        labels["label"] = np.array(graphs.class_names, dtype=object)[graphs.labels]
    return RawGraphs(
        graphs.name,
        graphs.ids,
        graphs.graph_of_node,
        graphs.edges,
        [Column(table, name, name in encoding["categories"]) for name in table.columns],
        Table.from_frame(labels, graphs.name),
        list(labels),
        named=encoding["named"],
        directed=True,
        unused=graphs.unused,
    )


def _comes_from(value: Any, module: str) -> bool:
    """An ``isinstance`` check that does not import the library."""
    return any(f"{kind.__module__}.".startswith(f"{module}.") for kind in type(value).__mro__)


def _is_networkx(value: Any) -> bool:
    return _comes_from(value, "networkx.classes.graph")


def _is_pyg(value: Any) -> bool:
    return _comes_from(value, "torch_geometric.data.data")
