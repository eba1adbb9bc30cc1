"""Graphs as tensors, with each sparse matrix built once however many layers use it."""

from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from qgcore.data import GraphSet
from qgcore.gnn.ops import Links, aggregate, graph_maxima


class Batch:
    """A `GraphSet` on a device. Messages flow from ``edge_index[0]`` to ``edge_index[1]``."""

    def __init__(
        self,
        graphs: GraphSet,
        device: torch.device | str = "cpu",
        dtype: torch.dtype = torch.float32,
    ) -> None:
        self.graphs, self.device, self.dtype = graphs, device, dtype
        self.features = self._reals(graphs.features)
        self.edge_index = self._indices(graphs.edges)
        self.sizes = self._reals(graphs.sizes)

    @cached_property
    def structure(self) -> Tensor:
        assert self.graphs.structure is not None
        return self._reals(self.graphs.structure.nodes)

    @cached_property
    def edge_features(self) -> Tensor:
        return self._reals(self.graphs.edge_features)

    @cached_property
    def edges_at_nodes(self) -> Tensor:
        """At each node, the sum of its incoming edges' features."""
        edges = torch.arange(self.edge_index.shape[1], device=self.device)
        incidence = self.neighbour_sum._replace(sources=edges)
        return aggregate(self.edge_features, incidence)

    @cached_property
    def graph_of_node(self) -> Tensor:
        return self._indices(self.graphs.graph_of_node)

    @cached_property
    def neighbour_sum(self) -> Links:
        return self._links(self.edge_index, np.ones(self.edge_index.shape[1]))

    @cached_property
    def neighbour_mean(self) -> Links:
        targets = self.graphs.edges[1]
        return self._links(self.edge_index, 1 / np.bincount(targets)[targets])

    @cached_property
    def normalised(self) -> Links:
        """Kipf and Welling's D^−½ (A + I) D^−½."""
        edges, nodes = self.graphs.edges, np.arange(self.graphs.n_nodes)
        looped = np.hstack([edges, [nodes, nodes]])
        scale = np.bincount(looped[1]) ** -0.5
        return self._links(self._indices(looped), scale[looped[0]] * scale[looped[1]])

    def pool(self, x: Tensor, pooling: str, sizes: Tensor | None = None) -> Tensor:
        """One row for each graph. ``"mean+max"`` sets the two poolings side by side.

        Given ``sizes``, a sum is scaled to that of so many nodes.
        """
        kinds, pooled = pooling.split("+"), {}
        if "max" in kinds:
            pooled["max"] = graph_maxima(x, self._node_offsets)
        if kinds != ["max"]:
            sums = aggregate(x, self._membership)
            pooled["mean"] = sums / self.sizes[:, None]
            pooled["sum"] = sums if sizes is None else pooled["mean"] * sizes[:, None]
        return torch.cat([pooled[kind] for kind in kinds], dim=1)

    @cached_property
    def _node_offsets(self) -> Tensor:
        return self._indices(self.graphs.node_offsets)

    @cached_property
    def _membership(self) -> Links:
        nodes = torch.arange(self.graphs.n_nodes, device=self.device)
        ones = self.features.new_ones(len(nodes))
        return Links(nodes, self.graph_of_node, ones, len(self.graphs))

    def _links(self, edges: Tensor, weights: np.ndarray) -> Links:
        return Links(edges[0], edges[1], self._reals(weights), self.graphs.n_nodes)

    def _reals(self, values: np.ndarray) -> Tensor:
        return torch.tensor(values, dtype=self.dtype, device=self.device)

    def _indices(self, values: np.ndarray) -> Tensor:
        return torch.tensor(np.ascontiguousarray(values), device=self.device)
