"""The classical control: the odds that a random walk returns to a node, or ends across an edge."""

import numpy as np

from qgcore.errors import InputError
from qgcore.progress import report
from qgcore.qfe.structure.adjacency import Adjacency
from qgcore.qfe.structure.columns import Columns

SHORTEST_WALK = 3
"""Two Ising steps see cycles of up to five nodes, and so do walks of three and four hops."""
ENTRIES_AT_ONCE = 2**22
PROGRESS = "Walking"


def walk_features(graph: Adjacency, steps: int) -> Columns:
    """An edge has the geometric mean of its two directions' odds."""
    if (graph.weights < 0).any():
        raise InputError(
            f"A random walk follows edges in proportion to their weights, and one is "
            f"{graph.weights.min():g}. Use weights of at least 0."
        )
    strengths = np.bincount(graph.sources, graph.weights, graph.n_nodes)
    scales = np.where(strengths, strengths, 1) ** -0.5
    hop = graph.matrix(graph.weights * scales[graph.sources] * scales[graph.targets])
    columns = Columns.blank(graph, steps)
    of_nodes, of_edges = np.split(columns.values, [graph.n_nodes])

    # A node reaches no more nodes than it has walks, nor more than its component holds.
    links, reach = graph.matrix(np.ones(len(graph.targets))), np.ones(graph.n_nodes)
    for _ in range(SHORTEST_WALK + steps - 1):
        reach = np.minimum(1 + links @ reach, np.bincount(graph.components)[graph.components])
    starts = np.unique(reach.cumsum() // ENTRIES_AT_ONCE, return_index=True)[1]
    for start, end in zip(starts, [*starts[1:], graph.n_nodes], strict=False):
        report(PROGRESS, start, graph.n_nodes)
        edges, odds = slice(*graph.offsets[[start, end]]), hop[start:end]
        for _ in range(SHORTEST_WALK - 2):
            odds = odds @ hop
        for column in range(steps):
            odds = odds @ hop
            of_nodes[start:end, column] = odds.diagonal(start)
            if edges.stop > edges.start:
                of_edges[edges, column] = odds[graph.sources[edges] - start, graph.targets[edges]]
    report(PROGRESS, graph.n_nodes, graph.n_nodes)
    return columns
