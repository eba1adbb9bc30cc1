"""A graph from any of the forms in which users give one."""

import os
from typing import TYPE_CHECKING, TypeAlias

from qgcore.errors import InputError
from qgcore.qgrnn.hamiltonians.ising import IsingGraph
from qgcore.storage import PathLike

if TYPE_CHECKING:
    import networkx as nx

GraphLike: TypeAlias = "IsingGraph | nx.Graph | PathLike"


def as_graph(graph: GraphLike) -> IsingGraph:
    if isinstance(graph, IsingGraph):
        return graph
    if isinstance(graph, str | os.PathLike):
        from qgcore.qgrnn.hamiltonians.edge_lists import read_ising_graph

        return read_ising_graph(graph)
    if not hasattr(graph, "adj"):
        raise InputError(
            f"A graph is an IsingGraph, a NetworkX graph or an edge list's path, not "
            f"{type(graph).__name__}."
        )
    return IsingGraph.from_networkx(graph)
