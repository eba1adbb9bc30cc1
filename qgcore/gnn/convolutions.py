"""The paper's four convolutions, GIN, GINE and the default, and an adapter for the rest of PyG's.

Those with a PyG namesake have its values, gradients, initial distribution and ``state_dict`` keys.
They are quicker because no message is ever stored for each edge.
"""

from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn import functional

from qgcore.errors import InputError, check_choice
from qgcore.gnn.architecture import Convolution
from qgcore.gnn.batch import Batch
from qgcore.gnn.ops import add_messages, aggregate, convolve, relu_dropout


class GCNConv(nn.Module):
    def __init__(self, in_features: int, out_features: int) -> None:
        super().__init__()
        self.lin = nn.Linear(in_features, out_features, bias=False)
        self.bias = nn.Parameter(torch.zeros(out_features))
        nn.init.xavier_uniform_(self.lin.weight)

    def forward(self, x: Tensor, batch: Batch) -> Tensor:
        return convolve(x, batch.normalised, self.lin.weight, self.bias)


class GraphConv(nn.Module):
    def __init__(self, in_features: int, out_features: int) -> None:
        super().__init__()
        self.lin_rel = nn.Linear(in_features, out_features)
        self.lin_root = nn.Linear(in_features, out_features, bias=False)

    def forward(self, x: Tensor, batch: Batch) -> Tensor:
        neighbours, root = self.lin_rel, self.lin_root
        return convolve(x, batch.neighbour_sum, neighbours.weight, neighbours.bias, root.weight)


class SAGEConv(nn.Module):
    def __init__(self, in_features: int, out_features: int) -> None:
        super().__init__()
        self.lin_l = nn.Linear(in_features, out_features)
        self.lin_r = nn.Linear(in_features, out_features, bias=False)

    def forward(self, x: Tensor, batch: Batch) -> Tensor:
        neighbours, root = self.lin_l, self.lin_r
        return convolve(x, batch.neighbour_mean, neighbours.weight, neighbours.bias, root.weight)


class GATConv(GCNConv):
    """One attention head. ``dropout`` acts on the attention, as in PyG's ``GAT`` model."""

    def __init__(self, in_features: int, out_features: int, dropout: float = 0.0) -> None:
        super().__init__(in_features, out_features)
        bound = (6 / (1 + out_features)) ** 0.5
        self.att_src = nn.Parameter(torch.empty(1, 1, out_features).uniform_(-bound, bound))
        self.att_dst = nn.Parameter(torch.empty(1, 1, out_features).uniform_(-bound, bound))
        self.dropout = dropout

    def forward(self, x: Tensor, batch: Batch) -> Tensor:
        sources, targets, *_ = looped = batch.normalised
        directions = torch.cat([self.att_src[0], self.att_dst[0]]) @ self.lin.weight
        as_source, as_target = (x @ directions.T).T.contiguous()
        scores = as_source.index_select(0, sources) + as_target.index_select(0, targets)
        attention = _softmax(functional.leaky_relu(scores, 0.2), targets, len(x))
        attention = relu_dropout(attention, self.dropout * self.training)
        return convolve(x, looped._replace(weights=attention), self.lin.weight, self.bias)


class GINConv(nn.Module):
    """Xu et al.'s GIN-0: a two-layer MLP of the sum of a node and its neighbours."""

    eps: Tensor

    def __init__(self, in_features: int, out_features: int) -> None:
        super().__init__()
        self.register_buffer("eps", torch.zeros(1))
        self.nn = nn.Sequential(
            nn.Linear(in_features, out_features), nn.ReLU(), nn.Linear(out_features, out_features)
        )

    def forward(self, x: Tensor, batch: Batch) -> Tensor:
        return self.nn(self.received(x, batch).addcmul(x, 1 + self.eps))

    def received(self, x: Tensor, batch: Batch) -> Tensor:
        return aggregate(x, batch.neighbour_sum)


class GINEConv(GINConv):
    """Hu et al.'s GINE: GIN whose messages are ReLU(neighbour + a linear map of the edge).

    Without edge features it is GIN.
    """

    def __init__(self, in_features: int, out_features: int, edge_features: int) -> None:
        super().__init__(in_features, out_features)
        self.lin = nn.Linear(edge_features, in_features) if edge_features else None

    def received(self, x: Tensor, batch: Batch) -> Tensor:
        if self.lin is None:
            return super().received(x, batch)
        # This is lin(edges) + x, in the layout whose gradient BLAS finds four times as fast.
        terms = batch.edge_features @ self.lin.weight.T.contiguous()
        return add_messages(x + self.lin.bias, terms, *batch.edge_index)


class EdgeSumConv(GINEConv):
    """GINE at half the cost: one linear map, and a learned weight for each of a node's own values.

    In a residual network, the next layer supplies what the MLP's second would.
    """

    def __init__(self, in_features: int, out_features: int, edge_features: int) -> None:
        super().__init__(in_features, out_features, edge_features)
        self.eps = nn.Parameter(torch.zeros(in_features))
        self.nn = nn.Sequential(nn.Linear(in_features, out_features, bias=False))


class ForeignConv(nn.Module):
    """Wraps any module that is called as ``conv(x, edge_index)``."""

    def __init__(
        self, make: Callable[[int, int], nn.Module], in_features: int, out_features: int
    ) -> None:
        super().__init__()
        self.out_features = out_features
        try:
            self.conv = make(in_features, out_features)
        except (TypeError, ValueError, AttributeError, AssertionError) as error:
            raise InputError(
                f"The convolution cannot be made from two widths alone ({error}). Pass a function "
                "that supplies the rest, such as conv=lambda i, o: ChebConv(i, o, K=2)."
            ) from error

    def forward(self, x: Tensor, batch: Batch) -> Tensor:
        result = self.conv(x, batch.edge_index)
        if result.shape[1] != self.out_features:
            raise InputError(
                f"The convolution was asked for {self.out_features} features and returned "
                f"{result.shape[1]}. With several attention heads, pass concat=False."
            )
        return result


_BY_WIDTHS = {
    "gcn": GCNConv,
    "graphconv": GraphConv,
    "sage": SAGEConv,
    "gin": GINConv,
    "GINConv": GINConv,
}
_EDGE_READERS = {"gine": GINEConv, "GINEConv": GINEConv, "edgesum": EdgeSumConv}


def make_convolution(
    conv: Convolution, in_features: int, out_features: int, dropout: float, edge_features: int = 0
) -> nn.Module:
    """The layer that ``conv`` names or builds, to be called as ``layer(x, batch)``."""
    if conv == "gat":
        return GATConv(in_features, out_features, dropout)
    if reader := _EDGE_READERS.get(str(conv)):
        return reader(in_features, out_features, edge_features)
    if kind := _BY_WIDTHS.get(str(conv)):
        return kind(in_features, out_features)
    if isinstance(conv, str):
        from torch_geometric.nn import conv as pyg

        check_choice("PyG convolution", conv, pyg.__all__)
        conv = getattr(pyg, conv)
    assert callable(conv)
    return ForeignConv(conv, in_features, out_features)


def _softmax(scores: Tensor, groups: Tensor, n_groups: int) -> Tensor:
    """The softmax within each group of ``scores``."""
    zeros = scores.new_zeros(n_groups)
    highest = zeros.scatter_reduce(0, groups, scores.detach(), "amax", include_self=False)
    powers = (scores - highest.index_select(0, groups)).exp()
    return powers / zeros.index_add(0, groups, powers).index_select(0, groups)
