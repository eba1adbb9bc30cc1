from dataclasses import replace

import networkx as nx
import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose

import qgcore
from graph_circuits import as_data
from qgcore.learning.cross_validation import plan_folds
from qgcore.qfe.structure.features import Probe
from toy_graphs import make_tables

QUICK = {"epochs": 12, "hidden": 16, "layers": 1}


def rings(count=40, seed=0):
    """Two triangles or a hexagon, beside a path. Message passing cannot tell which."""
    graphs, rng = [], np.random.default_rng(seed)
    for label in np.arange(count) % 2:
        parts = [nx.cycle_graph(3)] * 2 if label else [nx.cycle_graph(6)]
        graph = nx.disjoint_union_all([*parts, nx.path_graph(rng.integers(1, 5))])
        x = torch.tensor(rng.normal(size=(len(graph), 2)), dtype=torch.float32)
        graphs.append(as_data(graph, x=x, y=torch.tensor([label])))
    return graphs


@pytest.fixture
def measured(monkeypatch):
    """The kind of each structure that has been computed."""
    kinds, measure = [], Probe.measure
    monkeypatch.setattr(Probe, "measure", lambda p, *a: kinds.append(p.kind) or measure(p, *a))
    return kinds


@pytest.mark.parametrize("kind", ["quantum", "quench", "walk"])
def test_a_saved_model_computes_the_structure_of_new_graphs(kind, measured, tmp_path):
    result = qgcore.train(rings(), structure=kind, embedder="none", folds=2, **QUICK)
    assert measured == [kind]
    assert f"2 columns of {kind} structure" in str(result)
    result.model.save(tmp_path / "model")
    prediction = qgcore.load_model(tmp_path / "model").predict(rings(seed=1))
    assert prediction.accuracy == 1
    assert_allclose(prediction.outputs, result.model.predict(rings(seed=1)).outputs, atol=1e-6)
    assert result.model.predict(rings()).trained_on.all()


def test_prediction_measures_on_the_backend_that_it_is_given():
    model = qgcore.fit(rings(), qgcore.Recipe(structure="quantum", embedder="none", **QUICK))
    device = qgcore.get_backend(shots=100, seed=0)
    graphs = model.with_structure(model.with_structure(rings()), backend=device)
    assert device.usage.circuits > 30
    before = model.backend.usage.circuits
    noisy = model.predict(graphs, embeddings=model.embed(graphs)).outputs
    assert model.backend.usage.circuits == before
    assert np.abs(noisy - model.predict(graphs).outputs).max() > 1e-3


@pytest.mark.parametrize("source", ["networkx", "pyg"])
def test_weights_scale_the_couplings(source):
    graph = nx.path_graph(4)
    nx.set_edge_attributes(graph, {(0, 1): 0.5, (1, 2): 2.5, (2, 3): 1.25}, "weight")
    data = as_data(graph, edge_attr=torch.full((6, 1), 7.0))
    graphs = qgcore.load_graphs([graph if source == "networkx" else data])
    found = qgcore.Recipe(structure="quantum").with_structure(graphs, qgcore.get_backend())
    assert_allclose(found.structure.nodes, qgcore.AddQuantumPE()(data).x, atol=1e-6)


def test_bad_graphs_are_refused():
    one_way, stacked = rings(), rings()
    one_way[3].edge_index = one_way[3].edge_index[:, 1:]
    with pytest.raises(qgcore.InputError, match="is directed"):
        qgcore.train(one_way, structure="quantum")
    for data in stacked:
        data.pos = torch.arange(data.num_nodes)[:, None] // 2 * torch.ones(2)
    with pytest.raises(qgcore.InputError, match="same position"):
        qgcore.train(stacked, structure="quench")


def test_the_cost_on_a_device_counts_the_structure_once():
    device = qgcore.get_backend(shots=100, seed=0)
    device.capabilities = replace(device.capabilities, costs_money=True)
    recipe = qgcore.Recipe(structure="quantum", embedder="none", **QUICK)
    plan = plan_folds(qgcore.load_graphs(rings()), recipe, folds=2)
    cost = plan.cost(device)
    device.budget = qgcore.Budget(shots=cost.shots - 1)
    with pytest.raises(qgcore.InputError, match="shots"):
        qgcore.fit(rings(), recipe, backend=device)
    device.budget = qgcore.Budget(shots=cost.shots)
    plan.run(device)
    assert (device.usage.circuits, device.usage.jobs) == (cost.circuits, 1)


def test_qfe_graph_trains_saves_and_counts_its_hubs(tmp_path):
    graphs = rings()
    graphs[0] = as_data(nx.star_graph(20), x=torch.randn(21, 2), y=torch.tensor([0]))
    result = qgcore.train(graphs, embedder="qfe-graph", folds=2, **QUICK | {"epochs": 2})
    assert result.summary()["approximate_nodes"] == 21
    assert "21 nodes got values from a smaller neighbourhood" in str(result)
    result.model.save(tmp_path / "model")
    model = qgcore.load_model(tmp_path / "model")
    assert_allclose(model.embed(graphs), result.model.embed(graphs), atol=1e-6)
    bare = qgcore.load_graphs(graphs).without_edges()
    assert np.abs(model.embed(bare) - model.embed(graphs)).max() > 1e-3


def test_a_study_computes_each_structure_once_and_adds_the_walks(measured, tmp_path):
    settings = {"folds": 2, "trials": 1, "ensemble": 1, "workers": 1} | QUICK
    study = qgcore.run_study(
        rings(), tmp_path, structure="quantum", sweep="shots=10000,exact", **settings
    )
    assert {arm.name: arm.is_quantum for arm in study.design.arms} == {
        "none:structure=quantum,shots=10000": True,
        "none:structure=quantum,shots=exact": True,
        "none": False,
        "none:structure=walk": False,
    }
    assert sorted(measured) == ["quantum", "quantum", "walk"]
    assert study.verdict.outcome != "better"
    assert qgcore.load_study(tmp_path).summary() == study.summary()


def test_the_commands_take_a_structure(qg, tmp_path):
    for name, table in make_tables(16).items():
        table.to_csv(tmp_path / f"{name}.csv", index=False)
    common = ["--structure=quantum", "--structure-steps=3", "--epochs=1", "--folds=2", "--json"]
    trained = qg("train", tmp_path, *common, "--out", tmp_path / "run").json
    assert (trained["structure"], trained["approximate_nodes"]) == ("quantum", 0)
    assert qg("predict", tmp_path / "run", tmp_path, "--shots", 50, "--json").json["circuits"] > 30
    options = ["--embedders", "qfe-graph", "--trials", 1, "--ensemble", 1, "--workers", 1]
    studied = qg("study", tmp_path, *common, *options, "--out", tmp_path / "study").json
    assert [*studied["embedders"]] == [
        "qfe-graph:structure=quantum",
        "qfe-graph",
        "none:structure=walk",
    ]
    assert "Did you mean 'quench'" in qg("train", tmp_path, "--structure", "quensh").err
