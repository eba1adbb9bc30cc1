"""Studies of molecules and of every task, with real fits, against scikit-learn's metrics."""

import json
from itertools import product

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

from qgcore.data import load_graphs, scaffolds
from qgcore.errors import InputError
from qgcore.learning.splits import read_splits
from qgcore.reports import save_report
from qgcore.study import load_study, run_study

pytest.importorskip("rdkit")
pytestmark = pytest.mark.usefixtures("in_threads")

QUICK = {"embedders": "qfe-exp,fingerprint", "trials": 1, "folds": 2, "hidden": 8, "epochs": 2}
RINGS = ["C1CC1", "C1CCC1", "C1CCCC1", "C1CCCCC1", "c1ccccc1", "c1ccncc1"]


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    """A ring, a chain and an end, which decide the targets. Row 0 is no molecule."""
    rows = [
        {"smiles": f"{end}{'C' * chain}{ring}", "size": chain + 5 * (end == "O"), "ol": end == "O"}
        | {"amine": None if chain == 2 else end == "N"}
        for ring, chain, end in product(RINGS, range(1, 5), ["O", "N", "F", "Cl"])
    ]
    frame = pd.DataFrame([rows[0] | {"smiles": "C1C("}, *rows])
    frame.astype({"ol": int, "amine": "Int64"}).to_csv(
        path := tmp_path_factory.mktemp("molecules") / "rings.csv", index=False
    )
    return path


def test_the_command_studies_a_regression_on_scaffold_folds(qg, table, tmp_path):
    options = [f"--{name}={value}" for name, value in QUICK.items()]
    options += ["--target=size", "--task=regression", "--metric=mae", "--split=scaffold"]
    result = qg("study", table, *options, "--out", tmp_path, "--json").json
    graphs, study = load_graphs(table, target="size", task="regression"), load_study(tmp_path)
    sizes, rings = graphs.targets[:, 0], np.array(scaffolds(graphs))
    folds = read_splits(tmp_path / "splits.json", graphs)
    assert not any(set(rings[fold.train]) & set(rings[fold.test]) for fold in folds)

    tested = list(zip(folds, study.chosen.folds, strict=True))
    errors = [metrics.mean_absolute_error(sizes[f.test], own.outputs) for f, own in tested]
    guessed = np.mean([np.abs(sizes[f.test] - sizes[f.train].mean()).mean() for f in folds])
    assert (result["task"], result["metric"], len(result["skipped"])) == ("regression", "mae", 1)
    assert [*result["fold_scores"], result["score"]] == pytest.approx([*errors, np.mean(errors)])
    assert result["baseline"] == pytest.approx(guessed)
    assert result["embedders"]["fingerprint"]["score"] < guessed / 2
    assert result["beats_guessing"]
    assert "\\toprule\nArm & MAE & 95\\% interval" in (tmp_path / "scores.tex").read_text()
    assert "guessing" in (tmp_path / "mae-lowest-loss.svg").read_text("utf-8")
    assert (
        "metric mae, not rmse"
        in qg("study", table, *options, "--metric=rmse", "--out", tmp_path).err
    )


def test_several_targets_with_gaps_are_scored_where_they_are_known(table, tmp_path):
    study = run_study(table, tmp_path, target="ol,amine", **QUICK)
    truth = load_graphs(table, target="ol,amine").targets
    for name, score in load_study(tmp_path).scores.items():
        areas = [
            metrics.roc_auc_score(column[column >= 0], chances[column >= 0])
            for fold, own in zip(study.design.folds, score.folds, strict=True)
            for column, chances in zip(truth[fold.test].T, own.outputs.T, strict=True)
        ]
        assert score.score == pytest.approx(np.mean(areas)), name
    assert (study.guessing.score, study.scores["fingerprint"].score > 0.95) == (0.5, True)
    json.dumps(study.summary(), allow_nan=False)


def test_guessing_gets_the_best_blind_f1_and_the_chosen_predictions_are_kept(
    graphs, tmp_path, untrained
):
    study = run_study(graphs, tmp_path, embedders="none", metric="f1", folds=3, trials=1)
    assert study.guessing.fold_scores == pytest.approx([metrics.f1_score([0, 1], [1, 1])] * 3)
    assert not study.verdict.beats_guessing
    save_report(study)
    kept = pd.read_csv(tmp_path / "predictions.csv")
    assert kept.sort_values("row")["label"].tolist() == graphs.labels.tolist()
    scores = [metrics.f1_score(own["label"], own["prediction"]) for _, own in kept.groupby("fold")]
    assert scores == pytest.approx(study.chosen.fold_scores)


def test_the_papers_search_lowers_an_error(table, tmp_path):
    options = QUICK | {"embedders": "none", "trials": 3, "layers": 1, "tries": 1, "folds": None}
    split = {"train": range(1, 61), "valid": range(61, 81), "test": range(81, 97)}
    study = run_study(
        table,
        tmp_path,
        target="size",
        task="regression",
        protocol="paper",
        splits=[split],
        **options,
    )
    (best,) = study.scores["none"].folds[0].trials
    assert best.score == min(trial.score for trial in study.searches[0].ordered)


@pytest.mark.parametrize("protocol", ["default", "paper"])
def test_a_valid_list_alone_decides_tuning_and_stopping(graphs, tmp_path, untrained, protocol):
    split = {"train": range(30), "valid": range(30, 45), "test": range(45, 60)}
    run_study(graphs, tmp_path, protocol=protocol, embedders="none", trials=1, splits=[split])
    (trial,), (retraining,) = untrained.trials, untrained.retrainings
    ((train, held, _),) = trial.splits
    assert trial.graphs.subset(train).ids == retraining.graphs.ids == graphs.ids[:30]
    assert trial.graphs.subset(held).ids == retraining.validation.ids == graphs.ids[30:45]
    assert retraining.fitter.recipe.patience


def test_a_fold_of_one_class_is_explained_and_not_averaged_in(graphs, tmp_path, untrained):
    zeros, ones = (np.flatnonzero(graphs.labels == label) for label in (0, 1))
    tests = [zeros[:8], np.r_[zeros[8:16], ones[:8]], np.r_[zeros[16:24], ones[8:16]]]
    splits = [[np.setdiff1d(range(60), test), test] for test in tests]
    options = {"embedders": "qfe-exp,none", "trials": 1, "metric": "roc-auc"}
    study = run_study(graphs, tmp_path / "some", splits=splits, **options)
    undefined, *others = study.summary()["fold_scores"]
    assert (undefined, study.chosen.score) == (None, pytest.approx(np.mean(others)))
    assert "leave out 1 fold" in str(study)
    with pytest.raises(InputError, match="there is no ROC-AUC"):
        run_study(graphs, tmp_path / "all", splits=splits[:1], **options)
