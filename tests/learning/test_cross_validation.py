import json
from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy.stats import binomtest

import qgcore
from qgcore import InputError
from qgcore.data import load_graphs
from qgcore.progress import watching

QUICK = {"hidden": 4, "epochs": 2}
SPLIT = {"train": list(range(30)), "test": list(range(30, 40))}


def test_folds_are_stratified_and_the_interval_is_wilsons(toy):
    training = qgcore.train(toy, folds=4, **QUICK)
    tests = [fold.split.test for fold in training.folds]
    assert sorted(np.concatenate(tests)) == list(range(40))
    assert [toy.labels[test].sum() for test in tests] == [5] * 4
    expected = binomtest(round(40 * training.accuracy), 40).proportion_ci(method="wilson")
    assert training.interval == pytest.approx(tuple(expected))
    assert training.model.origin["graphs"] == 40


def test_progress_is_one_task_that_rises_to_its_end(toy):
    reports = []
    with watching(lambda task, done, total, detail: reports.append((task, done / total))):
        qgcore.train(toy, folds=2, **QUICK)
    tasks, fractions = zip(*reports, strict=True)
    assert len(set(tasks)) == 1
    assert fractions == pytest.approx(np.arange(7) / 6)


def test_fits_side_by_side_equal_those_in_turn(toy, monkeypatch):
    def train():
        backend, details = qgcore.get_backend(), set()
        with watching(lambda task, done, total, detail: details.add(detail)):
            training = qgcore.train(toy, folds=3, backend=backend, batch_size=10, **QUICK)
        models = [*(fold.model for fold in training.folds), training.model]
        assert all(model.backend is backend for model in models)
        facts = backend.usage, training.fold_accuracies, [model.origin for model in models]
        return [model.state_dict() for model in models], facts, "2 at a time" in str(details)

    in_turn = train()
    monkeypatch.setattr("qgcore.learning.cross_validation.NODE_EPOCHS_FOR_PROCESSES", 0)
    monkeypatch.setattr("qgcore.learning.cross_validation.room_for_processes", lambda: 2)
    monkeypatch.setattr("qgcore.learning.cross_validation.get_num_threads", lambda: 2)
    side_by_side = train()
    torch.testing.assert_close(side_by_side[0], in_turn[0], rtol=0, atol=0)
    assert side_by_side[1] == in_turn[1]
    assert (side_by_side[2], in_turn[2]) == (True, False)


@pytest.mark.parametrize("protocol", ["default", "paper"])
def test_test_graphs_have_no_say_in_the_model(toy, protocol):
    features, labels = toy.features.copy(), toy.labels.copy()
    features[toy.node_offsets[30] :] *= -7
    labels[30:] = 0
    models = [
        qgcore.train(graphs, splits=[SPLIT], protocol=protocol, qubits=2, **QUICK).model
        for graphs in (toy, replace(toy, features=features, labels=labels))
    ]
    torch.testing.assert_close(*(model.state_dict() for model in models), rtol=0, atol=0)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_splits_come_from_a_file(toy, tmp_path, encoding):
    (path := tmp_path / "splits.json").write_text(json.dumps([SPLIT]), encoding)
    (fold,) = qgcore.train(toy, splits=path, **QUICK).folds
    assert fold.prediction.ids == toy.ids[30:]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('[{"train": [0, 1], "test"', "is not JSON"),
        ("[]", "no split"),
        ("7", "no split"),
        ('[{"train": [0, 1]}]', "lacks a train or a test"),
        ('[{"train": [0, 1], "test": []}]', "one or more whole numbers"),
        ('[{"train": [0, 1.5], "test": [2]}]', "one or more whole numbers"),
        ('[{"train": [0, 1], "test": [40]}]', "graph 40, but the graphs run from 0 to 39"),
        ('[{"train": [0, -1], "test": [3]}]', "graph -1"),
        ('[{"train": [0, 1], "test": [1]}]', "both train and test"),
        ('[{"train": [0, 1, 1], "test": [2]}]', "graph 1 twice"),
        ('[{"train": [0, 2], "test": [1]}]', "all of one class"),
    ],
)
def test_bad_splits_name_the_cause(toy, tmp_path, text, message):
    (path := tmp_path / "splits.json").write_text(text)
    with pytest.raises(InputError, match=message):
        qgcore.train(toy, splits=path)


def test_unfit_labels_name_the_cause(toy):
    with pytest.raises(InputError, match=r"Class 'rare' has 3 graph.*5 folds.*--folds 3"):
        qgcore.train(load_graphs(toy, labels=["rare"] * 3 + ["common"] * 37))
    with pytest.raises(InputError, match="have no labels"):
        qgcore.train(replace(toy, labels=None))
    with pytest.raises(InputError, match="Early stopping holds back"):
        qgcore.train(toy.subset(range(4)), folds=2, protocol="paper")


@pytest.mark.parametrize("embedder", ["qfe-probs", "qfe-exp"])
def test_default_recipe_learns_digits_and_bears_shots(embedder):
    digits = load_graphs("digits")
    model = qgcore.fit(digits.subset(slice(1200)), qgcore.Recipe(embedder=embedder, epochs=10))
    held_out = digits.subset(slice(1200, None))
    exact = model.predict(held_out).accuracy
    # All nodes share the noise of one grid, so a single draw moves the score by several points.
    backends = [qgcore.get_backend("native", shots=1024, seed=k, reuse=True) for k in range(8)]
    sampled = [model.predict(held_out, backend=backend).accuracy for backend in backends]
    assert min(exact, *sampled) > 0.8
    assert np.mean(sampled) > exact - 0.03
