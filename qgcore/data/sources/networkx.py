"""NetworkX's graphs."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from qgcore.data.encoding import Column
from qgcore.data.raw import RawGraphs, ReadOptions, mention
from qgcore.data.sources.clouds import with_positions
from qgcore.data.sources.joining import concatenate, graph_table, label_frame, locator
from qgcore.data.tables.table import Table, is_note

_CLASS_KEYS = ("label", "class", "y")
_OWN_KEYS = ("id", "name", "node_default", "edge_default")


def read_networkx(graphs: list[Any], name: str, options: ReadOptions) -> RawGraphs:
    edge_lists, links = [], []
    for number, graph in enumerate(graphs):
        position = {node: index for index, node in enumerate(graph)}
        own = list(graph.edges(data=True))
        if not graph.is_directed():
            own += [(v, u, data) for u, v, data in own if u != v]
        ends = [position[end] for link in own for end in link[:2]]
        edge_lists.append(np.array(ends, np.int64).reshape(-1, 2).T)
        # GraphML and GEXF leave out a value that equals the default, and so do NetworkX's readers.
        default = graph.graph.get("edge_default", {})
        links += [(number, u, v, default | data) for u, v, data in own]
    graph_of_node, edges = concatenate(name, list(map(len, graphs)), edge_lists)

    records = [
        graph.graph.get("node_default", {}) | data
        for graph in graphs
        for _, data in graph.nodes(data=True)
    ]
    keys = _keys(records)
    locate = locator(graph_of_node, lambda graph, node: list(graphs[graph])[node])
    nodes = _table(records, keys, name, locate)
    # A lone vector is a row of features, as PyG's x is, and its parts have no names to match.
    is_one_vector = len(keys) == 1 and nodes.columns != [str(keys[0])]

    records = [link[3] for link in links]
    objects = {key for record in records for key, value in record.items() if not _is_data(value)}
    remarks = [key for key in _keys(records) if key in ("id", *objects) or is_note(str(key))]
    if "weight" in _keys(records):  # NetworkX takes a missing weight as 1.
        records = [{"weight": 1} | record for record in records]
    edge_keys = [key for key in _keys(records) if key not in remarks]
    on_edges = _table(
        records, edge_keys, name, lambda row: "graph {}, edge {!r} to {!r}".format(*links[row])
    )

    titles = [str(graph.graph.get("id", graph.name)) for graph in graphs]
    are_ids = all(titles) and len(set(titles)) == len(titles)
    found = [next((key for key in _CLASS_KEYS if key in graph.graph), None) for graph in graphs]
    labels = label_frame(map(dict.get, (graph.graph for graph in graphs), found), name)
    others = [key for key in _keys([g.graph for g in graphs]) if key not in (*found, *_OWN_KEYS)]
    properties = labels.assign(**{str(key): [g.graph.get(key) for g in graphs] for key in others})
    raw = RawGraphs(
        name,
        titles if are_ids else list(map(str, range(len(graphs)))),
        graph_of_node,
        edges,
        [Column(nodes, column, False if is_one_vector else None) for column in nodes.columns],
        graph_table(properties, name),
        labels.columns.tolist(),
        named=not is_one_vector,
        directed=True,
        edge_columns=[Column(on_edges, column) for column in on_edges.columns],
        edges_named=True,
        unused=mention("edge column", remarks),
    )
    axes = [column for column in nodes.columns if "pos" in keys and column.startswith("pos_")]
    if axes and options.uses("neighbours"):
        return with_positions(raw, nodes.part(axes), options)
    return raw


def _is_data(value: Any) -> bool:
    """Edges may carry any object, such as a road's geometry."""
    return (
        pd.api.types.is_scalar(value) or isinstance(value, list | tuple) or hasattr(value, "tolist")
    )


def _keys(records: list[dict]) -> list[Any]:
    return list(dict.fromkeys(key for record in records for key in record))


def _table(records: list[dict], keys: list[Any], name: str, locate: Callable[[int], str]) -> Table:
    spread = [_spread(str(key), [record.get(key) for record in records]) for key in keys]
    return Table.from_frame(pd.concat(spread, axis=1) if spread else pd.DataFrame(), name, locate)


def _spread(key: str, values: list[Any]) -> pd.DataFrame:
    """One column for an attribute, or one for each part if it is a vector."""
    values = [value.tolist() if hasattr(value, "tolist") else value for value in values]
    if not any(isinstance(value, list | tuple) for value in values):
        return pd.DataFrame({key: values})
    rows = [list(value) if isinstance(value, list | tuple) else [value] for value in values]
    return pd.DataFrame(rows).add_prefix(f"{key}_")
