"""NetworkX's graphs."""

from typing import Any

import numpy as np
import pandas as pd

from qgcore.data.assembly import RawGraphs, mention
from qgcore.data.encoding import Column
from qgcore.data.sources.joining import concatenate, graph_table, locator
from qgcore.data.sources.labels import label_frame
from qgcore.data.tables.table import Table

_CLASS_KEYS = ("label", "class", "y")
_OWN_KEYS = ("id", "name", "node_default", "edge_default")


def read_networkx(graphs: list[Any]) -> RawGraphs:
    name = "the NetworkX graphs"
    edge_lists = []
    for graph in graphs:
        position = {node: index for index, node in enumerate(graph)}
        ends = [
            position[end]
            for node, neighbours in graph.adjacency()
            for neighbour in neighbours
            for end in (node, neighbour)
        ]
        edge_lists.append(np.array(ends, np.int64).reshape(-1, 2).T)
    graph_of_node, edges = concatenate(name, list(map(len, graphs)), edge_lists)

    # GraphML and GEXF leave out a value that equals the default, and so do NetworkX's readers.
    records = [
        graph.graph.get("node_default", {}) | data
        for graph in graphs
        for _, data in graph.nodes(data=True)
    ]
    keys = list(dict.fromkeys(key for record in records for key in record))
    spread = [_spread(str(key), [record.get(key) for record in records]) for key in keys]
    frame = pd.concat(spread, axis="columns") if spread else pd.DataFrame()
    locate = locator(graph_of_node, lambda graph, node: list(graphs[graph])[node])
    table = Table.from_frame(frame, name, locate)
    # A lone vector is a row of features, as PyG's x is, and its parts have no names to match.
    is_one_vector = len(keys) == 1 and table.columns != [str(keys[0])]

    titles = [str(graph.graph.get("id", graph.name)) for graph in graphs]
    are_ids = all(titles) and len(set(titles)) == len(titles)
    found = [next((key for key in _CLASS_KEYS if key in graph.graph), None) for graph in graphs]
    labels = label_frame(map(dict.get, (graph.graph for graph in graphs), found), name)
    others = {key: None for g in graphs for key in g.graph if key not in (*found, *_OWN_KEYS)}
    on_edges = {key: None for g in graphs for *_, data in g.edges(data=True) for key in data}
    return RawGraphs(
        name,
        titles if are_ids else list(map(str, range(len(graphs)))),
        graph_of_node,
        edges,
        [Column(table, column, False if is_one_vector else None) for column in table.columns],
        graph_table(labels, name),
        list(labels),
        named=not is_one_vector,
        directed=True,
        unused=mention("graph attribute", list(others)) + mention("edge attribute", list(on_edges)),
    )


def _spread(key: str, values: list[Any]) -> pd.DataFrame:
    """One column for an attribute, or one for each part if it is a vector."""
    values = [value.tolist() if hasattr(value, "tolist") else value for value in values]
    if not any(isinstance(value, list | tuple) for value in values):
        return pd.DataFrame({key: values})
    rows = [list(value) if isinstance(value, list | tuple) else [value] for value in values]
    return pd.DataFrame(rows).add_prefix(f"{key}_")
