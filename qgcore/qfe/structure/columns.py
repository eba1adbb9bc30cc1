"""The features that a graph's structure gives, while they are being filled in."""

from typing import NamedTuple, Self

import numpy as np

from qgcore.qfe.structure.adjacency import Adjacency


class Columns(NamedTuple):
    """A row for each node and then for each edge of an `Adjacency`, and a column for each step."""

    values: np.ndarray
    is_approximate: np.ndarray
    """For each row, whether some value came from less than all that it depends on."""

    @classmethod
    def blank(cls, graph: Adjacency, steps: int) -> Self:
        rows = graph.n_nodes + len(graph.sources)
        return cls(np.zeros((rows, steps), np.float32), np.zeros(rows, bool))
