"""Nodes with positions: the lengths of their edges, and edges for those that have none."""

from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from qgcore.data.encoding import Column
from qgcore.data.raw import RawGraphs, ReadOptions, check_size
from qgcore.data.tables.table import Table

NEIGHBOURS = 8


def with_positions(raw: RawGraphs, positions: Table, options: ReadOptions) -> RawGraphs:
    """Give each edge its length. A cloud also gets edges, and each point its radius."""
    points = np.column_stack([positions.numbers(name) for name in positions.columns])
    if options.encoding is not None:
        count = options.encoding["neighbours"]
    else:
        count = 0 if raw.edges.size else options.neighbours or NEIGHBOURS
    if count:
        centres = pd.DataFrame(points).groupby(raw.graph_of_node).transform("mean").to_numpy()
        radius = _column("radius", np.linalg.norm(points - centres, axis=1), raw.name)
        raw = replace(raw, columns=[*raw.columns, radius])
    if count and not raw.edges.size:
        check_size(raw.name, n_edges=len(points) * count)
        edges = _nearest(points, raw.graph_of_node, count)
        raw = replace(raw, edges=edges, edge_columns=[], edges_named=True, directed=False)
    lengths = np.linalg.norm(points[raw.edges[0]] - points[raw.edges[1]], axis=1)
    columns = [*raw.edge_columns, _column("edge_length", lengths, raw.name)]
    return replace(raw, edge_columns=columns, neighbours=count)


def _column(name: str, values: NDArray, source: str) -> Column:
    table = Table.from_frame(pd.DataFrame({name: values}), source)
    return Column(table, name, categorical=False, is_vouched=True)


def _nearest(points: NDArray, graph_of_node: NDArray, count: int) -> NDArray[np.int64]:
    from scipy.spatial import KDTree

    # In sorted order, ties between equal distances fall the same way however points are listed.
    order = np.lexsort([*points.T, graph_of_node])
    edges = [np.empty((2, 0), np.int64)]
    for nodes in np.split(order, np.cumsum(np.bincount(graph_of_node))[:-1]):
        if (ranks := min(count + 1, len(nodes))) > 1:
            nearest = nodes[KDTree(points[nodes]).query(points[nodes], ranks)[1]]
            edges.append(np.stack([np.repeat(nodes, ranks), nearest.ravel()]))
    joined = np.concatenate(edges, axis=1)
    return joined[:, joined[0] != joined[1]]
