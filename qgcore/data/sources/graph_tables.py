"""Graphs given as a table of nodes, a table of edges and a table of graphs."""

import os
import re
import zipfile
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from qgcore.data.encoding import Column
from qgcore.data.graphs import Encoding
from qgcore.data.leaks import CLASS_NAMES
from qgcore.data.raw import RawGraphs, ReadOptions, check_size, mention
from qgcore.data.sources.clouds import with_positions
from qgcore.data.sources.joining import with_named_index
from qgcore.data.tables.reading import read_table
from qgcore.data.tables.table import Coded, Table, is_note, name_key
from qgcore.errors import InputError, check_choice

GRAPH = ("graph", "graph_id", "graph_index", "graph_name")
NODE = ("node", "node_id", "node_index", "id", "node_name", "name")
SOURCE = ("source", "src", "from", "source_id", "u", "node1")
TARGET = ("target", "dst", "to", "target_id", "v", "node2")
_HEADERS = {
    "nodes": (*GRAPH, *NODE, *CLASS_NAMES),
    "edges": (*GRAPH, *SOURCE, *TARGET),
    "graphs": (*GRAPH, "id", "name", *CLASS_NAMES, "y"),
}


def read_graph_tables(parts: Mapping[str, Any], name: str, options: ReadOptions) -> RawGraphs:
    """Join ``parts``: "edges" and optionally "nodes" and "graphs", each a path or a DataFrame."""
    # Nodes first: too many of them are refused before the longer table of edges is read.
    roles = sorted(parts, key=lambda role: role != "nodes")
    tables = {role: _open(role, parts[role]) for role in roles if parts[role] is not None}
    nodes, graphs, encoding = tables.get("nodes"), tables.get("graphs"), options.encoding
    axes = _axes(nodes, options) if nodes is not None and options.uses("neighbours") else []
    if "edges" not in tables and not axes:
        raise InputError(
            f"There is no table of edges in {name}. Add edges.csv, with the columns graph, source "
            "and target; the header alone will do for graphs without edges. Points with the "
            "columns x, y and z are joined to their nearest if you give --neighbours."
        )
    no_edges = pd.DataFrame(columns=["graph", "source", "target"])
    edges = tables["edges"] if "edges" in tables else Table.from_frame(no_edges, name)
    check_size(edges.name, n_edges=len(edges))

    members = edges if nodes is None else nodes
    graph_column = members.require(*GRAPH)
    owners = members.coded(graph_column)
    properties = Table.from_frame(pd.DataFrame(index=range(len(owners.names))), name)
    if graphs is not None:
        id_column = graphs.require(*GRAPH, "id", "name")
        owners = _listed_graphs(graphs, id_column, members, graph_column, owners)
        properties = graphs.part([column for column in graphs.columns if column != id_column])

    joining = edges.find(*GRAPH), edges.find(*SOURCE), edges.find(*TARGET)
    on_edges = [c for c in _other_columns(edges, *joining) if edges.cells[c].notna().any()]
    unused = mention("edge column", [c for c in edges.columns if c not in (*joining, *on_edges)])
    columns = []
    if nodes is None:
        graph_of_node, ends = _implied_nodes(edges, owners.codes)
    else:
        node_column = nodes.require(*NODE) if "edges" in tables else nodes.find(*NODE)
        graph_of_node, ends = owners.codes, np.empty((2, 0), np.int64)
        if node_column:
            ends = _join_edges(edges, nodes, node_column, owners)
        taken = class_column = _class_column(nodes, owners.codes, encoding)
        if class_column and not _other_columns(properties) and options.target is None:
            unused += mention("graph column", properties.columns)
            properties = nodes.part([class_column], np.unique(owners.codes, return_index=True)[1])
        else:
            # Beside a table of classes, `leaks` tells a copy of them from an honest feature.
            taken, class_column = None, class_column if encoding else None
        names = _other_columns(nodes, graph_column, node_column, class_column)
        columns = [Column(nodes, column) for column in names]
        read = (graph_column, node_column, taken, *names)
        unused += mention("node column", [name for name in nodes.columns if name not in read])
    raw = RawGraphs(
        name,
        owners.names,
        graph_of_node,
        ends,
        columns,
        properties,
        targets=None,
        named=True,
        edge_columns=[Column(edges, column) for column in on_edges],
        edges_named=True,
        unused=unused,
    )
    return with_positions(raw, nodes.part(axes), options) if nodes and axes else raw


def _axes(nodes: Table, options: ReadOptions) -> list[str]:
    """The columns of a position. Plain x, y and z may be anything, so they need asking for."""
    axes = [column for column in nodes.columns if re.fullmatch(r"pos[xyz\d]", name_key(column))]
    is_asked = options.neighbours or (options.encoding and options.encoding.get("neighbours"))
    return axes or [column for axis in "xyz" if is_asked and (column := nodes.find(axis))]


def _open(role: str, part: Any) -> Table:
    check_choice("table", role, _HEADERS)
    if isinstance(part, str | os.PathLike | zipfile.Path):
        table = read_table(part, expect=_HEADERS[role])
    else:
        frame = with_named_index(pd.DataFrame(part))
        table = Table.from_frame(frame, f"the {role} table")
    if role == "nodes":
        check_size(table.name, len(table))
    return table


def _other_columns(table: Table, *taken: str | None) -> list[str]:
    return [name for name in table.columns if name not in taken and not is_note(name)]


def _listed_graphs(
    graphs: Table, id_column: str, members: Table, graph_column: str, owners: Coded
) -> Coded:
    """Each member's graph, numbered in the order of the table of graphs."""
    listed = graphs.coded(id_column)
    graphs.check(id_column, _is_first(listed.codes), "is listed twice. Keep one row.")
    codes = owners.positions_in(listed.names)
    members.check(graph_column, codes >= 0, f"has no row in {graphs.name}. Add one.")
    used = np.bincount(codes, minlength=len(graphs)) > 0
    graphs.check(
        id_column, used, f"has no rows in {members.name}. List its nodes, or remove the graph."
    )
    return Coded(codes, listed.names)


def _class_column(nodes: Table, graph_of_node: NDArray, encoding: Encoding | None) -> str | None:
    """The node column that is named as a class, and has one value in each graph."""
    trained = [*encoding["attributes"], *encoding["categories"]] if encoding else []
    leader = np.unique(graph_of_node, return_index=True)[1][graph_of_node]
    for name in CLASS_NAMES:
        if (column := nodes.find(name)) and name_key(column) not in map(name_key, trained):
            codes = nodes.coded(column, "").codes
            if (codes == codes[leader]).all():
                return column
            if name == "graph_label":
                nodes.check(column, codes == codes[leader], "differs within its graph. Correct it.")
    return None


def _implied_nodes(edges: Table, graph_of_edge: NDArray) -> tuple[NDArray, NDArray]:
    """Without a table of nodes, a graph has those that its edges mention."""
    ends = [edges.categories(edges.require(*names)) for names in (SOURCE, TARGET)]
    names = list(dict.fromkeys(ends[0].names + ends[1].names))
    keys = np.stack([graph_of_edge * len(names) + end.positions_in(names) for end in ends], axis=1)
    codes, nodes = pd.factorize(keys.ravel())
    return nodes // max(len(names), 1), codes.reshape(-1, 2).T


def _join_edges(edges: Table, nodes: Table, node_column: str, owners: Coded) -> NDArray:
    """Both ends of each edge as rows of ``nodes``. Node ids may restart in each graph."""
    id_of_node, ids = nodes.ids(node_column).factorize()
    keys = owners.codes * len(ids) + id_of_node
    nodes.check(node_column, _is_first(keys), "is listed twice in its graph. Keep one row.")

    graph_column = edges.find(*GRAPH)
    if graph_column is None and len(ids) == len(nodes):
        keys, base, where = id_of_node, np.zeros(len(edges), np.int64), "a node"
    else:
        graph_column = edges.require(*GRAPH)
        graph_of_edge = edges.coded(graph_column).positions_in(owners.names)
        edges.check(graph_column, graph_of_edge >= 0, f"has no rows in {nodes.name}. Add them.")
        base, where = graph_of_edge * len(ids), "a node of this graph"

    row_of_key = pd.Index(keys)
    ends = np.empty((2, len(edges)), np.int64)
    for rows, names in zip(ends, (SOURCE, TARGET), strict=True):
        column = edges.require(*names)
        codes = _positions(edges.ids(column), pd.Index(ids))
        rows[:] = row_of_key.get_indexer(pd.Index(np.where(codes >= 0, base + codes, -1)))
        edges.check(column, rows >= 0, f"is not {where} in {nodes.name}. Add it, or correct it.")
    inside = owners.codes[ends[0]] == owners.codes[ends[1]]
    edges.check(column, inside, "is in another graph than the edge's source. Correct it.")
    return ends


def _positions(wanted: pd.Index, among: pd.Index) -> NDArray[np.int64]:
    if wanted.dtype != among.dtype:
        wanted, among = wanted.astype(str), among.astype(str)
    return among.get_indexer(wanted)


def _is_first(keys: NDArray) -> NDArray[np.bool_]:
    return ~pd.Index(keys).duplicated()
