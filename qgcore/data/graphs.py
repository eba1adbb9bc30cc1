"""Many graphs held in a few flat arrays."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple, NotRequired, TypedDict

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from qgcore.data import export
from qgcore.data.identity import break_ties, hash_graphs, hash_rows
from qgcore.data.skipped import Skipped, skipped_lines
from qgcore.errors import InputError
from qgcore.summaries import Displayed, abridged, counted

if TYPE_CHECKING:
    from torch_geometric.data import Data

TASKS = ("classification", "binary", "multiclass", "multilabel", "regression")
"""What ``task=`` takes. With ``classification``, the targets decide among the next three."""
DEGREE_FEATURES = (
    "log_degree",
    "min_neighbour_log_degree",
    "mean_neighbour_log_degree",
    "max_neighbour_log_degree",
)


class Encoding(TypedDict):
    """How a source's node columns become features, as plain JSON data.

    With neither attributes nor categories, the features are `DEGREE_FEATURES`.
    """

    attributes: list[str]
    categories: list[str]
    values: list[list[str]]  # of each category, in the order of its one-hot columns
    named: bool  # False where the source gave columns only an order, as TU files and PyG do
    ignored: NotRequired[list[str]]  # columns that training left out, and new graphs may have
    edges: NotRequired[Encoding]  # of the edge columns, if any are used
    neighbours: NotRequired[int]  # if positions are used; 0 where graphs bring their own edges
    edge_roles: NotRequired[dict[str, str]]  # which edge attribute is the "weight" or "length"
    task: NotRequired[str]
    targets: NotRequired[list[str]]


def feature_names(encoding: Encoding) -> tuple[str, ...]:
    """One name per feature: the attributes, then ``column=value`` for each category."""
    categories = zip(encoding["categories"], encoding["values"], strict=True)
    one_hot = [f"{column}={value}" for column, values in categories for value in values]
    return (*encoding["attributes"], *one_hot) or DEGREE_FEATURES


def edge_feature_names(encoding: Encoding) -> tuple[str, ...]:
    return feature_names(encoding["edges"]) if "edges" in encoding else ()


class GraphIndexError(InputError, IndexError):
    """A position that a set lacks. It is an `IndexError`, as that of any sequence is."""


class Structure(NamedTuple):
    """Features that were computed from the graphs' edges, for each node and each edge."""

    origin: tuple[str, int, str]  # their kind, their number and the backend that measured them
    nodes: NDArray[np.float32]
    edges: NDArray[np.float32]
    node_is_approximate: NDArray[np.bool_]
    edge_is_approximate: NDArray[np.bool_]

    @property
    def n_approximate(self) -> tuple[int, int]:
        """How many nodes, and how many undirected edges, got values that are not exact."""
        return int(self.node_is_approximate.sum()), int(self.edge_is_approximate.sum()) // 2

    def take(self, nodes: NDArray, edges: NDArray) -> Structure:
        flags = self.node_is_approximate[nodes], self.edge_is_approximate[edges]
        return Structure(self.origin, self.nodes[nodes], self.edges[edges], *flags)


@dataclass(frozen=True, eq=False, repr=False)
class GraphSet(Displayed):
    """An immutable set of graphs, as `load_graphs` returns it.

    ``len`` counts the graphs. Indexing with an integer, a slice, a list or a mask gives a `subset`,
    and iterating gives each graph as a set of one.

    Attributes:
        features: float32 (nodes, F), finite and unscaled: attributes, then one-hot node labels.
        edges: int64 (2, E), source and target as rows of ``features``, sorted by source and then
            target, with no repeats or self-loops. An undirected edge appears in both directions.
        edge_features: float32 (E, K), a row for each column of ``edges``. K may be 0.
        node_offsets: int64 (graphs + 1,). Graph ``g`` owns the nodes from ``node_offsets[g]`` up
            to ``node_offsets[g + 1]``, and has at least one.
        labels: int64 (graphs,) indices into ``class_names``, if the target is one class.
        class_names: The source's own names for its classes, as text, in sorted order.
        values: float64 (graphs, T) with NaN in gaps, if the targets are anything else.
        target_names: The T columns that are to be predicted.
        ids: The source's own name for each graph, as text.
        encoding: Give it to `load_graphs` to read other graphs into the same feature columns.
        name: Where the graphs came from.
        unused: A phrase for each thing that the source gave and that no model will see.
        skipped: The rows that gave no graph, such as molecules that do not parse.
        rows: int64 (graphs,), each graph's position among all the rows of the source.
        groups: int64 (graphs,), or None. Folds keep the graphs of a group on one side.
        structure: What a model with a ``structure`` has computed for them, or None.
    """

    features: NDArray[np.float32]
    edges: NDArray[np.int64]
    edge_features: NDArray[np.float32]
    node_offsets: NDArray[np.int64]
    labels: NDArray[np.int64] | None
    class_names: tuple[str, ...]
    values: NDArray[np.float64] | None
    target_names: tuple[str, ...]
    is_multilabel: bool
    ids: tuple[str, ...]
    encoding: Encoding
    name: str
    unused: tuple[str, ...]
    skipped: tuple[Skipped, ...]
    rows: NDArray[np.int64]
    # These two are indexed by row and shared with subsets, which training takes at every step.
    properties: pd.DataFrame
    all_smiles: pd.Series | None
    groups: NDArray[np.int64] | None = None
    structure: Structure | None = None

    def __post_init__(self) -> None:
        for value in vars(self).values():
            if isinstance(value, np.ndarray):
                value.flags.writeable = False

    def __len__(self) -> int:
        return len(self.ids)

    def __getitem__(self, indices: ArrayLike | slice) -> GraphSet:
        return self.subset(indices)

    def __iter__(self) -> Iterator[GraphSet]:
        return map(self.subset, range(len(self)))

    def __repr__(self) -> str:
        return (
            f"GraphSet({self.name!r}, graphs={len(self)}, nodes={self.n_nodes}, "
            f"features={self.n_features}, task={self.task!r})"
        )

    @property
    def headline(self) -> str:
        """The set's name and size, in words."""
        sizes = {"graph": len(self), "node": self.n_nodes, "feature": self.n_features}
        return f"{self.name}: {', '.join(counted(size, noun) for noun, size in sizes.items())}"

    @property
    def n_nodes(self) -> int:
        return self.features.shape[0]

    @property
    def n_features(self) -> int:
        return self.features.shape[1]

    @property
    def feature_names(self) -> tuple[str, ...]:
        return feature_names(self.encoding)

    @property
    def n_edge_features(self) -> int:
        return self.edge_features.shape[1]

    @property
    def edge_feature_names(self) -> tuple[str, ...]:
        return edge_feature_names(self.encoding)

    @property
    def task(self) -> str | None:
        """One of "binary", "multiclass", "multilabel" or "regression"; None without targets."""
        if self.labels is not None:
            return "binary" if len(self.class_names) <= 2 else "multiclass"
        if self.values is not None:
            return "multilabel" if self.is_multilabel else "regression"
        return None

    @property
    def targets(self) -> NDArray[np.float64] | None:
        """(graphs, T) for every task: the ``values``, or the ``labels`` as one column."""
        return self.values if self.labels is None else self.labels[:, None].astype(np.float64)

    @property
    def strata(self) -> NDArray[np.int64]:
        """What a split shares out evenly: each graph's class or, of several, its rarest."""
        if self.labels is not None:
            return self.labels
        if self.values is None or not self.is_multilabel:
            return np.zeros(len(self), np.int64)
        has = np.column_stack([self.values == 1, np.ones(len(self), bool)])
        return has[:, np.argsort(has.sum(axis=0), kind="stable")].argmax(axis=1)

    @property
    def smiles(self) -> tuple[str, ...] | None:
        """Each graph's SMILES, if they are molecules."""
        return None if self.all_smiles is None else tuple(self.all_smiles.loc[self.rows.tolist()])

    @property
    def sizes(self) -> NDArray[np.int64]:
        """The number of nodes in each graph."""
        return np.diff(self.node_offsets)

    @property
    def graph_of_node(self) -> NDArray[np.int64]:
        """Each node's graph: what PyG calls ``batch``."""
        return np.repeat(np.arange(len(self)), self.sizes)

    @cached_property
    def edge_offsets(self) -> NDArray[np.int64]:
        """Like ``node_offsets``, for the columns of ``edges``."""
        offsets = np.searchsorted(self.edges[0], self.node_offsets)
        offsets.flags.writeable = False
        return offsets

    @cached_property
    def digests(self) -> NDArray[np.uint64]:
        """A hash of each graph that ignores how its nodes are numbered, and what set it is in."""
        return hash_graphs(*self._hashed())

    @cached_property
    def identities(self) -> NDArray[np.int64]:
        """A number for each graph, which only its copies in this set share."""
        return break_ties(self.digests, *self._hashed())

    def subset(self, indices: ArrayLike | slice) -> GraphSet:
        """The graphs at ``indices`` (positions, a mask or a slice), in that order.

        The subset keeps every feature column and class name.
        """
        chosen = self._positions(indices)
        nodes, node_offsets = _gather(self.node_offsets, chosen)
        edges, edge_offsets = _gather(self.edge_offsets, chosen)
        shift = np.repeat(node_offsets[:-1] - self.node_offsets[chosen], np.diff(edge_offsets))
        part = replace(
            self,
            features=self.features.take(nodes, axis=0),
            edges=self.edges.take(edges, axis=1) + shift,
            edge_features=self.edge_features.take(edges, axis=0),
            node_offsets=node_offsets,
            labels=_pick(self.labels, chosen),
            values=_pick(self.values, chosen),
            groups=_pick(self.groups, chosen),
            structure=self.structure and self.structure.take(nodes, edges),
            rows=self.rows[chosen],
            skipped=(),
            ids=tuple(self.ids[graph] for graph in chosen.tolist()),
        )
        if "digests" in vars(self):
            vars(part)["digests"] = self.digests[chosen]
        return part

    def with_targets_of(self, order: ArrayLike) -> GraphSet:
        """The same graphs with the targets of those at ``order``, for a shuffled control."""
        chosen = self._positions(order)
        return replace(self, labels=_pick(self.labels, chosen), values=_pick(self.values, chosen))

    def without_targets(self) -> GraphSet:
        return replace(self, labels=None, values=None)

    def without_edges(self) -> GraphSet:
        edges, features = self.edges[:, :0], self.edge_features[:0]
        return replace(self, edges=edges, edge_features=features, structure=None)

    def without_edge_features(self) -> GraphSet:
        encoding = self.encoding.copy()
        encoding.pop("edges", None)
        return replace(self, edge_features=self.edge_features[:, :0], encoding=encoding)

    def to_pyg(self) -> list[Data]:
        """One PyG ``Data`` per graph: ``x``, ``edge_index``, and any ``edge_attr`` and ``y``.

        Each also has its ``graph_id``, any ``smiles``, and the names of the classes, targets and
        features, which `load_graphs` and models read back for as long as those are unchanged.
        """
        return export.to_pyg(self)

    def to_frame(self) -> pd.DataFrame:
        """A row for each graph: its id, its sizes, the source's other columns and its targets.

        Two nodes that are joined count as one edge, whatever the direction.
        """
        return export.to_frame(self)

    def _notes(self) -> list[str]:
        notes = [self.headline, self.task and f"Task: {self.task}, {abridged(self.target_names)}"]
        notes += [f"Unused: {'; '.join(self.unused)}"] * bool(self.unused)
        return [*filter(None, notes), *skipped_lines(self.skipped)]

    def _hashed(self) -> tuple[NDArray, NDArray, NDArray, NDArray]:
        links = (
            hash_rows(self.edge_features)
            if self.n_edge_features
            else np.zeros(self.edges.shape[1], np.uint64)
        )
        return hash_rows(self.features), self.edges, links, self.node_offsets

    def _positions(self, indices: ArrayLike | slice) -> NDArray[np.int64]:
        picks = indices if isinstance(indices, slice) else np.ravel(indices)
        if isinstance(picks, np.ndarray) and not picks.size:
            picks = slice(0)
        try:
            return np.arange(len(self))[picks]
        except IndexError as error:
            raise GraphIndexError(
                f"Cannot choose those graphs: {error}. Use whole numbers from 0 to "
                f"{len(self) - 1}, or a mask with one truth value for each graph."
            ) from error


def _pick(array: NDArray | None, chosen: NDArray) -> NDArray | None:
    return None if array is None else array[chosen]


def _gather(offsets: NDArray, chosen: NDArray) -> tuple[NDArray, NDArray]:
    """The positions inside the chosen spans, end to end, and the offsets that they then have."""
    starts = offsets[chosen]
    lengths = offsets[chosen + 1] - starts
    packed = np.concatenate([[0], np.cumsum(lengths)])
    return np.arange(packed[-1]) + np.repeat(starts - packed[:-1], lengths), packed
