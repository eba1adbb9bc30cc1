"""Which of a source's node and edge columns become features."""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from qgcore.data.encoding import Column, encode, fit_encoding, left_out, titles
from qgcore.data.graphs import Encoding, edge_feature_names
from qgcore.data.leaks import find_leaks
from qgcore.data.raw import RawGraphs, ReadOptions, mention
from qgcore.data.tables.table import choose_columns, name_key
from qgcore.data.targets import Targets
from qgcore.errors import InputError

Matrix = NDArray[np.float32] | None
_ROLES = dict.fromkeys(["weight", "weights", "edgeweight", "edgeweight0"], "weight")
_ROLES["edgelength"] = "length"


class ColumnGroup(NamedTuple):
    """The columns of the nodes, or those of the edges."""

    kind: str
    columns: list[Column]
    named: bool
    owners: NDArray[np.int64]  # each row's graph
    one_way: NDArray[np.int64] | None = None  # of edges listed both ways, one row for each

    def leaks(self, targets: Targets) -> dict[int, str]:
        found = find_leaks(self.columns, self.owners, targets.by_name())
        if (rows := self.one_way) is None or all(column.is_vouched for column in self.columns):
            return found
        halves = [each._replace(table=each.table.part([each.name], rows)) for each in self.columns]
        return found | find_leaks(halves, self.owners[rows], {})

    @property
    def titles(self) -> list[str]:
        return titles(self.columns, self.named)

    def phrases(self, reasons: dict[int, str]) -> list[str]:
        names = self.titles
        return [f"{self.kind} column {names[i]!r} ({reason})" for i, reason in reasons.items()]


def select_features(
    raw: RawGraphs, options: ReadOptions, targets: Targets
) -> tuple[Matrix, Matrix, Encoding, list[str]]:
    """Node features, edge features, their encoding, and a phrase for each column left out.

    An earlier encoding of the same graphs is kept, unless it holds their new targets.
    """
    nodes = ColumnGroup("node", raw.columns, raw.named, raw.graph_of_node)
    edges = ColumnGroup("edge", raw.edge_columns, raw.edges_named, raw.graph_of_node[raw.edges[0]])
    if options.encoding is not None:
        return _as_trained(nodes, edges, options.encoding, raw.name)

    upwards = np.flatnonzero(raw.edges[0] < raw.edges[1]) if raw.edge_columns else None
    if upwards is not None and 2 * len(upwards) == len(edges.owners):
        edges = edges._replace(one_way=upwards)
    _check_added_columns(raw, targets)
    chosen = None
    if options.features is not None and raw.smiles is None:
        chosen = choose_columns(options.features, nodes.titles + edges.titles, raw.name)
    left = _to_leave(nodes, targets, chosen), _to_leave(edges, targets, chosen)
    if raw.encoding is not None and not any(left):
        features, edge_features, encoding, unused = _as_trained(
            nodes, edges, raw.encoding.copy(), raw.name
        )
    else:
        features, encoding = fit_encoding(nodes.columns, nodes.named, left[0])
        edge_features, unused = None, nodes.phrases(left[0]) + edges.phrases(left[1])
        if len(edges.owners) and len(left[1]) < len(edges.columns):
            edge_features, encoding["edges"] = fit_encoding(edges.columns, edges.named, left[1])
            if roles := _roles(edges, encoding["edges"]):
                encoding["edge_roles"] = roles
    if raw.neighbours is not None:
        encoding["neighbours"] = raw.neighbours
    if targets.task:
        encoding["task"], encoding["targets"] = targets.task, list(targets.names)
    return features, edge_features, encoding, unused


def _roles(edges: ColumnGroup, encoding: Encoding) -> dict[str, str]:
    """The encoding forgets the names of PyG's columns, so it is told which of them matter."""
    return {
        _ROLES[name_key(column.name)]: title
        for column, title in zip(edges.columns, edges.titles, strict=True)
        if name_key(column.name) in _ROLES and title in encoding["attributes"]
    }


def _check_added_columns(raw: RawGraphs, targets: Targets) -> None:
    """Refuse a column of a table of molecules that was named as a feature and is the answer."""
    added = [
        Column(raw.properties, each.name) for each in raw.columns if each.table is raw.properties
    ]
    reasons = find_leaks(added, np.arange(len(raw.ids)), targets.by_name())
    for position, column in enumerate(added):
        reason = "it is a target" if column.name in targets.columns else reasons.get(position)
        if reason:
            raise InputError(f"{column.name!r} cannot be a feature ({reason}). Leave it out.")


def _to_leave(
    group: ColumnGroup, targets: Targets, chosen: Collection[str] | None
) -> dict[int, str]:
    """Columns that the user chose are taken at their word, but a target is never a feature."""
    own = [
        position
        for position, column in enumerate(group.columns)
        if (id(column.table), column.name) in targets.sources
    ]
    if clashes := [
        title for i, title in enumerate(group.titles) if i in own and title in (chosen or ())
    ]:
        raise InputError(f"{clashes[0]!r} is a target, so it cannot be a feature. Leave it out.")
    if chosen is None:
        reasons = group.leaks(targets)
    else:
        reasons = {i: "not chosen" for i, title in enumerate(group.titles) if title not in chosen}
    return reasons | dict.fromkeys(own, "it is the target")


def _as_trained(
    nodes: ColumnGroup, edges: ColumnGroup, encoding: Encoding, source: str
) -> tuple[Matrix, Matrix, Encoding, list[str]]:
    features, unused = _encoded(nodes, encoding, source)
    if "edges" not in encoding:
        return features, None, encoding, unused + mention("edge column", edges.titles)
    if not len(edges.owners):
        return (
            features,
            np.empty((0, len(edge_feature_names(encoding))), np.float32),
            encoding,
            unused,
        )
    edge_features, more = _encoded(edges, encoding["edges"], source)
    return features, edge_features, encoding, unused + more


def _encoded(group: ColumnGroup, encoding: Encoding, source: str) -> tuple[Matrix, list[str]]:
    ignored = left_out(group.columns, group.named, encoding)
    kept = [column for position, column in enumerate(group.columns) if position not in ignored]
    features = encode(kept, group.named, encoding, f"The {group.kind}s of {source}")
    return features, group.phrases(dict.fromkeys(ignored, "training left it out"))
