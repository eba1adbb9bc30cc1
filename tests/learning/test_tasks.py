"""Regression, several targets and edge features, from the graphs to the files."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn import metrics as sk

import qgcore
from qgcore import InputError, make_recipe
from qgcore.data import load_graphs
from qgcore.gnn.architecture import CONVOLUTIONS

QUICK = {"hidden": 4, "epochs": 2}
LEARNS = {"hidden": 16, "epochs": 30, "batch_size": 20}


def rings(count=80, seed=0):
    """Tables of rings. Each has a size, a level on its nodes and a strength on its edges."""
    rng = np.random.default_rng(seed)
    sizes, (level, strength) = rng.integers(4, 9, count), rng.normal(size=(2, count))
    graph = np.repeat(np.arange(count), sizes)
    node = np.concatenate([np.arange(size) for size in sizes])
    edges = {"graph": graph, "source": node, "target": (node + 1) % sizes[graph]}
    tables = {
        "nodes": pd.DataFrame({"graph": graph, "node": node, "x": rng.normal(level[graph], 0.1)}),
        "edges": pd.DataFrame(edges | {"w": rng.normal(strength[graph], 0.1)}),
    }
    return tables, pd.DataFrame({"level": level, "strength": strength, "size": sizes})


def with_targets(make, count=80, seed=0, task=None):
    tables, facts = rings(count, seed)
    targets = pd.DataFrame(make(facts))
    tables["graphs"] = targets.assign(graph=range(count))
    return load_graphs(tables, target=list(targets), task=task)


def gappy(values, step):
    return values.astype(float).mask(values.index % step == 1)


def energy(facts):
    return {"energy": 1e9 + 1e3 * (facts.level + facts["size"] / 2)}


def two_values(facts):
    return {"tiny": gappy(1e-9 * facts.level, 3), "strength": gappy(facts.strength, 4)}


def two_labels(facts):
    return {"high": gappy(facts.level > 0, 3), "strong": gappy(facts.strength > 0.5, 4)}


def rare_class(facts):
    return {"label": np.where(facts.level > 0.9, "toxic", "safe")}


def three_classes(facts):
    return {"label": np.array(list("abc"))[np.digitize(facts.level, [-0.45, 0.45])]}


@pytest.mark.parametrize(
    ("make", "metric"), [(energy, "r2"), (two_values, "r2"), (two_labels, "roc-auc")]
)
def test_it_learns_targets_in_any_units_and_with_gaps(make, metric, tmp_path):
    model, new = qgcore.fit(with_targets(make), make_recipe(**LEARNS)), with_targets(make, seed=1)
    prediction = model.predict(new)
    assert min(prediction.scores[metric].target_scores) > 0.85
    model.save(tmp_path / "model")
    loaded = qgcore.load_model(tmp_path / "model")
    assert loaded.task == model.task
    unlabelled = loaded.predict(rings(seed=1)[0])
    np.testing.assert_allclose(unlabelled.outputs[new.rows], prediction.outputs, rtol=1e-4)
    assert unlabelled.score is None


@pytest.mark.parametrize("conv", [*CONVOLUTIONS, "GATv2Conv"])
def test_edge_features_reach_the_network_whatever_the_convolution(conv):
    train, test = (with_targets(lambda f: {"y": f.strength}, seed=seed) for seed in (0, 1))
    model = qgcore.fit(train, make_recipe(**LEARNS | {"epochs": 15}, conv=conv, embedder="none"))
    assert model.predict(test).scores["r2"].score > 0.8


@pytest.mark.parametrize("conv", ["gcn", "gine"])
def test_the_papers_protocol_reads_edge_features_or_says_that_it_does_not(conv):
    graphs = with_targets(three_classes)
    result = qgcore.train(graphs, folds=2, protocol="paper", conv=conv, **QUICK)
    changed = replace(graphs, edge_features=graphs.edge_features + 1)
    reads = not np.array_equal(*(result.model.predict(g).outputs for g in (graphs, changed)))
    assert reads == (conv == "gine") != ("edge features" in str(result.unused))


@pytest.mark.parametrize(
    ("make", "task", "metric", "plots"),
    [
        (energy, "regression", "rmse", ["parity"]),
        (two_values, "regression", "rmse", ["parity"]),
        (two_labels, "multilabel", "roc-auc", ["roc"]),
        (rare_class, "binary", "roc-auc", ["confusion", "roc"]),
        (three_classes, "multiclass", "accuracy", ["confusion"]),
    ],
)
def test_the_task_is_stated_and_its_score_follows_from_the_kept_predictions(
    make, task, metric, plots, tmp_path
):
    result = qgcore.train(with_targets(make), folds=2, **QUICK)
    qgcore.save_report(result, tmp_path)
    summary = json.loads((tmp_path / "result.json").read_text(), parse_constant=pytest.fail)
    assert (summary["task"], summary["metric"]) == (task, metric)
    assert str(result.task) in str(result)
    assert {path.stem for path in tmp_path.glob("*.png")} == {"curves", *plots}
    for scores in summary["metrics"].values():
        assert scores["interval"][0] <= scores["score"] <= scores["interval"][1]

    def score(rows, label):
        suffix, rows = label.removeprefix("label"), rows.dropna(subset=label)
        if metric == "roc-auc":
            return sk.roc_auc_score(rows[label], rows["p" + (suffix or "(toxic)")])
        function = sk.accuracy_score if metric == "accuracy" else sk.root_mean_squared_error
        return function(rows[label], rows["prediction" + suffix])

    kept = pd.read_csv(tmp_path / "predictions.csv")
    assert kept.graph.tolist() == list(range(80))
    labels = [name for name in kept if name.startswith("label")]
    expected = [np.mean([score(rows, y) for y in labels]) for _, rows in kept.groupby("fold")]
    assert summary["fold_scores"] == pytest.approx(expected)
    assert summary["score"] == pytest.approx(np.mean(expected))


def test_the_baseline_of_regression_is_the_training_mean():
    graphs = with_targets(energy)
    split = {"train": range(50), "test": range(50, 80)}
    result = qgcore.train(graphs, splits=[split], metric="mae", **QUICK)
    assert result.baseline == pytest.approx(
        abs(graphs.values[50:] - graphs.values[:50].mean()).mean()
    )
    assert (result.accuracy, result.folds[0].prediction.probabilities) == (None, None)


@pytest.mark.parametrize("patience", [None, 2])
def test_a_valid_list_alone_decides_which_epoch_is_kept(patience):
    graphs = with_targets(lambda facts: {"y": facts.level})
    split = {"train": range(50), "valid": range(50, 65), "test": range(65, 80)}

    def model(negated):
        values = graphs.values.copy()
        values[negated] *= -1
        settings = LEARNS | {"epochs": 8, "patience": patience}
        return qgcore.train(replace(graphs, values=values), splits=[split], **settings).model

    plain, other_test, other_valid = map(model, ([], split["test"], split["valid"]))
    torch.testing.assert_close(plain.state_dict(), other_test.state_dict(), rtol=0, atol=0)
    assert not torch.equal(plain.projection.weight, other_valid.projection.weight)
    assert (plain.origin["graphs"], plain.origin["held_out"]) == (50, list(split["test"]))
    assert plain.predict(graphs).trained_on.tolist() == [True] * 65 + [False] * 15


def test_a_fold_of_one_class_is_explained_and_not_averaged_in():
    graphs = with_targets(rare_class)
    safe = np.flatnonzero(graphs.labels == 0)
    splits = [
        {"train": np.setdiff1d(range(80), test), "test": test} for test in (safe[:9], range(40))
    ]
    result = qgcore.train(graphs, splits=splits, **QUICK)
    assert result.summary()["fold_scores"] == [None, result.score]
    assert "Fold 1 tests no more than one class" in str(result)
    assert "ROC-AUC  undefined (it needs graphs" in str(result.folds[0].prediction)
    with pytest.raises(InputError, match="there is no ROC-AUC"):
        qgcore.train(graphs, splits=splits[:1])


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"metric": "roc-auc"}, "is regression, which roc-auc does not score"),
        ({"metric": "rsme"}, "Did you mean 'rmse'"),
        ({"split": "scaffold", "splits": []}, "either split or splits"),
        (
            {"splits": [{"train": [1, 4, 7], "test": [0]}]},
            "No training graph has a value for 'tiny'",
        ),
    ],
)
def test_a_problem_that_cannot_be_posed_names_the_cause(settings, message):
    with pytest.raises(InputError, match=message):
        qgcore.train(with_targets(two_values), **settings)


def test_a_table_of_molecules_keeps_a_row_for_each_that_does_not_parse(qg, tmp_path):
    smiles = [f"{ring}{'C' * n}O" for ring in ("c1ccccc1", "C1CC1", "C1CCC1", "") for n in range(5)]
    smiles[3] = "C1CC"
    table = pd.DataFrame({"smiles": smiles, "logS": [-0.37 * len(s) for s in smiles], "old": 1.5})
    table.to_csv(source := tmp_path / "table.csv", index=False)
    options = ["--target", "logS", "--split", "scaffold", "--metric", "mae", "--folds", 2]
    trained = qg("train", source, *options, "--epochs", 2, "--out", tmp_path / "run", "--json").json
    assert (trained["graphs"], trained["metric"]) == (19, "mae")
    assert [row["place"] for row in trained["skipped"]] == ["line 5"]
    assert "bond=aromatic" in trained["edge_feature_names"]

    table[["smiles"]].to_csv(source, index=False)
    out = tmp_path / "out.csv"
    predicted = qg("predict", tmp_path / "run", source, "--out", out, "--json").json
    is_empty = [row == 3 for row in range(20)]
    assert [value is None for value in predicted["predictions"]] == is_empty
    for path in out, trained["predictions"]:
        assert pd.read_csv(path).prediction.isna().tolist() == is_empty
    assert "line 5" in qg("predict", tmp_path / "run", source).out
