"""Making one set of graphs that come one by one, as PyG's and NetworkX's do."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from qgcore.data.assembly import check_size
from qgcore.data.tables.table import Coded, Table
from qgcore.errors import InputError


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
