import networkx as nx
import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose
from scipy.linalg import expm
from scipy.spatial.distance import pdist, squareform

from dense import pauli_matrix
from graph_circuits import as_data, read_out, renumbered, spins
from qgcore import AddQuantumPE, InputError, get_backend

STRONGEST = 865_723 / 5.01**6


def exact(data, shares, steps):
    n = data.num_nodes
    excited = (1 - spins(n)) / 2
    h = np.diag(np.einsum("is,ij,js->s", excited, shares, excited) / 2)
    h = h + 0.3 / 2 * sum(pauli_matrix("I" * k + "X" + "I" * (n - k - 1)) for k in range(n))
    return read_out([expm(-0.2j * (k + 1) * STRONGEST * h)[:, 0] for k in range(steps)], data)


def assert_matches(result, expected, atol=1e-3):
    assert_allclose(result.x, expected[0], atol=atol)
    assert_allclose(result.edge_attr, expected[1], atol=atol)


def test_weights_are_shares_of_the_strongest_interaction():
    graph = nx.empty_graph(7)
    graph.add_weighted_edges_from([(0, 1, 40), (1, 2, 25), (2, 0, 10), (2, 3, 30), (4, 5, 8)])
    data = as_data(graph)
    expected = exact(data, nx.to_numpy_array(graph) / 40, 3)
    assert_matches(AddQuantumPE(3, kind="quench")(data), expected)


def test_positions_couple_every_pair_in_any_unit():
    points = np.array([[0, 0], [1, 0], [1.6, 0.9], [0.2, 1.1], [2.7, 1]])
    data = as_data(nx.path_graph(5), pos=torch.tensor(1e-3 * points))
    expected = exact(data, squareform(pdist(points) ** -6), 2)
    assert_matches(AddQuantumPE(kind="quench")(data), expected)


def test_shots_agree_within_their_noise():
    data, backend = as_data(nx.path_graph(3)), get_backend(shots=10_000, seed=0)
    expected = exact(data, nx.to_numpy_array(nx.path_graph(3)), 1)
    assert_matches(AddQuantumPE(1, kind="quench", backend=backend)(data), expected, atol=0.05)


def test_a_node_of_a_large_ring_evolves_in_a_path_around_it():
    transform, path = AddQuantumPE(kind="quench", max_qubits=6), nx.path_graph(5)
    result = transform(as_data(nx.cycle_graph(300)))
    nodes, edges = exact(as_data(path), nx.to_numpy_array(path), 2)
    assert_matches(result, (np.tile(nodes[2], (300, 1)), np.tile(edges[3], (600, 1))))
    assert (transform.approximate_nodes, transform.approximate_edges) == (300, 300)


@pytest.mark.parametrize("has_positions", [False, True])
def test_smaller_neighbourhoods_ignore_the_numbering(has_positions):
    graph = nx.convert_node_labels_to_integers(nx.grid_2d_graph(3, 4))
    graph.add_edges_from((hub, other) for hub in (5, 6) for other in (0, 3, 8, 11))
    data = as_data(graph, pos=torch.tensor([*np.ndindex(3, 4)]) * 0.1 if has_positions else None)
    transform, (copy, numbers) = AddQuantumPE(kind="quench", max_qubits=6), renumbered(data)
    result, other = transform(data), transform(copy)
    assert_allclose(other.x[numbers], result.x, atol=1e-4)
    assert_allclose(other.edge_attr, result.edge_attr, atol=1e-4)


@pytest.mark.parametrize(
    ("attributes", "message"),
    [
        ({"pos": [[0, 0], [1, 0], [0, 0]]}, "Nodes 0 and 2 are at the same position"),
        ({"pos": [[0, 0], [1, 0], [0, np.nan]]}, "finite coordinates"),
        ({"pos": [[0], [1], [2]], "edge_weight": [1, 1, 1, 1]}, "both"),
    ],
)
def test_unusable_positions_are_refused(attributes, message):
    data = as_data(nx.path_graph(3), **{k: torch.tensor(v) for k, v in attributes.items()})
    with pytest.raises(InputError, match=message):
        AddQuantumPE(kind="quench")(data)
