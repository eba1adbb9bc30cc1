"""PyG's ``Data`` objects and batches."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from qgcore.data.encoding import Column
from qgcore.data.export import CHECKSUMS, ID, NAMES
from qgcore.data.raw import RawGraphs, ReadOptions, mention, node_level_error
from qgcore.data.sources.clouds import with_positions
from qgcore.data.sources.joining import concatenate, graph_table, label_frame, locator
from qgcore.data.sources.own import with_names
from qgcore.data.tables.table import Table
from qgcore.errors import InputError

_NODE_KEYS = ("x", "pos", "z")
_EDGE_KEYS = ("edge_attr", "edge_weight", "edge_type")


def read_pyg(graphs: list[Any], title: object, options: ReadOptions) -> RawGraphs:
    name = str(title or "the PyG graphs")
    stores: list[dict[str, Any]] = []
    for graph in graphs:
        stores += _stores(graph, f"Graph {len(stores)} of {name}")
    sizes = [store["num_nodes"] for store in stores]
    edge_lists = [
        _edge_index(store.get("edge_index"), size, f"graph {index}")
        for index, (store, size) in enumerate(zip(stores, sizes, strict=True))
    ]
    graph_of_node, edges = concatenate(name, sizes, edge_lists)
    shapes = [getattr(store.get("y"), "shape", ())[:1] for store in stores]
    if max(sizes) > 1 and all(shape == (size,) for shape, size in zip(shapes, sizes, strict=True)):
        raise node_level_error(f"y has a row for each node of {name}")

    keys = dict.fromkeys(key for store in stores for key in store)
    has_positions = "pos" in keys and options.uses("neighbours")
    trained = options.encoding
    is_cloud = has_positions and bool(trained["neighbours"] if trained else not edges.size)
    # Molecules in three dimensions give their elements as z.
    node_keys = [key for key in (_NODE_KEYS if is_cloud else ("x",)) if key in keys]
    edge_keys = [key for key in _EDGE_KEYS if key in keys and options.uses("edges")]
    counts = [own.shape[1] for own in edge_lists]
    at_node = locator(graph_of_node, lambda graph, node: node)
    at_edge = locator(graph_of_node[edges[0]], lambda graph, edge: edge, "edge")

    labels = label_frame((store.get("y") for store in stores), name)
    read = ["edge_index", "y", "num_nodes", *node_keys, *edge_keys, "pos" * has_positions]
    read += [ID, NAMES, CHECKSUMS] * (NAMES in keys)
    singles = [
        key for key in keys if key not in read and all(_is_single(s.get(key)) for s in stores)
    ]
    others = {key: [_to_numpy(store[key]).item() for store in stores] for key in singles}
    raw = RawGraphs(
        name,
        list(map(str, range(len(stores)))),
        graph_of_node,
        edges,
        [c for key in node_keys for c in _columns(_stacked(stores, key, sizes, name, at_node))],
        graph_table(labels.assign(**others), name),
        labels.columns.tolist(),
        directed=True,
        edge_columns=[
            c for key in edge_keys for c in _columns(_stacked(stores, key, counts, name, at_edge))
        ],
        unused=mention("attribute", [key for key in keys if key not in (*read, *singles)]),
    )
    if has_positions:
        raw = with_positions(raw, _stacked(stores, "pos", sizes, name, at_node), options)
    return with_names(raw, stores, options)


def _stores(data: Any, where: str) -> list[dict[str, Any]]:
    """The attributes of a graph, or of each graph of a batch, with tensors as arrays."""
    given = data.to_dict()
    if hasattr(type(data), "node_types") or given.keys() & {"adj", "adj_t"}:
        raise InputError(
            f"{where} is heterogeneous or has a sparse adjacency. "
            "Give each graph one x and one edge_index."
        )
    store: dict[str, Any] = {
        k: _to_numpy(v) if hasattr(v, "to_dense") else v for k, v in given.items()
    }
    store["num_nodes"] = data.num_nodes or 0
    is_batch = np.shape(store.get("batch", 0)) == (store["num_nodes"],) and store["num_nodes"]
    return _unbatched(store) if is_batch else [store]


def _unbatched(batch: dict[str, Any]) -> list[dict[str, Any]]:
    """PyG's own ``to_data_list`` refuses a batch made by hand, and misreads one that was edited."""
    owners, n_nodes = batch.pop("batch"), batch.pop("num_nodes")
    if owners.dtype.kind not in "iu" or (np.diff(owners, prepend=0) < 0).any():
        raise InputError("batch must number each node's graph from 0, in order. Sort the nodes.")
    sizes = np.bincount(owners, minlength=len(batch.pop("ptr", [0])) - 1)
    count, starts = len(sizes), np.cumsum(sizes) - sizes
    edges = _edge_index(batch.pop("edge_index", None), n_nodes, "the batch")
    of_edge = owners[edges[0]]
    if (of_edge != owners[edges[1]]).any():
        raise InputError("An edge of the batch joins two graphs. Correct edge_index, or batch.")
    order, counts = np.argsort(of_edge, kind="stable"), np.bincount(of_edge, minlength=count)
    ends = np.cumsum(counts)[:-1]
    parts: dict[str, Any] = {"num_nodes": sizes.tolist()}
    parts["edge_index"] = np.split((edges - starts[of_edge])[:, order], ends, axis=1)
    for key, value in batch.items():
        length = len(value) if isinstance(value, list) or np.ndim(value) else 0
        if key in _EDGE_KEYS and length == len(order):
            parts[key] = np.split(value[order], ends)
        elif length == count and key not in _EDGE_KEYS:
            parts[key] = value if isinstance(value, list) else np.split(value, count)
        elif length == n_nodes and key in (*_NODE_KEYS, "y"):
            parts[key] = np.split(value, starts[1:])
        elif key == "y" and length and not length % count:
            parts[key] = np.split(value, count)
        elif key in (*_NODE_KEYS, *_EDGE_KEYS, "y"):
            raise InputError(
                f"{key} has {length:,} rows, in a batch of {count:,} graphs, {n_nodes:,} nodes and "
                f"{len(order):,} edges. Give it one for each."
            )
        else:
            parts[key] = [None] * count
    return [dict(zip(parts, values, strict=True)) for values in zip(*parts.values(), strict=True)]


def _columns(table: Table) -> list[Column]:
    return [Column(table, name, name in ("z_0", "edge_type_0")) for name in table.columns]


def _stacked(
    stores: list[dict], key: str, lengths: list[int], name: str, locate: Callable[[int], str]
) -> Table:
    """One attribute of all the graphs, end to end. Graph g must give ``lengths[g]`` rows of it."""
    matrices: list[NDArray] = []
    for index, (store, length) in enumerate(zip(stores, lengths, strict=True)):
        if not length:
            continue
        matrix = _to_numpy(store.get(key, []))
        matrix = matrix.reshape(-1, 1) if matrix.ndim < 2 else matrix
        expected = (length, (matrices[0] if matrices else matrix).shape[1])
        if matrix.shape != expected:
            raise InputError(
                f"{key} has shape {matrix.shape} in graph {index} of {name}. Give it the shape "
                f"{expected}, with a row for each node or edge."
            )
        matrices.append(matrix)
    frame = pd.DataFrame(np.concatenate(matrices) if matrices else None).add_prefix(f"{key}_")
    return Table.from_frame(frame, name, locate)


def _is_single(value: Any) -> bool:
    """Whether an attribute describes the whole graph, and so could be a target or a group."""
    return isinstance(value, str | int | float) or getattr(value, "shape", None) in ((), (1,))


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
