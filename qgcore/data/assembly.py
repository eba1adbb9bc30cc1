"""The last step for every source of graphs: from what it holds to a `GraphSet`."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from qgcore.data.encoding import Column, degree_features, encode
from qgcore.data.graphs import Encoding, GraphSet
from qgcore.data.tables.table import Coded
from qgcore.errors import InputError

MAX_NODES = 10_000_000
MAX_EDGES = 50_000_000


@dataclass(frozen=True)
class RawGraphs:
    """Graphs as a source gives them: nodes in any order, edges repeated or one way only."""

    name: str
    ids: Sequence[str]
    graph_of_node: NDArray[np.int64]
    edges: NDArray[np.int64]
    columns: list[Column]
    classes: Coded | None
    named: bool = False
    directed: bool = False


def check_size(name: str, n_nodes: int = 0, n_edges: int = 0) -> None:
    """Refuse too large a set. A source calls it as soon as it knows a count."""
    for count, most, things in (n_nodes, MAX_NODES, "nodes"), (n_edges, MAX_EDGES, "edges"):
        if count > most:
            raise InputError(
                f"{name} has {count:,} {things}, and the limit is {most:,}. Load it in parts."
            )


def assemble(raw: RawGraphs, encoding: Encoding | None) -> GraphSet:
    if not (n_nodes := len(raw.graph_of_node)):
        raise InputError(f"There are no graphs in {raw.name}. Give at least one, with a node.")
    check_size(raw.name, n_nodes, raw.edges.shape[1])
    sizes = np.bincount(raw.graph_of_node, minlength=len(raw.ids))
    if not sizes.all():
        empty = raw.ids[int(sizes.argmin())]
        raise InputError(f"Graph {empty} of {raw.name} has no nodes. Remove it.")

    features, encoding = encode(raw.columns, raw.named, encoding, raw.name)
    edges = raw.edges
    if (np.diff(raw.graph_of_node) < 0).any():
        order = np.argsort(raw.graph_of_node, kind="stable")
        edges = np.argsort(order)[edges]
        features = None if features is None else features[order]
    edges = _simple_edges(edges, raw.directed)
    labels, class_names = raw.classes.sorted() if raw.classes else (None, [])
    return GraphSet(
        features=degree_features(edges, n_nodes) if features is None else features,
        edges=edges,
        node_offsets=np.concatenate([[0], np.cumsum(sizes)]),
        labels=labels,
        class_names=tuple(class_names),
        ids=tuple(raw.ids),
        encoding=encoding,
        name=raw.name,
    )


def _simple_edges(edges: NDArray[np.int64], directed: bool) -> NDArray[np.int64]:
    """Sorted, without repeats or self-loops. Packing both ends in one integer makes that a sort."""
    source, target = edges.compress(edges[0] != edges[1], axis=1)
    keys = source << 32 | target
    if not directed:
        keys = np.concatenate([keys, target << 32 | source])
    keys.sort()
    keys = keys[np.diff(keys, prepend=-1) != 0]
    return np.stack([keys >> 32, keys & 0xFFFFFFFF])
