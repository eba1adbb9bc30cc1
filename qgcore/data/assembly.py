"""The last step for every source of graphs: from what it holds to a `GraphSet`."""

from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from qgcore.data.encoding import degree_features
from qgcore.data.graphs import GraphSet
from qgcore.data.leaks import per_graph
from qgcore.data.raw import RawGraphs, ReadOptions, check_size, mention
from qgcore.data.selection import select_features
from qgcore.data.skipped import Skipped
from qgcore.data.targets import Targets, read_targets
from qgcore.errors import InputError
from qgcore.summaries import counted


def assemble(raw: RawGraphs, options: ReadOptions) -> GraphSet:
    if not (n_nodes := len(raw.graph_of_node)):
        raise InputError(f"There are no graphs in {raw.name}. Give at least one, with a node.")
    check_size(raw.name, n_nodes, raw.edges.shape[1])
    sizes = np.bincount(raw.graph_of_node, minlength=len(raw.ids))
    if not sizes.all():
        empty = raw.ids[int(sizes.argmin())]
        raise InputError(f"Graph {empty} of {raw.name} has no nodes. Remove it.")

    targets = read_targets(raw, options)
    features, edge_features, encoding, unused = select_features(raw, options, targets)
    edges = raw.edges
    if (np.diff(raw.graph_of_node) < 0).any():
        order = np.argsort(raw.graph_of_node, kind="stable")
        edges = np.argsort(order)[edges]
        features = None if features is None else features[order]
    edges, edge_features = _simple_edges(edges, edge_features, raw.directed)

    others = [name for name in raw.properties.columns if name not in targets.columns]
    as_features = [column.name for column in raw.columns if column.table is raw.properties]
    unused += mention("graph column", [name for name in others if name not in as_features])
    if loops := int((raw.edges[0] == raw.edges[1]).sum()):
        unused.append(counted(loops, "self-loop"))
    rows = np.arange(len(raw.ids)) if raw.rows is None else raw.rows
    is_first = ~pd.Index(rows).duplicated()  # A subset may hold a graph twice.
    graphs = GraphSet(
        features=degree_features(edges, n_nodes) if features is None else features,
        edges=edges,
        edge_features=edge_features,
        node_offsets=np.concatenate([[0], np.cumsum(sizes)]),
        labels=targets.labels,
        class_names=targets.class_names,
        values=targets.values,
        target_names=targets.names,
        is_multilabel=targets.task == "multilabel",
        ids=tuple(raw.ids),
        encoding=encoding,
        name=raw.name,
        unused=tuple(dict.fromkeys([*unused, *targets.unused, *raw.unused])),
        skipped=tuple(raw.skipped),
        rows=rows,
        properties=_properties(raw, others).set_axis(rows)[is_first],
        all_smiles=None if raw.smiles is None else pd.Series(raw.smiles, rows, object)[is_first],
    )
    return graphs if options.encoding else _with_a_target(graphs, targets)


def _properties(raw: RawGraphs, names: list[str]) -> pd.DataFrame:
    """What could put graphs into groups: their own columns, and those that their nodes repeat."""
    lifted = (per_graph(column, raw.graph_of_node) for column in raw.columns if raw.named)
    columns = {table.columns[0]: table.cells.iloc[:, 0] for table in lifted if table is not None}
    columns |= {name: raw.properties.cells[name] for name in names}
    return pd.DataFrame({n: c.to_numpy() for n, c in columns.items()}, range(len(raw.ids)))


def _with_a_target(graphs: GraphSet, targets: Targets) -> GraphSet:
    """A graph with gaps alone has nothing to teach."""
    if graphs.targets is None or not (is_open := np.isnan(targets.matrix).all(axis=1)).any():
        return graphs
    skipped = [
        Skipped(
            int(graphs.rows[graph]), graphs.ids[graph], targets.locate(graph), "it has no target"
        )
        for graph in np.flatnonzero(is_open).tolist()
    ]
    return replace(graphs.subset(~is_open), skipped=tuple(sorted([*graphs.skipped, *skipped])))


def _simple_edges(
    edges: NDArray[np.int64], features: NDArray[np.float32] | None, directed: bool
) -> tuple[NDArray[np.int64], NDArray[np.float32]]:
    """Sorted, without repeats or self-loops. Packing both ends in one integer makes that a sort."""
    is_link = edges[0] != edges[1]
    source, target = edges.compress(is_link, axis=1)
    keys = source << 32 | target
    mirrored = keys[:0] if directed else target << 32 | source
    if features is None:
        keys = np.sort(np.concatenate([keys, mirrored]))
        keys = keys[np.diff(keys, prepend=-1) != 0]
        features = np.empty((len(keys), 0), np.float32)
    else:
        # A direction that is listed keeps its own features, and repeats are averaged.
        rows, is_new = np.flatnonzero(is_link), ~pd.Index(mirrored).isin(keys)
        rows = np.concatenate([rows, rows[: len(mirrored)][is_new]])
        keys = np.concatenate([keys, mirrored[is_new]])
        order = np.argsort(keys, kind="stable")
        keys, starts, counts = np.unique(keys[order], return_index=True, return_counts=True)
        features = features.take(rows[order], axis=0)
        if len(keys) < len(order):
            features = np.add.reduceat(features, starts)
            features /= counts[:, None]
    return np.stack([keys >> 32, keys & 0xFFFFFFFF]), features
