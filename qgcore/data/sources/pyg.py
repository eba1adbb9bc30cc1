"""PyG's ``Data`` objects."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from qgcore.data.assembly import RawGraphs, mention
from qgcore.data.encoding import Column
from qgcore.data.sources.joining import concatenate, graph_table, locator
from qgcore.data.sources.labels import label_frame
from qgcore.data.tables.table import Table
from qgcore.errors import InputError

_READ = ("x", "edge_index", "y", "num_nodes")


def read_pyg(graphs: list[Any], title: object) -> RawGraphs:
    name = str(title or "the PyG graphs")
    stores = [graph.to_dict() for graph in graphs]
    for index, (graph, store) in enumerate(zip(graphs, stores, strict=True)):
        if hasattr(type(graph), "node_types") or store.keys() & {"adj", "adj_t"}:
            raise InputError(
                f"Graph {index} of {name} is heterogeneous or has a sparse adjacency. "
                "Give each graph one x and one edge_index."
            )
    matrices = [_node_matrix(graph, store) for graph, store in zip(graphs, stores, strict=True)]
    sizes = [len(matrix) for matrix in matrices]
    edge_lists = []
    for index, (store, matrix) in enumerate(zip(stores, matrices, strict=True)):
        if matrix.ndim != 2 or matrix.shape[1] != matrices[0].shape[1]:
            raise InputError(
                f"x has shape {matrix.shape} in graph {index} of {name}. Give every graph the "
                f"shape (nodes, {matrices[0].shape[1]})."
            )
        edge_lists.append(_edge_index(store.get("edge_index"), len(matrix), f"graph {index}"))
    graph_of_node, edges = concatenate(name, sizes, edge_lists)

    frame = pd.DataFrame(np.concatenate(matrices)).add_prefix("x_")
    table = Table.from_frame(frame, name, locator(graph_of_node, lambda graph, node: node))
    labels = label_frame((store.get("y") for store in stores), name)
    keys = dict.fromkeys(key for store in stores for key in store)
    return RawGraphs(
        name,
        list(map(str, range(len(graphs)))),
        graph_of_node,
        edges,
        [Column(table, column, categorical=False) for column in table.columns],
        graph_table(labels, name),
        list(labels),
        directed=True,
        unused=mention("attribute", [key for key in keys if key not in _READ]),
    )


def _node_matrix(graph: Any, store: dict[str, Any]) -> NDArray:
    if (x := store.get("x")) is None:
        return np.empty((graph.num_nodes or 0, 0))
    matrix = _to_numpy(x)
    return matrix.reshape(-1, 1) if matrix.ndim < 2 else matrix


def _to_numpy(values: Any) -> NDArray:
    if not hasattr(values, "to_dense"):
        return np.asarray(values)
    dense = values.to_dense()
    return (dense.double() if dense.is_floating_point() else dense).numpy(force=True)


def _edge_index(given: Any, n_nodes: int, where: str) -> NDArray[np.int64]:
    edges = _to_numpy([] if given is None else given)
    if not edges.size:
        return np.empty((2, 0), np.int64)
    if edges.ndim != 2 or len(edges) != 2 or edges.dtype.kind not in "iu":
        raise InputError(
            f"edge_index of {where} is {edges.dtype} with shape {edges.shape}. "
            "Give integers with shape (2, edges)."
        )
    if edges.min() < 0 or edges.max() >= n_nodes:
        raise InputError(
            f"edge_index of {where} runs from {edges.min()} to {edges.max()}, but the graph has "
            f"{n_nodes} nodes. Number them from 0."
        )
    return edges.astype(np.int64, copy=False)
