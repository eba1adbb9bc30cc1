from dataclasses import replace

import networkx as nx
import pennylane as qml
import pytest
import torch

from graph_circuits import as_data, renumbered
from qgcore import InputError, get_backend
from qgcore.qfe.structure.embedder import GraphEmbedder


def with_pennylane(graph, x, weights):
    share = -(-x.shape[1] // len(weights))

    @qml.qnode(qml.device("default.qubit"), interface="torch")
    def circuit():
        for layer, (coupling, mixing) in enumerate(weights):
            for node in graph:
                for turn in range(share):
                    rotation = qml.RZ if turn % 2 else qml.RY
                    rotation(x[node, (layer * share + turn) % x.shape[1]], node)
            for edge in graph.edges:
                qml.IsingZZ(coupling, edge)
            for node in graph:
                qml.RX(mixing, node)
        return [qml.expval(pauli(node)) for node in graph for pauli in (qml.X, qml.Y, qml.Z)]

    return torch.stack(circuit()).view(-1, 3)


@pytest.mark.parametrize(
    ("features", "layers", "is_noisy"), [(6, 2, False), (1, 3, False), (5, 1, False), (3, 2, True)]
)
def test_values_and_gradients_equal_pennylane(features, layers, is_noisy):
    torch.manual_seed(layers)
    graph, backend = nx.gnm_random_graph(10, 13, seed=features), get_backend()
    graph.add_node(10)
    backend.capabilities = replace(backend.capabilities, noisy=is_noisy)
    embedder = GraphEmbedder(features, layers, backend).double()
    x, cotangent = torch.randn(11, features).double().requires_grad_(), torch.randn(11, 3).double()
    ours = embedder(x, as_data(graph).edge_index)
    theirs = with_pennylane(graph, x, embedder.layer.weights)
    torch.testing.assert_close(ours, theirs)
    slopes = [
        torch.autograd.grad(v, [x, embedder.layer.weights], cotangent) for v in (ours, theirs)
    ]
    torch.testing.assert_close(*slopes)


def test_hubs_get_a_smaller_neighbourhood_whatever_the_numbering():
    data, embedder, x = as_data(nx.wheel_graph(40)), GraphEmbedder(4), torch.randn(40, 4)
    copy, numbers = renumbered(data)
    values = embedder(x[numbers.argsort()], copy.edge_index)[numbers]
    torch.testing.assert_close(values, embedder(x, data.edge_index))
    assert embedder.is_approximate(data.edge_index, 40).all()
    assert not embedder.is_approximate(as_data(nx.cycle_graph(40)).edge_index, 40).any()


def test_shots_agree_within_their_noise():
    torch.manual_seed(0)
    embedder, x, edges = GraphEmbedder(2), torch.randn(5, 2), as_data(nx.path_graph(5)).edge_index
    exact = embedder(x, edges)
    embedder.layer.backend = get_backend(shots=10_000, seed=0)
    assert 0 < (embedder(x, edges) - exact).abs().max() < 0.05


def test_directed_edges_are_refused():
    with pytest.raises(InputError, match="directed"):
        GraphEmbedder(2)(torch.zeros(2, 2), torch.tensor([[0], [1]]))
