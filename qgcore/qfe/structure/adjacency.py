"""An undirected graph with weights, checked and sorted, and the balls around its nodes."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components

from qgcore.compiling import compiled
from qgcore.errors import InputError

ABSENT = -1
"""Stands for no node among a ball's members, and for no edge between two of them."""


class Balls(NamedTuple):
    """Around each of several centres, all the nodes within some number of hops."""

    members: np.ndarray
    """(balls, most nodes): nearest first, and then `ABSENT`."""
    sizes: np.ndarray
    """(balls, radius + 1): how many members lie within 0 hops, 1 hop, and so on."""
    is_cut: np.ndarray
    """Whether the ball stops short of the radius, because the next shell did not fit."""


@dataclass(frozen=True, eq=False)
class Adjacency:
    """Each edge is held in both directions, sorted by source and then target."""

    n_nodes: int
    sources: np.ndarray
    targets: np.ndarray
    weights: np.ndarray
    mirrors: np.ndarray
    """For each edge, the place of its reverse."""

    @classmethod
    def of(cls, edges: ArrayLike, n_nodes: int, weights: ArrayLike | None = None) -> Self:
        """From PyG's ``edge_index``. Self-loops are dropped, and repeats count once."""
        sources, targets = _checked_edges(edges, n_nodes)
        given = _checked_weights(weights, sources, targets)
        is_link = sources != targets
        keys, places = np.unique((sources * n_nodes + targets)[is_link], return_inverse=True)
        means = np.bincount(places, given[is_link]) / np.bincount(places)
        sources, targets = np.divmod(keys, max(1, n_nodes))
        reversed_keys = targets * n_nodes + sources
        mirrors = np.searchsorted(keys, reversed_keys).clip(max=len(keys) - 1)
        back = means[mirrors]
        is_paired = (keys[mirrors] == reversed_keys) & (abs(means - back) <= 1e-5 * abs(back))
        if not is_paired.all():
            edge = is_paired.argmin()
            raise InputError(
                f"The edge from node {sources[edge]} to node {targets[edge]} is directed: it has "
                "no reverse of the same weight. A coupling has no direction, so make the graph "
                "undirected first, as PyG's ToUndirected does."
            )
        return cls(n_nodes, sources, targets, means / 2 + back / 2, mirrors)

    @cached_property
    def offsets(self) -> np.ndarray:
        """Node ``i`` is the source of the edges from ``offsets[i]`` up to ``offsets[i + 1]``."""
        return np.searchsorted(self.sources, np.arange(self.n_nodes + 1))

    @cached_property
    def upwards(self) -> np.ndarray:
        """The place of one direction of each edge."""
        return np.flatnonzero(self.sources < self.targets)

    @cached_property
    def components(self) -> np.ndarray:
        """For each node, the number of its connected component."""
        return connected_components(self.matrix(np.ones(len(self.targets))), connection="strong")[1]

    def matrix(self, values: np.ndarray) -> csr_array:
        return csr_array((values, self.targets, self.offsets), (self.n_nodes, self.n_nodes))

    def places(self, sources: ArrayLike, targets: ArrayLike) -> np.ndarray:
        """The place of the edge between each pair of nodes, or `ABSENT`."""
        first, second = np.broadcast_arrays(sources, targets)
        pairs = (ends.astype(np.int64).ravel() for ends in (first, second))
        return _places(self.offsets, self.targets, *pairs).reshape(first.shape)

    def balls(self, centres: np.ndarray, radius: int, most: int | np.ndarray) -> Balls:
        """The widest ball of at most ``most`` nodes around each row of ``centres``.

        A shell is taken whole or not at all, so no ball depends on how the nodes are numbered.
        """
        limits = np.zeros(len(centres), np.int64) + most
        members = np.full((len(centres), limits.max(initial=centres.shape[1])), ABSENT)
        members[:, : centres.shape[1]] = centres
        sizes = np.full((len(centres), radius + 1), centres.shape[1])
        return Balls(members, sizes, _grow(self.offsets, self.targets, limits, members, sizes))


@compiled()
def find_edge(offsets: Any, targets: Any, source: int, target: int) -> int:
    low, high = offsets[source], offsets[source + 1]
    while low < high:
        middle = (low + high) // 2
        if targets[middle] == target:
            return middle
        low, high = (middle + 1, high) if targets[middle] < target else (low, middle)
    return ABSENT


@compiled()
def is_among(node: int, members: Any, count: int) -> bool:
    for place in range(count):  # noqa: SIM110 (Numba has no generator expressions)
        if members[place] == node:
            return True
    return False


@compiled()
def _places(offsets: Any, targets: Any, first: Any, second: Any) -> Any:
    places = np.empty_like(first)
    for k in range(len(first)):
        places[k] = ABSENT if first[k] < 0 else find_edge(offsets, targets, first[k], second[k])
    return places


@compiled()
def _grow(offsets: Any, targets: Any, limits: Any, members: Any, sizes: Any) -> Any:
    is_cut = np.zeros(len(members), np.bool_)
    for ball in range(len(members)):
        own, start, count = members[ball], 0, sizes[ball, 0]
        for hops in range(1, sizes.shape[1]):
            end = count
            for node in own[start:end]:
                for neighbour in targets[offsets[node] : offsets[node + 1]]:
                    if is_among(neighbour, own, count):
                        continue
                    if count == limits[ball]:
                        is_cut[ball] = True
                        break
                    own[count] = neighbour
                    count += 1
            if is_cut[ball]:
                own[end:], count = ABSENT, end
            start, sizes[ball, hops] = end, count
    return is_cut


def _checked_edges(edges: ArrayLike, n_nodes: int) -> np.ndarray:
    ends = np.asarray(edges)
    if not ends.size:
        return np.empty((2, 0), np.int64)
    is_table = ends.ndim == 2 and len(ends) == 2 and ends.dtype.kind in "iu"
    if not is_table or ends.min() < 0 or ends.max() >= n_nodes:
        raise InputError(
            f"The edges must be two rows of whole numbers from 0 to {n_nodes - 1}, as PyG's "
            f"edge_index is, not {ends.dtype} of shape {ends.shape} from {ends.min()} to "
            f"{ends.max()}."
        )
    return ends.astype(np.int64, copy=False)


def _checked_weights(
    weights: ArrayLike | None, sources: np.ndarray, targets: np.ndarray
) -> np.ndarray:
    values = np.ones(len(sources)) if weights is None else np.asarray(weights, float).ravel()
    if len(values) != len(sources):
        raise InputError(
            f"{len(sources):,} edges need one weight each, not {len(values):,} in all."
        )
    if not (is_finite := np.isfinite(values)).all():
        edge = is_finite.argmin()
        raise InputError(
            f"The edge from node {sources[edge]} to node {targets[edge]} has the weight "
            f"{values[edge]}, which is not finite. Fill it in, or remove the edge."
        )
    return values
