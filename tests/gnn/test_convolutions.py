from dataclasses import replace

import numpy as np
import pytest
import torch
from torch_geometric import nn as pyg

from qgcore.gnn import ops
from qgcore.gnn.architecture import Architecture
from qgcore.gnn.batch import Batch
from qgcore.gnn.convolutions import make_convolution
from qgcore.gnn.networks import PlainNetwork

CONVS = {"gcn": pyg.GCNConv, "graphconv": pyg.GraphConv, "sage": pyg.SAGEConv, "gat": pyg.GATConv}
POOLS = {"sum": pyg.global_add_pool, "mean": pyg.global_mean_pool, "max": pyg.global_max_pool}


@pytest.fixture(autouse=True, params=["kernels", "plain torch, as on a GPU"])
def _path(request, monkeypatch):
    torch.manual_seed(0)
    if request.param != "kernels":
        monkeypatch.setattr(ops, "has_kernels", lambda x: False)


def with_edges(graphs, kept, width=0):
    """A share of the graphs' edges, each with random features."""
    rng = np.random.default_rng(0)
    edges = graphs.edges[:, rng.random(graphs.edges.shape[1]) < kept]
    return replace(graphs, edges=edges, edge_features=rng.normal(size=(edges.shape[1], width)))


def random_nodes(batch, width):
    return torch.randn(len(batch.features), width, dtype=torch.float64, requires_grad=True)


def assert_same_values_and_gradients(ours, theirs, our_inputs, their_inputs):
    cotangent = torch.randn_like(theirs)
    found = [ours, *torch.autograd.grad(ours, our_inputs, cotangent, retain_graph=True)]
    expected = [theirs, *torch.autograd.grad(theirs, their_inputs, cotangent)]
    for first, second in zip(found, expected, strict=True):
        error = 1e-12 * max(1, second.abs().max().item())
        torch.testing.assert_close(first, second, rtol=0, atol=error, check_dtype=False)


def share_weights(ours, theirs):
    """Returns both modules' parameters in one order."""
    for weights in theirs.double().parameters():
        torch.nn.init.normal_(weights, std=0.5)
    ours.double().load_state_dict(theirs.state_dict())
    names = [name for name, _ in theirs.named_parameters()]
    return [[module.get_parameter(name) for name in names] for module in (ours, theirs)]


@pytest.mark.parametrize("name", CONVS)
@pytest.mark.parametrize("widths", [(3, 19), (19, 2)])
@pytest.mark.parametrize("kept", [1, 0.6, 0], ids=["undirected", "directed", "edgeless"])
def test_convolution_equals_pyg(toy, name, widths, kept):
    batch = Batch(with_edges(toy, kept), dtype=torch.float64)
    ours, theirs = make_convolution(name, *widths, dropout=0), CONVS[name](*widths)
    our_weights, their_weights = share_weights(ours, theirs)
    x = random_nodes(batch, widths[0])
    assert_same_values_and_gradients(
        ours(x, batch), theirs(x, batch.edge_index), [x, *our_weights], [x, *their_weights]
    )


@pytest.mark.parametrize(("name", "edge_width"), [("gin", 0), ("gine", 1), ("gine", 5)])
@pytest.mark.parametrize("kept", [1, 0.6, 0], ids=["undirected", "directed", "edgeless"])
def test_gin_and_gine_equal_pygs(toy, name, edge_width, kept):
    batch = Batch(with_edges(toy, kept, edge_width), dtype=torch.float64)
    mlp = torch.nn.Sequential(torch.nn.Linear(19, 7), torch.nn.ReLU(), torch.nn.Linear(7, 7))
    theirs = pyg.GINEConv(mlp, edge_dim=edge_width) if edge_width else pyg.GINConv(mlp)
    ours = make_convolution(name, 19, 7, dropout=0, edge_features=edge_width)
    our_weights, their_weights = share_weights(ours, theirs)
    x, edges = random_nodes(batch, 19), [batch.edge_features] * bool(edge_width)
    assert_same_values_and_gradients(
        ours(x, batch), theirs(x, batch.edge_index, *edges), [x, *our_weights], [x, *their_weights]
    )


def test_edgesum_is_gine_with_one_linear_map_and_a_weight_for_each_own_value(toy):
    batch = Batch(with_edges(toy, 0.6, 3), dtype=torch.float64)
    ours = make_convolution("edgesum", 19, 7, dropout=0, edge_features=3)
    theirs = pyg.GINEConv(
        torch.nn.Sequential(torch.nn.Linear(19, 7, bias=False)), train_eps=True, edge_dim=3
    )
    theirs.eps = torch.nn.Parameter(torch.zeros(19))
    weights, x = share_weights(ours, theirs), random_nodes(batch, 19)
    assert_same_values_and_gradients(
        ours(x, batch), theirs(x, batch.edge_index, batch.edge_features), *weights
    )


def test_each_node_sums_the_features_of_its_incoming_edges(toy):
    graphs = with_edges(toy, 0.6, 2)
    expected = np.zeros((graphs.n_nodes, 2))
    np.add.at(expected, graphs.edges[1], graphs.edge_features)
    np.testing.assert_allclose(Batch(graphs, dtype=torch.float64).edges_at_nodes, expected)


@pytest.mark.parametrize("name", CONVS)
def test_convolution_starts_as_pygs_does(name):
    ours, theirs = make_convolution(name, 300, 400, dropout=0), CONVS[name](300, 400)
    for key, weights in theirs.state_dict().items():
        torch.testing.assert_close(ours.state_dict()[key].std(), weights.std(), rtol=0.1, atol=0)


@pytest.mark.parametrize("pooling", POOLS)
def test_pooling_equals_pyg_even_with_ties(toy, pooling):
    batch = Batch(toy, dtype=torch.float64)
    # Alike nodes tie, and whichever of them is chosen, the gradient reaches the same weights.
    weights = torch.randn(4, 5, dtype=torch.float64, requires_grad=True)
    x = weights[torch.randint(4, (toy.n_nodes,))]
    expected = POOLS[pooling](x, batch.graph_of_node)
    assert_same_values_and_gradients(batch.pool(x, pooling), expected, [weights], [weights])


@pytest.mark.parametrize(
    ("conv", "model"), [("gcn", pyg.GCN), ("sage", pyg.GraphSAGE), ("gat", pyg.GAT)]
)
@pytest.mark.parametrize("layers", [1, 3])
def test_paper_network_is_pygs_basic_gnn(toy, conv, model, layers):
    batch = Batch(toy, dtype=torch.float64)
    ours = PlainNetwork(Architecture(conv, layers, 7, "mean", 0.1), 4, 0, 3).eval()
    theirs = model(4, 7, layers, 3, dropout=0.1).eval()
    weights = share_weights(ours, theirs)
    x = random_nodes(batch, 4)
    expected = pyg.global_mean_pool(theirs(x, batch.edge_index), batch.graph_of_node)
    assert_same_values_and_gradients(ours(x, batch), expected, *weights)


def test_dropout_has_its_rate_and_independent_seeded_draws():
    x = torch.randn(2000, 100, requires_grad=True)
    torch.manual_seed(1)
    first, second = ops.relu_dropout(x, 0.3), ops.relu_dropout(x, 0.3)
    torch.manual_seed(1)
    assert torch.equal(ops.relu_dropout(x, 0.3), first)

    kept = first > 0
    torch.testing.assert_close(first, x * kept / 0.7)
    torch.testing.assert_close(torch.autograd.grad(first.sum(), x)[0], kept / 0.7)
    for mask, expected in [
        (kept, 0.35),
        (kept & (second > 0), 0.5 * 0.7**2),
        (kept[1:] & kept[:-1], 0.35**2),
        (kept[:, 1:] & kept[:, :-1], 0.35**2),
    ]:
        assert mask.float().mean() == pytest.approx(expected, abs=0.005)
