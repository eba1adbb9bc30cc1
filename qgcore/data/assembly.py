"""The last step for every source of graphs: from what it holds to a `GraphSet`."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from qgcore.data.encoding import Column, degree_features, encode, fit_encoding, left_out, titles
from qgcore.data.graphs import Encoding, GraphSet
from qgcore.data.leaks import find_leaks
from qgcore.data.tables.table import Coded, Table, listing
from qgcore.data.targets import read_classes, usual_targets
from qgcore.errors import InputError
from qgcore.summaries import counted

MAX_NODES = 10_000_000
MAX_EDGES = 50_000_000


@dataclass(frozen=True)
class RawGraphs:
    """Graphs as a source gives them: nodes in any order, edges repeated or one way only.

    ``properties`` has a row for each graph. ``targets`` are the columns of it that the format
    means to be predicted, or None if their names must tell.
    """

    name: str
    ids: Sequence[str]
    graph_of_node: NDArray[np.int64]
    edges: NDArray[np.int64]
    columns: list[Column]
    properties: Table
    targets: Sequence[str] | None
    named: bool = False
    directed: bool = False
    unused: Sequence[str] = ()


def mention(kind: str, names: Sequence[str]) -> list[str]:
    """One phrase for `GraphSet.unused`, or none if there are no ``names``."""
    return [f"{kind}{'s' * (len(names) > 1)} {listing(names, 20)}"] if names else []


def check_size(name: str, n_nodes: int = 0, n_edges: int = 0) -> None:
    """Refuse too large a set. A source calls it as soon as it knows a count."""
    for count, most, things in (n_nodes, MAX_NODES, "nodes"), (n_edges, MAX_EDGES, "edges"):
        if count > most:
            raise InputError(
                f"{name} has {count:,} {things}, and the limit is {most:,}. Load it in parts."
            )


def assemble(raw: RawGraphs, encoding: Encoding | None, fresh_labels: bool = False) -> GraphSet:
    """With ``fresh_labels``, the ``encoding`` is kept only if none of its columns repeats them."""
    if not (n_nodes := len(raw.graph_of_node)):
        raise InputError(f"There are no graphs in {raw.name}. Give at least one, with a node.")
    check_size(raw.name, n_nodes, raw.edges.shape[1])
    sizes = np.bincount(raw.graph_of_node, minlength=len(raw.ids))
    if not sizes.all():
        empty = raw.ids[int(sizes.argmin())]
        raise InputError(f"Graph {empty} of {raw.name} has no nodes. Remove it.")

    table, predicting = raw.properties, encoding is not None and not fresh_labels
    targets = usual_targets(table, predicting) if raw.targets is None else raw.targets
    classes = read_classes(table, targets, predicting)
    features, encoding, unused = _node_features(raw, encoding, classes, targets, predicting)
    unused += mention("graph column", [name for name in table.columns if name not in targets])
    if loops := int((raw.edges[0] == raw.edges[1]).sum()):
        unused.append(counted(loops, "self-loop"))
    edges = raw.edges
    if (np.diff(raw.graph_of_node) < 0).any():
        order = np.argsort(raw.graph_of_node, kind="stable")
        edges = np.argsort(order)[edges]
        features = None if features is None else features[order]
    edges = _simple_edges(edges, raw.directed)
    labels, class_names = classes or (None, [])
    return GraphSet(
        features=degree_features(edges, n_nodes) if features is None else features,
        edges=edges,
        node_offsets=np.concatenate([[0], np.cumsum(sizes)]),
        labels=labels,
        class_names=tuple(class_names),
        ids=tuple(raw.ids),
        encoding=encoding,
        name=raw.name,
        unused=(*unused, *raw.unused),
    )


def _node_features(
    raw: RawGraphs,
    encoding: Encoding | None,
    classes: Coded | None,
    targets: Sequence[str],
    predicting: bool,
) -> tuple[NDArray[np.float32] | None, Encoding, list[str]]:
    """The features, their encoding, and a phrase for each column that is left out."""
    names = titles(raw.columns, raw.named)
    if encoding is not None and predicting:
        leaks = dict.fromkeys(left_out(raw.columns, raw.named, encoding), "training left it out")
    else:
        known = {targets[0]: classes.codes.astype(float)} if classes else {}
        leaks = find_leaks(raw.columns, raw.graph_of_node, known)
    if encoding is None or (leaks and not predicting):
        features, encoding = fit_encoding(raw.columns, raw.named, leaks)
    else:
        kept = [column for position, column in enumerate(raw.columns) if position not in leaks]
        features = encode(kept, raw.named, encoding, raw.name)
    return features, encoding, [f"node column {names[i]!r} ({why})" for i, why in leaks.items()]


def _simple_edges(edges: NDArray[np.int64], directed: bool) -> NDArray[np.int64]:
    """Sorted, without repeats or self-loops. Packing both ends in one integer makes that a sort."""
    source, target = edges.compress(edges[0] != edges[1], axis=1)
    keys = source << 32 | target
    if not directed:
        keys = np.concatenate([keys, target << 32 | source])
    keys.sort()
    keys = keys[np.diff(keys, prepend=-1) != 0]
    return np.stack([keys >> 32, keys & 0xFFFFFFFF])
