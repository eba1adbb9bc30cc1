"""Telling which graphs are the same, however their nodes are numbered.

Copies always get equal hashes. Other graphs rarely do, and then they are only kept together in a
fold, which costs nothing in honesty.
"""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

ROUNDS = 6
MOST_NODES_FOR_PAIRS = 64
_ROUNDS_FOR_LARGE_TIES = 100
_VALUES_AT_ONCE = 1 << 20

Hashes = NDArray[np.uint64]


def hash_rows(matrix: NDArray) -> Hashes:
    """A hash of each row's values."""
    weights = _mix(np.arange(1, matrix.shape[1] + 1, dtype=np.uint64))
    blocks = np.array_split(matrix, matrix.size // _VALUES_AT_ONCE + 1)
    # Adding zero turns -0.0 into 0.0.
    sums = [(block.astype(np.float32) + 0).view(np.uint32) @ weights for block in blocks]
    return _mix(np.concatenate(sums))


def hash_graphs(
    nodes: Hashes, edges: NDArray, links: Hashes, offsets: NDArray, rounds: int = ROUNDS
) -> Hashes:
    """The Weisfeiler-Lehman hash of each graph, from those of its ``nodes`` and ``links``."""
    for _ in range(rounds):
        around = np.zeros_like(nodes)
        np.add.at(around, edges[0], _mix(nodes[edges[1]] + links))
        np.add.at(around, edges[1], _mix(nodes[edges[0]] * np.uint64(3) + links))
        nodes = _mix(_mix(nodes) + around)
    return np.add.reduceat(nodes, offsets[:-1]) if len(nodes) else nodes


def break_ties(
    digests: Hashes, nodes: Hashes, edges: NDArray, links: Hashes, offsets: NDArray
) -> NDArray[np.int64]:
    """Number the distinct graphs, looking closer at those that share a `hash_graphs` digest."""
    closer = np.zeros_like(digests)
    spans = np.searchsorted(edges[0], offsets)
    seen: dict[bytes, np.uint64] = {}
    for graph in np.flatnonzero(pd.Index(digests).duplicated(keep=False)):
        own = slice(spans[graph], spans[graph + 1])
        parts = (
            nodes[offsets[graph] : offsets[graph + 1]],
            edges[:, own] - offsets[graph],
            links[own],
        )
        if (key := b"".join(part.tobytes() for part in parts)) not in seen:
            seen[key] = _closer_hash(*parts)
        closer[graph] = seen[key]
    return pd.factorize(digests + closer)[0]


def _closer_hash(nodes: Hashes, edges: NDArray, links: Hashes) -> np.uint64:
    """Colours pairs of nodes, which tells apart regular graphs of one size and degree."""
    n = len(nodes)
    if n > MOST_NODES_FOR_PAIRS:
        return hash_graphs(nodes, edges, links, np.array([0, n]), _ROUNDS_FOR_LARGE_TIES)[0]
    pairs, adjacency = np.diag(nodes), np.zeros((n, n), np.float32)
    pairs[*edges], adjacency[*edges] = _mix(links), 1
    # Strongly regular graphs differ only in the edges among each pair's common neighbours.
    common = adjacency[:, None] * adjacency
    pairs += (common @ adjacency * common).sum(axis=2).astype(np.uint64)
    for _ in range(n.bit_length()):
        mixed = _mix(pairs)
        pairs = mixed + mixed @ _mix(mixed)
    return _mix(pairs).sum()


def _mix(values: Hashes) -> Hashes:
    """SplitMix64's scrambler. Saved models hold its results, so it must not change."""
    values = values + np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in (30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB):
        values ^= values >> np.uint64(shift)
        values *= np.uint64(factor)
    return values ^ values >> np.uint64(31)
