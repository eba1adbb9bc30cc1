"""What a source of graphs is asked for, and what it gives."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from qgcore.data.encoding import Column
from qgcore.data.graphs import Encoding
from qgcore.data.skipped import Skipped
from qgcore.data.tables.table import Table, listing
from qgcore.errors import InputError

MAX_NODES = 10_000_000
MAX_EDGES = 50_000_000


@dataclass(frozen=True)
class ReadOptions:
    """The arguments of `load_graphs`. An ``encoding`` means graphs for a trained model."""

    encoding: Encoding | None = None
    target: str | Sequence[str] | None = None
    task: str | None = None
    smiles: str | None = None
    features: str | Sequence[str] | None = None
    neighbours: int | None = None

    def uses(self, part: Literal["edges", "neighbours"]) -> bool:
        """Whether edge columns, or positions, matter: not to a model trained without them."""
        return self.encoding is None or part in self.encoding


@dataclass(frozen=True)
class RawGraphs:
    """Graphs as a source gives them: nodes in any order, edges repeated or one way only."""

    name: str
    ids: Sequence[str]
    graph_of_node: NDArray[np.int64]
    edges: NDArray[np.int64]
    columns: list[Column]
    properties: Table
    """A row for each graph."""
    targets: Sequence[str] | None
    """The properties that the format means to be predicted, or None if their names must tell."""
    named: bool = False
    directed: bool = False
    edge_columns: list[Column] = field(default_factory=list)
    edges_named: bool = False
    unused: Sequence[str] = ()
    labels: Table | None = None
    """The caller's own, which hold the targets in place of ``properties``."""
    neighbours: int | None = None
    """If the nodes have positions, how many nearest ones each was joined to."""
    smiles: Sequence[str] | None = None
    rows: NDArray[np.int64] | None = None
    skipped: Sequence[Skipped] = ()
    # Graphs that were a `GraphSet` before keep these, unless other targets are asked for.
    task: str | None = None
    class_names: Sequence[str] = ()
    encoding: Encoding | None = None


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


def node_level_error(evidence: str) -> InputError:
    return InputError(
        f"{evidence}, which makes a node-level task. qgcore's models predict whole graphs only. "
        "For nodes, put the layer qgcore.QFE in a PyG network of your own."
    )
