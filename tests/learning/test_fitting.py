from copy import deepcopy
from dataclasses import replace

import networkx as nx
import numpy as np
import pytest
import torch
from sklearn.decomposition import PCA
from torch_geometric import nn as pyg

import qgcore
from qgcore import InputError, make_recipe
from qgcore.backends import Backend, Capabilities
from qgcore.data import load_graphs
from qgcore.gnn.architecture import CONVOLUTIONS
from qgcore.learning import fitting
from qgcore.learning.cross_validation import plan_folds
from qgcore.learning.epochs import DivergedError, EpochLoop
from qgcore.learning.fit_plan import new_model
from qgcore.spending import Cost

QUICK = {"hidden": 8, "epochs": 15, "batch_size": 10}


def same_weights(first, second):
    pairs = zip(first.state_dict().values(), second.state_dict().values(), strict=True)
    return all(torch.equal(*pair) for pair in pairs)


@pytest.mark.parametrize(
    "settings",
    [
        *({"embedder": name} for name in ["qfe-exp", "qfe-probs", "mlp-d", "mlp-2d", "none"]),
        {"conv": "gat", "pooling": "max"},
        {"conv": "gcn", "pooling": "sum", "qubits": 2},
        {"conv": "TransformerConv", "qubits": 4},
        {"conv": lambda i, o: pyg.GINConv(torch.nn.Linear(i, o))},
    ],
    ids=lambda settings: "-".join(v for v in settings.values() if isinstance(v, str)),
)
def test_it_learns_a_rule_that_holds_for_new_graphs(toy, toy_tables, settings):
    model = qgcore.fit(toy, make_recipe(**QUICK | {"epochs": 25}, **settings))
    assert model.predict(toy_tables(seed=1)).accuracy >= 0.85


@pytest.mark.parametrize(
    ("features", "classes", "settings", "expected"),
    [
        (4, 2, {"conv": "gcn", "layers": 12, "hidden": 127}, 163_451),
        (21, 6, {"conv": "sage", "layers": 6, "hidden": 233}, 440_143),
    ],
)
def test_paper_protocol_has_the_papers_sizes(toy_tables, features, classes, settings, expected):
    graphs = load_graphs(toy_tables(n_features=features), labels=np.arange(40) % classes)
    extra = {"none": 0, "qfe-exp": 8, "mlp-d": 40, "mlp-2d": 148}
    for embedder, count in extra.items():
        model = new_model(graphs, make_recipe("paper", embedder=embedder, **settings), "native")
        assert model.n_parameters == expected + count


@pytest.mark.parametrize("exact_up_to", [1000, 5])
def test_paper_features_are_raw_or_cut_by_pca(toy, toy_tables, monkeypatch, exact_up_to):
    monkeypatch.setattr("qgcore.learning.preprocessing.MOST_FEATURES_FOR_EXACT_PCA", exact_up_to)

    def inputs(graphs):
        return new_model(graphs, make_recipe("paper", embedder="none"), "native").embed(graphs)

    np.testing.assert_array_equal(inputs(toy), toy.features)
    wide = load_graphs(toy_tables(n_features=9))
    expected = PCA(4).fit_transform(wide.features.astype(float))
    np.testing.assert_allclose(inputs(wide), expected, atol=1e-3)


def test_paper_training_is_adam_on_the_nll_of_a_pyg_model(toy):
    recipe = make_recipe("paper", dropout=0.0, weight_decay=0.01, hidden=5, pooling="sum")
    model = new_model(toy, recipe, "native").double()
    layer, network = deepcopy(model.embedder.layer), pyg.GCN(3, 5, 3, 2).double()
    network.load_state_dict(model.network.state_dict())
    optimiser = torch.optim.Adam([layer.weights, *network.parameters()], 0.01, weight_decay=0.01)
    batch, trainer = model.batch(toy), EpochLoop(model, toy)
    for _ in range(5):
        nodes = network(layer(batch.features), batch.edge_index)
        logits = pyg.global_add_pool(nodes, batch.graph_of_node)
        loss = torch.nn.functional.nll_loss(logits.log_softmax(dim=1), torch.tensor(toy.labels))
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        assert trainer.epoch().loss == pytest.approx(loss.item(), rel=1e-6)
    torch.testing.assert_close(model.embedder.layer.weights, layer.weights)


def test_early_stopping_keeps_the_best_epoch(toy):
    # Whatever is learned is wrong for these, so their loss soon rises.
    contrary = replace(toy, labels=1 - toy.labels)
    model = qgcore.fit(toy, make_recipe("paper", **QUICK, patience=3), validation=contrary)
    losses = [epoch.validation_loss for epoch in model.history]
    assert len(losses) == np.argmin(losses) + 4 < QUICK["epochs"]
    likelihoods = model.predict(toy).probabilities[np.arange(len(toy)), contrary.labels]
    assert -np.log(likelihoods).mean() == pytest.approx(min(losses), rel=1e-4)


@pytest.mark.parametrize(("epochs_run", "tries"), [([59] * 9, 5), ([31, 60], 2), ([200], 1)])
def test_paper_protocol_starts_afresh_after_a_short_run(toy, monkeypatch, epochs_run, tries):
    starts = []

    def run(trainer):
        trainer.model.history = [None] * epochs_run[len(starts)]
        starts.append(trainer.model.embedder.layer.weights.sum().item())
        assert (len(trainer.graphs), len(trainer.validation[0].graphs)) == (32, 8)

    monkeypatch.setattr(fitting.EpochLoop, "run", run)
    qgcore.fit(toy, make_recipe("paper"))
    assert len(set(starts)) == tries


def test_the_default_recipe_scales_its_steps_to_the_data():
    recipe, counts = make_recipe(), [150, 900, 6_000, 40_000]
    epochs = [recipe.epochs_for(count) for count in counts]
    steps = [passes * len(recipe.batch_ends(n)) for passes, n in zip(epochs, counts, strict=True)]
    assert (np.diff(epochs) < 0).all()
    assert (np.diff(steps) > 0).all()
    assert recipe.decay_for(steps[-1]) < recipe.decay_for(steps[0])
    assert make_recipe(weight_decay=0.0).decay_for(100) == 0


def test_the_default_recipe_sees_degrees_on_graphs_whose_nodes_are_all_alike():
    def graphs(sizes):
        found = [nx.circulant_graph(size, range(1, 2 + size % 2)) for size in sizes]
        for graph in found:
            nx.set_node_attributes(graph, 1.0, "x")
        return load_graphs(found, labels=[size % 2 for size in sizes])

    model = qgcore.fit(graphs(range(8, 48)), make_recipe(**QUICK))
    assert model.predict(graphs(range(48, 60))).accuracy == 1


def test_a_set_too_large_to_preprocess_at_once_trains_alike(toy, monkeypatch):
    def losses():
        model = qgcore.fit(toy, make_recipe(**QUICK | {"epochs": 2}), validation=toy)
        return [loss for epoch in model.history for loss in (epoch.loss, epoch.validation_loss)]

    at_once = losses()
    monkeypatch.setattr("qgcore.learning.epochs.MOST_BYTES_TO_COPY", 0)
    assert losses() == pytest.approx(at_once, rel=1e-3)


def test_the_seed_alone_decides_the_model(toy, toy_model):
    torch.manual_seed(123)
    state = torch.get_rng_state()
    assert same_weights(qgcore.fit(toy, toy_model.recipe), toy_model)
    assert not same_weights(qgcore.fit(toy, toy_model.recipe, seed=1), toy_model)
    assert torch.equal(torch.get_rng_state(), state)


def test_prediction_is_one_job_whatever_the_number_of_graphs(toy_model, toy_tables):
    graphs, model = load_graphs(toy_tables(n_graphs=600, seed=2)), deepcopy(toy_model)
    model.backend = qgcore.get_backend("native", shots=1024, seed=0, reuse=True)
    sampled, exact = model.predict(graphs), toy_model.predict(graphs)
    assert (model.backend.usage.jobs, model.backend.usage.circuits) == (1, 27)
    assert 0 < np.abs(sampled.probabilities - exact.probabilities).mean() < 0.05
    alone = toy_model.predict(graphs.subset([599])).probabilities
    np.testing.assert_allclose(alone, exact.probabilities[599:], atol=1e-5)


def test_refit_adapts_the_network_alone_and_runs_no_circuit(toy, toy_model):
    distorted = toy_model.embed(toy)[:, ::-1].copy()
    circuits = toy_model.backend.usage.circuits
    tuned = qgcore.refit(toy_model, toy, distorted, epochs=20)
    assert tuned.predict(toy, embeddings=distorted).accuracy >= 0.95
    assert toy_model.predict(toy, embeddings=distorted).accuracy < 0.8
    assert same_weights(tuned.embedder, toy_model.embedder)
    assert same_weights(tuned.projection, toy_model.projection)
    assert toy_model.backend.usage.circuits == circuits


def test_a_backend_given_to_predict_serves_that_call_alone(toy, toy_model):
    own, other = toy_model.backend, qgcore.get_backend("native", shots=10)
    toy_model.predict(toy, backend=other)
    toy_model.predict(toy)
    assert (other.usage.jobs, toy_model.circuits[0].backend) == (1, own)


def test_labels_are_matched_by_name(toy, toy_model):
    cold = load_graphs(toy.subset(slice(0, None, 2)), labels=["cold"] * 20)
    assert toy_model.predict(cold).accuracy >= 0.9
    assert toy_model.predict(replace(toy, labels=None)).accuracy is None
    with pytest.warns(UserWarning, match="no class 'warm'"):
        assert toy_model.predict(load_graphs(toy, labels=["warm"] * 40)).accuracy == 0


@pytest.mark.parametrize("protocol", ["default", "paper"])
@pytest.mark.parametrize("conv", CONVOLUTIONS)
def test_a_step_keeps_every_tensor_on_the_models_device(toy, protocol, conv):
    # The meta device holds no data, and like a GPU it refuses to mix with the CPU.
    recipe = make_recipe(protocol, embedder="mlp-d", conv=conv, hidden=4)
    model = new_model(toy, recipe, "native")
    prepared = model.prepare(toy)
    model.to("meta")(model.batch(prepared, prepared=True)).sum().backward()
    assert {weights.grad.device.type for weights in model.parameters()} == {"meta"}


@pytest.mark.parametrize("protocol", ["default", "paper"])
@pytest.mark.parametrize("embedder", ["none", "qfe-exp"])
def test_divergence_is_an_error(toy, protocol, embedder):
    recipe = make_recipe(protocol, embedder=embedder, lr=1e30, conv="graphconv", epochs=5)
    with pytest.raises(DivergedError, match="learning rate below"):
        qgcore.fit(toy, recipe)


def test_an_embedder_that_breaks_its_contract_is_named(toy):
    class Short(qgcore.Embedder):
        def forward(self, x):
            return x[1:]

    with pytest.raises(qgcore.RunError, match="embedder Short returned shape"):
        qgcore.fit(toy, make_recipe(embedder=Short))


def test_paid_training_is_refused_whole_or_stays_within_its_stated_cost(toy, monkeypatch):
    monkeypatch.setattr(fitting.DeviceWork, "uses_grids", False)  # Every step runs circuits.

    class Paid(Backend):
        capabilities = Capabilities(costs_money=True)

        def run(self, requests):
            return qgcore.get_backend("native").run(requests)

        def estimate(self, requests):
            return Cost(circuits=sum(r.rows for r in requests), jobs=1, qpu_seconds=1.0)

    settings = {"qubits": 2, "epochs": 2, "batch_size": 10, "patience": 5}
    plan = plan_folds(toy, make_recipe(**settings), folds=2)
    cost = qgcore.dry_run(plan.cost, backend := Paid(reuse=True))
    backend.budget = qgcore.Budget(cost.qpu_seconds - 1)
    with pytest.raises(InputError, match="budget"):
        qgcore.train(toy, folds=2, backend=backend, **settings)
    assert backend.usage.jobs == 0
    backend.budget = qgcore.Budget(cost.qpu_seconds)
    qgcore.train(toy, folds=2, backend=backend, **settings)
    assert (backend.usage.jobs, backend.usage.circuits) == (cost.jobs, cost.circuits)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"embedder": "qfe-prob"}, "Did you mean 'qfe-probs'"),
        ({"embedder": torch.nn.Identity}, "not a subclass of qgcore.Embedder"),
        ({"conv": "gim"}, "Unknown convolution"),
        ({"conv": "SageConv"}, "Unknown PyG convolution"),
        ({"conv": pyg.ChebConv}, "two widths alone"),
        ({"conv": lambda i, o: pyg.GATv2Conv(i, o, heads=2)}, "concat=False"),
        ({"pooling": "avg"}, "Unknown pooling"),
        ({"hiden": 3}, "Did you mean 'hidden'"),
        ({"dropout": 1.0}, "dropout must be"),
        ({"lr": float("nan")}, "lr must be"),
        ({"layers": 0}, "layers must be"),
        ({"qubits": 40}, "fewer qubits"),
        ({"qubits": 40, "embedder": "qfe-exp"}, "fewer qubits"),
        ({"qubits": 40, "embedder": "mlp-2d"}, "fewer qubits"),
        ({"qubits": 5, "protocol": "paper"}, "these graphs have 3"),
    ],
)
def test_bad_settings_name_the_cause(toy, settings, message):
    with pytest.raises(InputError, match=message):
        qgcore.fit(toy, make_recipe(**settings))
