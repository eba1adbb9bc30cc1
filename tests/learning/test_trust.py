"""Ordinary uses that could give a wrong answer without a word."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from sklearn.dummy import DummyClassifier

import qgcore
from qgcore import make_recipe
from qgcore.data import load_graphs
from qgcore.learning.fit_plan import new_model

QUICK = {"hidden": 4, "epochs": 2}


def paths(x, sizes, labels):
    """Path graphs whose nodes have one feature."""
    sizes = np.broadcast_to(sizes, len(labels))
    graph = np.repeat(np.arange(len(labels)), sizes)
    node = np.concatenate([np.arange(size) for size in sizes])
    edges = {"graph": graph[node > 0], "source": node[node > 0] - 1, "target": node[node > 0]}
    nodes = {"graph": graph, "node": node, "x": x}
    return load_graphs({"nodes": nodes, "edges": edges}, labels=labels)


@pytest.mark.parametrize("patience", [None, 10])
def test_a_short_fit_predicts_as_well_as_it_trained(patience):
    graphs = load_graphs("digits").subset(range(0, 1797, 18))
    model = qgcore.fit(graphs, make_recipe(epochs=10, patience=patience), validation=graphs)
    assert model.predict(graphs).accuracy > model.history[-1].accuracy - 0.05
    assert model.history[-1].validation_accuracy > model.history[-1].accuracy - 0.05


def test_one_epoch_leaves_batch_norm_with_the_final_weights_statistics(toy):
    quiet = {"dropout": 0.0, "feature_noise": 0.0, "embedding_noise": 0.0}
    model = qgcore.fit(toy, make_recipe(epochs=1, batch_size=40, lr=0.1, **quiet))
    linear, norm, _ = model.network.members[0].entry
    inputs = linear(model.embedder.rescale(torch.tensor(model.embed(toy))))
    torch.testing.assert_close(norm.running_mean, inputs.mean(dim=0))
    torch.testing.assert_close(norm.running_var, inputs.var(dim=0))


@pytest.mark.parametrize(
    ("sizes", "pooling"),
    [(20, None), (20, "sum"), ([19, 20, 21, 20, 20] * 20, None), ([20] * 99 + [21], None)],
)
def test_graphs_of_like_sizes_teach_nothing_about_other_sizes(sizes, pooling):
    rng, labels = np.random.default_rng(0), np.arange(100) % 2

    def graphs(sizes):
        means = 2 * np.repeat(labels, sizes)
        return paths(rng.normal(means), sizes, labels)

    model = qgcore.fit(graphs(sizes), make_recipe(epochs=20, hidden=32, pooling=pooling))
    assert min(model.predict(graphs(size)).accuracy for size in (10, 40)) > 0.9


@pytest.mark.parametrize("value", [1000, 1e9, -30, -8])
def test_a_rare_large_value_is_not_erased(value):
    def graphs(seed):
        x, labels = np.random.default_rng(seed).normal(size=(32, 150)), np.arange(32) % 2
        x[labels == 1, 7] = value
        return paths(x.ravel(), 150, labels)

    assert (
        qgcore.fit(graphs(0), make_recipe(epochs=60, hidden=16)).predict(graphs(1)).accuracy > 0.9
    )


def test_scaling_keeps_the_order_of_outliers_and_the_spread_of_the_rest(toy):
    features = np.zeros((5000, 3), np.float32)
    features[:, 0] = np.linspace(0, 1, 5000)
    features[:5, 2] = 1, 1, 1, 1, 1e6
    features[7:9, 0] = 50, 1e30
    preprocessing = new_model(toy, make_recipe(), "native").preprocessing
    preprocessing.fit(features)
    rows = [[0.2, 0, 0], [0.8, 0, 0], [50, 0, 0], [1e30, 0, 0], [0.2, 0, 1], [0.2, 9, 0]]
    scaled = preprocessing(torch.tensor(rows))
    usual, large, huge, rare, constant = (scaled[1:] - scaled[0]).norm(dim=1)
    assert 1 < usual < 3 < large < huge < 30
    assert 1 < rare < 30
    assert constant == 0


@pytest.mark.parametrize("pooling", ["mean", "max"])
@pytest.mark.parametrize("part", ["embedder", "network"])
def test_what_is_not_a_number_is_not_a_prediction(toy, pooling, part):
    model = new_model(toy, make_recipe("paper", embedder="mlp-d", pooling=pooling), "native")
    list(getattr(model, part).parameters())[-1].data.view(-1)[0] = torch.nan
    with pytest.raises(qgcore.RunError, match="not finite"):
        model.predict(toy)


def test_the_score_stands_beside_guessing(toy):
    graphs = load_graphs(toy, labels=["a"] * 20 + ["b"] * 20)
    split = {"train": range(25), "test": range(25, 40)}
    training = qgcore.train(
        graphs, splits=[split, {"train": range(5, 40), "test": range(5)}], **QUICK
    )
    guessers = [
        DummyClassifier().fit(f.split.train, graphs.labels[f.split.train]) for f in training.folds
    ]
    assert [guesser.predict([0])[0] for guesser in guessers] == [0, 1]
    assert training.baseline == training.summary()["baseline"] == 0
    even = qgcore.train(load_graphs(toy, labels=["a"] * 16 + ["b"] * 24), folds=2, **QUICK)
    assert even.baseline == 0.6
    assert "guessing 0.600" in str(even)
    assert not even.summary()["beats_guessing"]
    assert "not clearly better than guessing" in str(even)
    assert "guessing 0.600" in str(even.folds[0].prediction)


def test_training_graphs_are_never_called_held_out(toy, toy_tables, tmp_path):
    qgcore.fit(toy.subset(range(30)), make_recipe(**QUICK)).save(tmp_path / "model")
    model = qgcore.load_model(tmp_path / "model")
    mixed = model.predict(replace(toy, name="renamed").subset(slice(None, None, -1)))
    assert mixed.trained_on.tolist() == [False] * 10 + [True] * 30
    assert mixed.held_out.accuracy == model.predict(toy.subset(range(30, 40))).accuracy
    assert "not held out: the model was trained on 30" in str(mixed)
    assert "on 10 graphs that the model never saw" in str(mixed)
    assert "not held out" not in str(model.predict(toy_tables(seed=1)))
    tuned = qgcore.refit(model, toy, model.embed(toy), epochs=1)
    assert tuned.predict(toy).held_out is None


@pytest.mark.parametrize(
    ("settings", "idle"),
    [
        ({"embedder": "mlp-d", "circuit_layers": 3}, "circuit_layers"),
        ({"embedder": "none", "backend": "cirq"}, "cirq"),
        ({"tries": 3}, "tries"),
        ({"protocol": "paper", "layers": 1}, "hidden"),
        ({"circuit_layers": 3}, None),
    ],
)
def test_a_run_names_its_features_and_what_had_no_effect(toy, settings, idle):
    training = qgcore.train(toy, folds=2, **QUICK, **settings)
    assert "f0, f1, f2" in str(training)
    assert [idle in unused for unused in training.unused] == [True] * bool(idle)
    assert all(unused in str(training) for unused in training.unused)


def test_copies_that_cross_the_users_or_the_papers_folds_are_counted(toy):
    doubled = toy.subset([*range(40), *range(40)])
    split = {"train": range(43), "test": range(43, 80)}
    assert qgcore.train(doubled, splits=[split], **QUICK).crossing_copies == 37
    assert qgcore.train(doubled, folds=2, **QUICK).crossing_copies == 0
    paper = qgcore.train(doubled, folds=2, protocol="paper", **QUICK)
    apart = sum((index + 40) % 80 in f.split.train for f in paper.folds for index in f.split.test)
    assert paper.crossing_copies == apart > 0
    assert f"{apart} test graphs" in str(paper)
