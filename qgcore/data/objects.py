"""Graphs that are already in memory: PyG's, NetworkX's and our own."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from qgcore.data.assembly import RawGraphs, check_size
from qgcore.data.encoding import Column
from qgcore.data.graphs import GraphSet
from qgcore.data.table import Coded, Table
from qgcore.errors import InputError

_CLASS_KEYS = ("label", "class", "y")


def read_objects(source: Any) -> RawGraphs:
    """Read one PyG or NetworkX graph, a PyG batch or data set, or any iterable of graphs."""
    if _comes_from(source, "torch_geometric.data.batch"):
        graphs = source.to_data_list()
    elif _is_pyg(source) or _is_networkx(source) or not isinstance(source, Iterable):
        graphs = [source]
    else:
        graphs = list(source)
    if graphs and all(map(_is_pyg, graphs)):
        is_data_set = _comes_from(source, "torch_geometric.data.dataset")
        return _read_pyg(graphs, getattr(source, "name", None) if is_data_set else None)
    if all(map(_is_networkx, graphs)):
        return _read_networkx(graphs)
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
    return RawGraphs(
        graphs.name,
        graphs.ids,
        graphs.graph_of_node,
        graphs.edges,
        [Column(table, name, name in encoding["categories"]) for name in table.columns],
        None if graphs.labels is None else Coded(graphs.labels, list(graphs.class_names)),
        named=encoding["named"],
        directed=True,
    )


def read_classes(labels: Iterable[Any], name: str) -> Coded | None:
    """One class for each graph, from numbers, text or one-element arrays; None if all are None."""
    values = []
    for graph, label in enumerate(labels):
        if hasattr(label, "shape") or isinstance(label, list | tuple):
            items = np.ravel(label.tolist() if hasattr(label, "tolist") else label).tolist()
            if len(items) != 1:
                raise InputError(
                    f"Graph {graph} of {name} has {len(items)} labels. Give each graph one class."
                )
            label = items[0]
        values.append(label)
    if all(value is None for value in values):
        return None
    frame = pd.DataFrame({"label": pd.Series(values, dtype=object)})
    return Table.from_frame(frame, name, lambda row: f"graph {row}").classes("label")


def _comes_from(value: Any, module: str) -> bool:
    """An ``isinstance`` check that does not import the library."""
    return any(f"{kind.__module__}.".startswith(f"{module}.") for kind in type(value).__mro__)


def _is_networkx(value: Any) -> bool:
    return _comes_from(value, "networkx.classes.graph")


def _is_pyg(value: Any) -> bool:
    return _comes_from(value, "torch_geometric.data.data")


def _read_pyg(graphs: list[Any], title: object) -> RawGraphs:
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
    graph_of_node, edges = _concatenate(name, sizes, edge_lists)

    frame = pd.DataFrame(np.concatenate(matrices)).add_prefix("x_")
    table = Table.from_frame(frame, name, _locator(graph_of_node, lambda graph, node: node))
    return RawGraphs(
        name,
        list(map(str, range(len(graphs)))),
        graph_of_node,
        edges,
        [Column(table, column, categorical=False) for column in table.columns],
        read_classes((store.get("y") for store in stores), name),
        directed=True,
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


def _read_networkx(graphs: list[Any]) -> RawGraphs:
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
    graph_of_node, edges = _concatenate(name, list(map(len, graphs)), edge_lists)

    records = [data for graph in graphs for _, data in graph.nodes(data=True)]
    keys = list(dict.fromkeys(key for record in records for key in record))
    spread = [_spread(str(key), [record.get(key) for record in records]) for key in keys]
    frame = pd.concat(spread, axis="columns") if spread else pd.DataFrame()
    locate = _locator(graph_of_node, lambda graph, node: list(graphs[graph])[node])
    table = Table.from_frame(frame, name, locate)
    # A lone vector is a row of features, as PyG's x is, and its parts have no names to match.
    is_one_vector = len(keys) == 1 and table.columns != [str(keys[0])]

    titles = [str(graph.graph.get("id", graph.name)) for graph in graphs]
    are_ids = all(titles) and len(set(titles)) == len(titles)
    labels = (next((g.graph[key] for key in _CLASS_KEYS if key in g.graph), None) for g in graphs)
    return RawGraphs(
        name,
        titles if are_ids else list(map(str, range(len(graphs)))),
        graph_of_node,
        edges,
        [Column(table, column, False if is_one_vector else None) for column in table.columns],
        read_classes(labels, name),
        named=not is_one_vector,
        directed=True,
    )


def _spread(key: str, values: list[Any]) -> pd.DataFrame:
    """One column for an attribute, or one for each part if it is a vector."""
    values = [value.tolist() if hasattr(value, "tolist") else value for value in values]
    if not any(isinstance(value, list | tuple) for value in values):
        return pd.DataFrame({key: values})
    rows = [list(value) if isinstance(value, list | tuple) else [value] for value in values]
    return pd.DataFrame(rows).add_prefix(f"{key}_")


def _concatenate(name: str, sizes: list[int], edge_lists: list[NDArray]) -> tuple[NDArray, NDArray]:
    """Each node's graph, and all edges with their ends numbered across the graphs."""
    counts = [edges.shape[1] for edges in edge_lists]
    check_size(name, sum(sizes), sum(counts))
    shift = np.repeat(np.cumsum(sizes) - sizes, counts)
    return np.repeat(np.arange(len(sizes)), sizes), np.concatenate(edge_lists, axis=1) + shift


def _locator(graph_of_node: NDArray, key: Callable[[int, int], object]) -> Callable[[int], str]:
    def locate(row: int) -> str:
        graph = int(graph_of_node[row])
        return f"graph {graph}, node {key(graph, row - int(graph_of_node.searchsorted(graph)))!r}"

    return locate
