import networkx as nx
import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose
from torch_geometric.data import Batch, Data, HeteroData

from graph_circuits import as_data
from qgcore import AddQuantumPE, InputError

KINDS = ["quantum", "quench", "walk"]


def test_columns_are_appended_and_the_original_is_left_alone():
    bare = as_data(nx.path_graph(3))
    data = as_data(nx.path_graph(3), x=torch.arange(3), edge_attr=torch.ones(4, 2).double())
    result, alone = AddQuantumPE()(data), AddQuantumPE()(bare)
    assert torch.equal(result.x, torch.column_stack([data.x, alone.x]))
    assert torch.equal(result.edge_attr, torch.column_stack([data.edge_attr, alone.edge_attr]))
    assert (result.x.dtype, result.edge_attr.dtype) == (torch.float32, torch.float64)
    assert bare.x is None


@pytest.mark.parametrize("kind", KINDS)
def test_a_batch_equals_its_graphs_with_or_without_edges(kind):
    graphs = [nx.lollipop_graph(3, 2), nx.empty_graph(2), nx.empty_graph(1), nx.star_graph(4)]
    graphs, transform = [as_data(graph) for graph in graphs], AddQuantumPE(3, kind=kind)
    together = transform(Batch.from_data_list(graphs)).to_data_list()
    for joint, alone in zip(together, map(transform, graphs), strict=True):
        assert_allclose(joint.x, alone.x, atol=1e-6)
        assert_allclose(joint.edge_attr, alone.edge_attr, atol=1e-6)
    assert transform(Data(num_nodes=2)).x.shape == (2, 3)
    assert transform(Data(edge_index=torch.empty(2, 0), num_nodes=2)).edge_attr.shape == (0, 3)
    assert transform(Data(num_nodes=0)).x.shape == (0, 3)


def test_edges_keep_their_order_with_repeats_and_self_loops():
    plain = AddQuantumPE()(as_data(nx.path_graph(4)))
    order = [5, 2, 0, 2, 4, 1, 3]
    edges = torch.cat([plain.edge_index[:, order], torch.tensor([[1], [1]])], dim=1)
    result = AddQuantumPE()(Data(edge_index=edges.int(), num_nodes=4))
    assert torch.equal(result.x, plain.x)
    assert torch.equal(result.edge_attr, torch.cat([plain.edge_attr[order], torch.ones(1, 2)]))


@pytest.mark.parametrize("entries", [2**22, 20])
def test_walks_are_powers_of_the_transition_matrix(entries, monkeypatch):
    monkeypatch.setattr("qgcore.qfe.structure.walks.ENTRIES_AT_ONCE", entries)
    graph, rng = nx.gnm_random_graph(12, 20, seed=1), np.random.default_rng(0)
    nx.set_edge_attributes(graph, {edge: rng.uniform(1, 3) for edge in graph.edges}, "weight")
    graph.add_node(12)
    data, weights = as_data(graph), nx.to_numpy_array(graph)
    hop = weights / weights.sum(axis=1, keepdims=True).clip(min=1)
    odds = np.stack([np.linalg.matrix_power(hop, hops) for hops in (3, 4, 5)], axis=2)
    result, (sources, targets) = AddQuantumPE(3, kind="walk")(data), data.edge_index.numpy()
    assert_allclose(result.x, np.diagonal(odds).T, atol=1e-6)
    both_ways = odds[sources, targets] * odds[targets, sources]
    assert_allclose(result.edge_attr, both_ways**0.5, atol=1e-6)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    ("edges", "weights", "message"),
    [
        ([[0, 1, 1], [1, 0, 2]], None, "from node 1 to node 2 is directed"),
        ([[0, 1], [1, 0]], [1.0, 2.0], "directed"),
        ([[0, 1], [1, 0]], [np.nan, np.nan], "weight nan, which is not finite"),
        ([[0, 1], [1, 0]], [1, np.inf], "weight inf, which is not finite"),
        ([[0, 1], [1, 0]], [1.0], "one weight each"),
        ([[0, 3], [3, 0]], None, "from 0 to 2"),
    ],
)
def test_bad_edges_are_refused(kind, edges, weights, message):
    weights = weights and torch.tensor(weights)
    with pytest.raises(InputError, match=message):
        AddQuantumPE(kind=kind)(
            Data(edge_index=torch.tensor(edges), edge_weight=weights, num_nodes=3)
        )


def test_bad_settings_and_objects_are_refused():
    for options in {"steps": 0}, {"kind": "quanta"}, {"max_qubits": 1}, {"steps": 2.5}:
        with pytest.raises(InputError, match=next(iter(options))):
            AddQuantumPE(**options)
    for data in HeteroData(), [Data()], nx.path_graph(2):
        with pytest.raises(InputError, match="one PyG Data"):
            AddQuantumPE()(data)
    with pytest.raises(InputError, match="at least 0"):
        AddQuantumPE(kind="walk")(as_data(nx.path_graph(2), edge_weight=-torch.ones(2)))
