from dataclasses import replace

import networkx as nx
import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose

from graph_circuits import as_data, ising_features, renumbered
from qgcore import AddQuantumPE, Budget, InputError, dry_run, get_backend, run
from qgcore.ir import Circuit, Expectation, Gate
from qgcore.qfe.structure import steps as planning


def random_graph(n_nodes, n_edges, seed, weighted=True):
    graph, rng = nx.gnm_random_graph(n_nodes, n_edges, seed), np.random.default_rng(seed)
    if weighted:
        nx.set_edge_attributes(graph, {e: rng.uniform(-3, 3) for e in graph.edges}, "weight")
    return as_data(graph)


def assert_exact(data, steps, atol=1e-6, **options):
    transform = AddQuantumPE(steps, **options)
    result, (nodes, edges) = transform(data), ising_features(data, steps)
    assert_allclose(result.x, nodes, atol=atol)
    assert_allclose(result.edge_attr, edges, atol=atol)
    assert transform.approximate_nodes == transform.approximate_edges == 0


def with_errors(backend):
    backend.capabilities = replace(backend.capabilities, noisy=True)
    return backend


@pytest.mark.parametrize("overhead", [0, 2**60], ids=["whole where dense", "neighbourhoods"])
@pytest.mark.parametrize("n_edges", [0, 7, 12, 18, 40])
def test_every_step_equals_the_whole_state_vector(n_edges, overhead, monkeypatch):
    monkeypatch.setattr(planning, "AMPLITUDES_PER_NEW_CIRCUIT", overhead)
    assert_exact(random_graph(11, n_edges, seed=n_edges), steps=4)
    assert_exact(random_graph(11, n_edges, seed=n_edges + 1, weighted=False), steps=2)


def test_parts_of_any_size_give_the_same_values(monkeypatch):
    monkeypatch.setattr(planning, "ROWS_AT_ONCE", 3)
    monkeypatch.setattr("qgcore.qfe.structure.first_step.EDGES_AT_ONCE", 4)
    assert_exact(random_graph(10, 16, seed=3), steps=2)


def test_one_step_needs_two_qubits_at_any_degree():
    assert_exact(random_graph(12, 55, seed=1), steps=1, max_qubits=2)
    backend = get_backend()
    hub = AddQuantumPE(1, backend=backend)(as_data(nx.star_graph(50_000))).x[0, 0]
    assert hub == pytest.approx(np.cos(1.1) * np.cos(0.8))  # Its neighbours have dephased it.
    assert backend.usage.circuits == 30


def test_private_outer_nodes_share_a_qubit():
    broom = as_data(nx.star_graph(13))
    transform = AddQuantumPE(2, max_qubits=3)
    assert_allclose(transform(broom).x[1:], ising_features(broom, 2)[0][1:], atol=1e-6)
    assert (transform.approximate_nodes, transform.approximate_edges) == (1, 13)


@pytest.mark.parametrize("max_qubits", [2, 5, 8])
def test_approximations_ignore_the_numbering_and_are_counted(max_qubits, caplog):
    data = random_graph(14, 22, seed=5)
    transform = AddQuantumPE(2, max_qubits=max_qubits)
    result, (nodes, edges) = transform(data), ising_features(data, 2)
    assert f"{transform.approximate_nodes} nodes" in caplog.text
    assert 0 < (np.abs(result.x.numpy() - nodes).max(1) > 1e-6).sum() <= transform.approximate_nodes
    wrong_edges = (np.abs(result.edge_attr.numpy() - edges).max(1) > 1e-6).sum() / 2
    assert 0 < wrong_edges <= transform.approximate_edges
    copy, numbers = renumbered(data)
    other = transform(copy)
    assert_allclose(other.x[numbers], result.x, atol=1e-6)
    assert_allclose(other.edge_attr, result.edge_attr, atol=1e-6)


def test_a_narrow_backend_lowers_the_limit():
    backend, data = get_backend(), random_graph(9, 11, seed=2)
    backend.capabilities = replace(backend.capabilities, max_qubits=4)
    assert torch.equal(AddQuantumPE(backend=backend)(data).x, AddQuantumPE(max_qubits=4)(data).x)


def test_a_long_ring_is_exact_from_a_few_circuits():
    backend = get_backend(reuse=True)
    result = AddQuantumPE(3, backend=backend)(as_data(nx.cycle_graph(5_000)))
    nodes, edges = ising_features(as_data(nx.cycle_graph(10)), 3)
    assert_allclose(result.x, np.tile(nodes[0], (5_000, 1)), atol=1e-6)
    assert_allclose(result.edge_attr, np.tile(edges[0], (10_000, 1)), atol=1e-6)
    assert backend.usage.circuits < 50


def test_neighbourhoods_agree_with_the_light_cones_of_the_whole_circuit():
    graph = nx.random_regular_graph(3, 60, seed=0)
    step = [*(Gate("rzz", edge, 0.6) for edge in graph.edges), *(Gate("rx", q, 0.8) for q in graph)]
    gates = [*(Gate("ry", node, 1.1) for node in graph), *step, *step]
    (expected,) = run(Circuit(60, gates, Expectation.each_qubit("Z", 60)), narrow=True)
    assert_allclose(AddQuantumPE(2)(as_data(graph)).x[:, 1], expected, atol=1e-6)


def test_two_steps_tell_apart_strongly_regular_graphs_that_walks_cannot():
    rook = nx.cartesian_product(nx.complete_graph(4), nx.complete_graph(4))
    shrikhande = nx.grid_2d_graph(4, 4, periodic=True)
    shrikhande.add_edges_from(((a, b), ((a + 1) % 4, (b + 1) % 4)) for a, b in np.ndindex(4, 4))
    pair = [as_data(nx.convert_node_labels_to_integers(g)) for g in (rook, shrikhande)]
    one, other = (AddQuantumPE(2)(data).x for data in pair)
    assert (one - other).abs()[:, 1].min() > 1e-4
    assert torch.allclose(*(AddQuantumPE(8, kind="walk")(data).x for data in pair))


@pytest.mark.parametrize("backend", ["qiskit", "cirq", "pennylane"])
def test_other_backends_agree(backend):
    assert_exact(random_graph(6, 6, seed=2), steps=2, backend=backend, atol=1e-5)


def test_shots_agree_within_their_noise():
    backend = get_backend(shots=40_000, seed=0)
    assert_exact(random_graph(9, 11, seed=2), steps=2, backend=backend, atol=5 / 200)


@pytest.mark.parametrize("kind", ["quantum", "quench"])
@pytest.mark.parametrize("reuse", [None, True])
def test_equal_neighbourhoods_share_their_shot_noise_only_if_asked_to(kind, reuse):
    backend = get_backend(shots=100, seed=0, reuse=reuse)
    transform = AddQuantumPE(kind=kind, backend=backend, max_qubits=3)
    leaves = transform(as_data(nx.star_graph(6))).x[1:, 1]
    assert (len(leaves.unique()) == 1) == bool(reuse)


def test_a_noisy_backend_gets_no_gate_for_an_absent_edge(monkeypatch):
    backend, seen = with_errors(get_backend()), []
    run = backend.run
    monkeypatch.setattr(backend, "run", lambda requests: seen.append(requests) or run(requests))
    assert_exact(as_data(nx.random_labeled_tree(14, seed=1)), steps=2, backend=backend)
    (requests,) = seen
    for request in requests[2:]:
        couplings = [gate.angle for gate in request.circuit.gates() if gate.name == "rzz"]
        assert all(request.angle(angle).all() for angle in couplings)


def test_a_paid_backend_is_refused_before_anything_runs():
    backend = get_backend(shots=1_000)
    backend.capabilities = replace(backend.capabilities, costs_money=True)
    backend.budget = Budget(0)
    data = as_data(nx.cycle_graph(40))
    assert dry_run(lambda own: AddQuantumPE(backend=own)(data), backend).circuits >= 32
    with pytest.raises(InputError, match="shots"):
        AddQuantumPE(backend=backend)(data)
    assert backend.usage.circuits == 0
