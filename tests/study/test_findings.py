"""Whole studies with real fits, on graphs whose answer is known."""

from dataclasses import replace

import numpy as np
import pytest

from qgcore.errors import InputError
from qgcore.learning.signal import DeadCircuitError
from qgcore.study import run_study

pytestmark = pytest.mark.usefixtures("in_threads")

QUICK = {"trials": 1, "folds": 5, "hidden": 16, "layers": 1, "epochs": 12}


def test_a_planted_quantum_advantage_is_found(planted, tmp_path):
    # The class is the sign of a cosine over ten turns, which a rotation reads off directly.
    study = run_study(
        planted("angle", count=100),
        tmp_path,
        protocol="paper",
        embedders=["qfe-probs", "mlp-2d", "none"],
        **QUICK | {"lr": 0.2, "conv": "gcn", "circuit_layers": 1, "tries": 1},
    )
    assert study.verdict.outcome == "better"
    assert study.chosen.accuracy > 0.95
    assert any(s.trials[0].scores == [1.0] * 5 for s in study.of("qfe-probs"))


def test_an_effect_planted_in_the_edges_escapes_the_model_without_them(planted, tmp_path):
    graphs = planted("edges", count=100)
    study = run_study(graphs, tmp_path, embedders="qfe-probs,no-edges", **QUICK | {"epochs": 30})
    assert study.scores["qfe-probs"].accuracy > 0.95
    assert study.verdict.outcome == "better"


def test_shuffled_labels_give_chance_and_no_difference(planted, tmp_path):
    graphs = planted("features", count=120)
    shuffled = replace(graphs, labels=np.random.default_rng(0).permutation(graphs.labels))
    study = run_study(shuffled, tmp_path, **QUICK | {"trials": 2, "folds": 3, "epochs": 6})
    assert len(study.verdict.comparisons) == 12
    assert {c.outcome for c in study.verdict.comparisons} == {"not distinguishable"}
    assert str(study).startswith("No model beat guessing")
    assert study.summary()["baseline"] == 0.5
    three_errors = 3 * 0.5 / np.sqrt(len(graphs))
    for score in [study.chosen, *study.scores.values()]:
        assert score.accuracy == pytest.approx(0.5, abs=three_errors)


def test_a_study_names_its_features_and_what_it_does_not_use(graphs, tmp_path):
    given = replace(graphs, unused=("node column 'row' (row numbers)",))
    splits = [[range(40), range(40, 50)]]
    study = run_study(given, tmp_path, embedders="none", splits=splits, trials=1, epochs=1, shots=9)
    assert "Features: a, b" in str(study)
    column, graphs, backend = study.summary()["unused"]
    assert (column, graphs, "shots" in backend) == (*given.unused, "10 graphs (in no split)", True)


def test_a_diverged_fit_counts_as_guessing(graphs, tmp_path):
    study = run_study(graphs, tmp_path, embedders="none", **QUICK | {"folds": 2, "lr": 1e30})
    assert (study.diverged, study.chosen.accuracy) == (4, 0.5)


def test_a_depth_that_is_dead_counts_as_guessing_and_is_not_selected(graphs, tmp_path, monkeypatch):
    def refuse_other_depths(model, graphs):
        if model.recipe.circuit_layers != 2:
            raise DeadCircuitError("dead")

    monkeypatch.setattr("qgcore.learning.fit_plan.check_signal", refuse_other_depths)
    options = QUICK | {"folds": 2, "trials": 3, "ensemble": 1, "epochs": 1}
    study = run_study(graphs, tmp_path, embedders="qfe-exp", **options)
    assert "had a dead circuit" in str(study)
    assert {fold.trials[0].settings["circuit_layers"] for fold in study.chosen.folds} == {2}


def test_shots_reach_the_workers_and_follow_the_seed(graphs, tmp_path):
    options = QUICK | {"embedders": "qfe-exp", "folds": 2, "epochs": 1}
    exact, sampled, again = (
        run_study(graphs, tmp_path / name, shots=shots, **options).searches[0].trials[0].loss
        for name, shots in [("a", None), ("b", 20), ("c", 20)]
    )
    assert exact != sampled == again


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"device": "cuda:99"}, "not available"),
        ({"qubits": 40}, "Use fewer qubits"),
        ({"arms": ["qfe-exp:qubits=14"]}, "qubits=14: .* almost a constant"),
    ],
)
def test_a_model_that_cannot_be_built_leaves_nothing_behind(graphs, tmp_path, options, message):
    with pytest.raises(InputError, match=message):
        run_study(graphs, tmp_path / "out", **options)
    assert not any(tmp_path.iterdir())
