"""The classical networks, from embedded nodes to each graph's log-probabilities."""

import numpy as np
import torch
from torch import Tensor, nn

from qgcore.gnn.batch import Batch
from qgcore.gnn.convolutions import make_convolution
from qgcore.gnn.ops import relu_dropout
from qgcore.learning.recipe import Recipe

# Both are in units of the deviation of a node's own noise.
SHARED_NOISE = 0.7
"""What a graph's nodes have in common, because they share circuits or a readout bias."""
GAIN_ERRORS = (-5.0, 2.0)
"""Gate errors shrink every signal, and mitigation may overshoot."""
SIZE_DEVIATIONS = 4


class PlainNetwork(nn.Module):
    """The paper's: PyG's ``BasicGNN``, with a last layer as wide as the classes, then pooling."""

    def __init__(self, recipe: Recipe, in_features: int, n_classes: int) -> None:
        super().__init__()
        self.recipe = recipe
        widths = [in_features, *[recipe.hidden] * (recipe.layers - 1), n_classes]
        self.convs = nn.ModuleList(
            make_convolution(recipe.conv, widths[layer], widths[layer + 1], recipe.dropout)
            for layer in range(recipe.layers)
        )

    def forward(self, x: Tensor, batch: Batch) -> Tensor:
        *inner, last = self.convs
        for conv in inner:
            x = relu_dropout(conv(x, batch), self.recipe.dropout * self.training, batch.generator)
        return batch.pool(last(x, batch), self.recipe.pooling).log_softmax(dim=1)


class ResidualNetwork(nn.Module):
    """The default: residual convolutions with batch norm, and a small MLP on top.

    The MLP sees the graph's size and its pooled nodes, both before and after the convolutions.
    A size outside ``size_range`` counts as the nearest one inside it, in sums over nodes too.
    """

    size_range: Tensor

    def __init__(self, recipe: Recipe, in_features: int, n_classes: int) -> None:
        super().__init__()
        self.recipe = recipe
        self.register_buffer("size_range", torch.tensor([0, torch.inf]))
        hidden = recipe.hidden
        self.entry = nn.Sequential(
            nn.Linear(in_features, hidden, bias=False),
            nn.BatchNorm1d(hidden),
            nn.ReLU(inplace=True),
        )
        self.convs = nn.ModuleList(
            make_convolution(recipe.conv, hidden, hidden, recipe.dropout)
            for _ in range(recipe.layers)
        )
        self.norms = nn.ModuleList(nn.BatchNorm1d(hidden) for _ in self.convs)
        pooled = 2 * hidden * len(recipe.pooling.split("+")) + 1
        # The head has a row for each graph, not each node, so it drops out twice over.
        head_dropout = 1 - (1 - recipe.dropout) ** 2
        self.head = nn.Sequential(
            nn.BatchNorm1d(pooled),
            nn.Dropout(head_dropout),
            nn.Linear(pooled, 2 * hidden),
            nn.ReLU(inplace=True),
            nn.Dropout(head_dropout),
            nn.Linear(2 * hidden, n_classes),
        )

    def fit_sizes(self, sizes: np.ndarray) -> None:
        """Training teaches nothing about sizes that are far from all of its own."""
        logs = np.log(sizes)
        limits = np.exp(logs.mean() + SIZE_DEVIATIONS * logs.std() * np.array([-1, 1]))
        self.size_range.copy_(torch.from_numpy(limits))

    def forward(self, x: Tensor, batch: Batch) -> Tensor:
        x = first = self.entry(x)
        for conv, norm in zip(self.convs, self.norms, strict=True):
            x = x + relu_dropout(norm(conv(x, batch)), self.recipe.dropout * self.training)
        sizes = batch.sizes.clamp(*self.size_range)
        pooled = [batch.pool(nodes, self.recipe.pooling, sizes) for nodes in (first, x)]
        return self.head(torch.cat([*pooled, sizes.log()[:, None]], dim=1)).log_softmax(dim=1)


def add_device_noise(embeddings: Tensor, batch: Batch, deviation: float) -> Tensor:
    """Noise like a device's. Pooling averages away what is a node's own, but not the rest."""
    n_graphs, owners = len(batch.graphs), batch.graph_of_node
    offsets = embeddings.new_empty(n_graphs, embeddings.shape[1]).normal_(0, SHARED_NOISE)
    gains = embeddings.new_empty(n_graphs, 1).uniform_(*GAIN_ERRORS).mul_(deviation).add_(1)
    noise = offsets.index_select(0, owners).add_(torch.randn_like(embeddings)).mul_(deviation)
    return torch.addcmul(noise, embeddings, gains.index_select(0, owners))
