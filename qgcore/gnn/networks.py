"""The classical networks, from embedded nodes to each graph's raw outputs."""

from collections.abc import Sequence
from typing import cast

import numpy as np
import torch
from torch import Tensor, nn

from qgcore.data import GraphSet
from qgcore.gnn.architecture import Architecture
from qgcore.gnn.batch import Batch
from qgcore.gnn.convolutions import GINEConv, make_convolution
from qgcore.gnn.ops import relu_dropout

# Both are in units of the deviation of a node's own noise.
SHARED_NOISE = 0.7
"""What a graph's nodes have in common, because they share circuits or a readout bias."""
GAIN_ERRORS = (-5.0, 2.0)
"""Gate errors shrink every signal, and mitigation may overshoot."""
SIZE_DEVIATIONS = 4


class Network(nn.Module):
    sees_edges: bool
    """Whether there are edge features, and it reads them."""

    def fit(self, graphs: GraphSet) -> None:
        """Set whatever is fixed by the training graphs, and not learned."""

    def opinions(self, x: Tensor, batch: Batch) -> Tensor:
        """(members, graphs, outputs). Each is trained alone, and `forward` is their mean."""
        return self(x, batch)[None]


class Ensemble(Network):
    """Networks that start from different weights. Their errors differ, so the mean has less."""

    def __init__(self, members: Sequence[Network]) -> None:
        super().__init__()
        self.members = nn.ModuleList(members)
        self.sees_edges = members[0].sees_edges

    def fit(self, graphs: GraphSet) -> None:
        for member in self.members:
            cast(Network, member).fit(graphs)

    def opinions(self, x: Tensor, batch: Batch) -> Tensor:
        return torch.stack([member(x, batch) for member in self.members])

    def forward(self, x: Tensor, batch: Batch) -> Tensor:
        return self.opinions(x, batch).mean(dim=0)


class PlainNetwork(Network):
    """The paper's: PyG's ``BasicGNN``, with a last layer as wide as the outputs, then pooling."""

    def __init__(
        self, shape: Architecture, in_features: int, edge_features: int, n_outputs: int
    ) -> None:
        super().__init__()
        self.shape = shape
        widths = [in_features, *[shape.hidden] * (shape.layers - 1), n_outputs]
        self.convs = nn.ModuleList(
            make_convolution(
                shape.conv, widths[layer], widths[layer + 1], shape.dropout, edge_features
            )
            for layer in range(shape.layers)
        )
        self.sees_edges = bool(edge_features) and isinstance(self.convs[0], GINEConv)

    def forward(self, x: Tensor, batch: Batch) -> Tensor:
        *inner, last = self.convs
        for conv in inner:
            x = relu_dropout(conv(x, batch), self.shape.dropout * self.training)
        return batch.pool(last(x, batch), self.shape.pooling)


class ResidualNetwork(Network):
    """The default: residual convolutions with batch norm, and a small MLP on top.

    Each node enters with the sum of its edges' features, so they reach any convolution. The MLP
    sees the graph's size and its pooled nodes, both before and after the convolutions.

    Training teaches nothing about sizes far from its own. So a size outside ``size_range`` counts
    as the nearest one inside it, in sums over nodes too.
    """

    size_range: Tensor
    gain: Tensor
    shift: Tensor

    def __init__(
        self, shape: Architecture, in_features: int, edge_features: int, n_outputs: int
    ) -> None:
        super().__init__()
        self.shape = shape
        self.register_buffer("size_range", torch.tensor([0, torch.inf]))
        hidden, self.sees_edges = shape.hidden, bool(edge_features)
        self.entry = nn.Sequential(
            nn.Linear(in_features + edge_features, hidden, bias=False),
            nn.BatchNorm1d(hidden),
            nn.ReLU(inplace=True),
        )
        self.convs = nn.ModuleList(
            make_convolution(shape.conv, hidden, hidden, shape.dropout, edge_features)
            for _ in range(shape.layers)
        )
        self.norms = nn.ModuleList(nn.BatchNorm1d(hidden) for _ in self.convs)
        pooled = 2 * hidden * len(shape.pooling.split("+")) + 1
        self.register_buffer("gain", torch.ones(pooled))
        self.register_buffer("shift", torch.zeros(pooled))
        # Batch norm here would make each graph's answer depend on the rest of its batch, which
        # costs a regression much of its precision.
        self.head = nn.Sequential(
            nn.Linear(pooled, 2 * hidden), nn.ReLU(inplace=True), nn.Linear(2 * hidden, n_outputs)
        )

    def fit(self, graphs: GraphSet) -> None:
        """Note the range of the graphs' sizes, and bring the MLP's inputs to about one scale."""
        logs = np.log(graphs.sizes)
        limits = np.exp(logs.mean() + SIZE_DEVIATIONS * logs.std() * np.array([-1, 1]))
        self.size_range.copy_(torch.from_numpy(limits))
        gains = {"sum": 1 / graphs.sizes.mean(), "mean": 1.0, "max": 0.5}
        before = np.repeat(
            [gains[kind] for kind in self.shape.pooling.split("+")], self.shape.hidden
        )
        self.gain.copy_(torch.from_numpy(np.hstack([before, before / 2, 1])))
        self.shift[-1] = -logs.mean()
        if not np.ptp(graphs.features, axis=0).any():
            # Batch norm would pass on only noise. Nodes that start at 1 sum to their degrees.
            norm = self.entry[1]
            nn.init.zeros_(norm.get_parameter("weight"))
            nn.init.ones_(norm.get_parameter("bias"))

    def forward(self, x: Tensor, batch: Batch) -> Tensor:
        if self.sees_edges:
            x = torch.cat([x, batch.edges_at_nodes], dim=1)
        x = first = self.entry(x)
        for conv, norm in zip(self.convs, self.norms, strict=True):
            x = x + relu_dropout(norm(conv(x, batch)), self.shape.dropout * self.training)
        sizes = batch.sizes.clamp(*self.size_range)
        pooled = [batch.pool(nodes, self.shape.pooling, sizes) for nodes in (first, x)]
        inputs = torch.cat([*pooled, sizes.log()[:, None]], dim=1)
        return self.head(torch.addcmul(self.shift, inputs, self.gain))


def add_device_noise(embeddings: Tensor, batch: Batch, deviation: float) -> Tensor:
    """Noise like a device's. Pooling averages away what is a node's own, but not the rest."""
    n_graphs, owners = len(batch.graphs), batch.graph_of_node
    offsets = embeddings.new_empty(n_graphs, embeddings.shape[1]).normal_(0, SHARED_NOISE)
    gains = embeddings.new_empty(n_graphs, 1).uniform_(*GAIN_ERRORS).mul_(deviation).add_(1)
    noise = offsets.index_select(0, owners).add_(torch.randn_like(embeddings)).mul_(deviation)
    return torch.addcmul(noise, embeddings, gains.index_select(0, owners))
