"""Making one set of graphs that come one by one, as PyG's and NetworkX's do."""

from collections.abc import Callable

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from qgcore.data.assembly import check_size
from qgcore.data.tables.table import Table


def concatenate(name: str, sizes: list[int], edge_lists: list[NDArray]) -> tuple[NDArray, NDArray]:
    """Each node's graph, and all edges with their ends numbered across the graphs."""
    counts = [edges.shape[1] for edges in edge_lists]
    check_size(name, sum(sizes), sum(counts))
    shift = np.repeat(np.cumsum(sizes) - sizes, counts)
    return np.repeat(np.arange(len(sizes)), sizes), np.concatenate(edge_lists, axis=1) + shift


def locator(graph_of_node: NDArray, key: Callable[[int, int], object]) -> Callable[[int], str]:
    """Words a row's place as its graph, and the ``key`` of its node there."""

    def locate(row: int) -> str:
        graph = int(graph_of_node[row])
        return f"graph {graph}, node {key(graph, row - int(graph_of_node.searchsorted(graph)))!r}"

    return locate


def graph_table(frame: pd.DataFrame, name: str) -> Table:
    """A table with a row for each graph."""
    return Table.from_frame(frame, name, lambda row: f"graph {row}")
