import warnings
from dataclasses import replace
from functools import partial
from itertools import permutations

import numpy as np
import pytest
import torch
from sklearn import metrics as sk
from sklearn.dummy import DummyClassifier, DummyRegressor
from torch.nn import functional

from qgcore.learning.metrics import CLASS_METRICS, VALUE_METRICS
from qgcore.learning.scores import Answers, score_all
from qgcore.learning.tasks import classification, read_task

OF_VALUES = {"rmse": sk.root_mean_squared_error, "mae": sk.mean_absolute_error, "r2": sk.r2_score}


def sklearn_score(metric, truth, probabilities, weights=None):
    is_binary = probabilities.shape[1] == 2
    if metric in ("roc-auc", "pr-auc"):
        area = sk.roc_auc_score if metric == "roc-auc" else sk.average_precision_score
        one_hot = truth[:, None] == range(probabilities.shape[1])
        columns = 1 if is_binary else slice(None)
        return area(one_hot[:, columns], probabilities[:, columns], sample_weight=weights)
    function = {
        "accuracy": sk.accuracy_score,
        "balanced-accuracy": sk.balanced_accuracy_score,
        "f1": partial(sk.f1_score, average="binary" if is_binary else "macro"),
    }[metric]
    return function(truth, probabilities.argmax(axis=1), sample_weight=weights)


def task_of(name, n_targets):
    metric = "rmse" if name == "regression" else "roc-auc"
    return read_task({"name": name, "metric": metric, "target_names": list("abcd"[:n_targets])})


@pytest.mark.parametrize("metric", CLASS_METRICS)
@pytest.mark.parametrize("n_classes", [2, 4])
@pytest.mark.parametrize("seed", range(3))
def test_metrics_of_classes_equal_scikit_learns_with_ties_and_weights(metric, n_classes, seed):
    rng, task = np.random.default_rng(seed), classification(list("abcd"[:n_classes]))
    truth = rng.choice(n_classes, 90, p=np.arange(1, n_classes + 1) / sum(range(n_classes + 1)))
    votes = rng.integers(1, 4, (90, n_classes)) + (truth[:, None] == range(n_classes))
    probabilities, weights = votes / votes.sum(axis=1, keepdims=True), rng.integers(0, 3, (2, 90))
    found = task.score(truth[:, None].astype(float), probabilities, metric)
    assert found == pytest.approx(sklearn_score(metric, truth, probabilities))
    found = task.target_scores(truth[:, None].astype(float), probabilities, metric, 1.0 * weights)
    assert found[0] == pytest.approx(
        [sklearn_score(metric, truth, probabilities, w) for w in weights]
    )


@pytest.mark.parametrize("metric", VALUE_METRICS)
def test_metrics_of_values_equal_scikit_learns_around_gaps(metric):
    rng = np.random.default_rng(0)
    truth = 1e6 + rng.normal(size=(50, 3)) * [1, 10, 100]
    values, known = truth + rng.normal(size=(50, 3)), rng.random((50, 3)) < 0.7
    expected = [OF_VALUES[metric](truth[k, t], values[k, t]) for t, k in enumerate(known.T)]
    found = task_of("regression", 3).score(np.where(known, truth, np.nan), values, metric)
    assert found == pytest.approx(np.mean(expected))


@pytest.mark.parametrize("metric", CLASS_METRICS)
def test_several_binary_targets_are_scored_where_known_and_defined(metric):
    rng = np.random.default_rng(0)
    truth, outputs = (rng.random((80, 4)) < 0.3).astype(float), rng.random((80, 4))
    truth[:, 2], known = 0, rng.random((80, 4)) < [0.7, 0.9, 1, 0]
    expected = [
        sklearn_score(metric, truth[k, t], np.column_stack([1 - outputs[k, t], outputs[k, t]]))
        for t, k in enumerate(known.T[: 3 if metric == "accuracy" else 2])
    ]
    found = task_of("multilabel", 4).score(np.where(known, truth, np.nan), outputs, metric)
    assert found == pytest.approx(np.mean(expected))


def test_guessing_is_scikit_learns_dummy_fitted_on_the_training_targets():
    rng = np.random.default_rng(0)
    seen, asked = rng.choice(3, (2, 60, 1), p=[0.2, 0.5, 0.3]).astype(float)
    classes = classification(list("abc")).fitted(seen).guesses(asked)
    np.testing.assert_allclose(
        classes, DummyClassifier().fit(seen, seen[:, 0]).predict_proba(asked)
    )
    values = task_of("regression", 1).fitted(seen).guesses(asked)
    np.testing.assert_allclose(values[:, 0], DummyRegressor().fit(seen, seen[:, 0]).predict(asked))


@pytest.mark.parametrize("labels", [[0, 0, 0, 0, 1, 1], [0, 0, 0, 1, 1, 2]])
def test_the_baseline_of_pr_auc_is_the_mean_of_every_ranking(labels):
    truth, classes = np.array(labels, float), sorted(set(labels))
    task = replace(classification(list(map(str, classes))), metric="pr-auc")
    rankings = [sorted(set(permutations(truth == k))) for k in classes[len(classes) == 2 :]]
    means = [np.mean([sk.average_precision_score(r, range(6)) for r in own]) for own in rankings]
    assert task.baseline(truth[:, None]) == pytest.approx(np.mean(means))


@pytest.mark.parametrize("shares", [[0.9, 0.1], [0.5, 0.5], [0.2, 0.8], [0.6, 0.3, 0.1]])
def test_no_blind_guesser_has_a_higher_f1_than_the_baseline(shares):
    rng, count = np.random.default_rng(0), len(shares)
    truth = rng.choice(count, (20_000, 1), p=shares).astype(float)
    task = replace(classification(list("abc")[:count]), metric="f1")
    rates = [shares, *np.eye(count), *rng.dirichlet(np.ones(count), 20)]
    scores = [task.score(truth, rng.multinomial(1, rate, len(truth))) for rate in rates]
    assert max(scores) == pytest.approx(task.baseline(truth), abs=0.01)


def test_noise_is_at_the_baseline_of_a_rare_class_on_small_folds():
    rng, task = np.random.default_rng(0), classification(["common", "rare"])
    truth = 1.0 * (np.arange(30) < 2)[:, None]
    noise = rng.dirichlet([1, 1], (40, 30))
    folds = [Answers(task, truth, own, np.arange(30)) for own in noise]
    scores = score_all(folds)
    assert scores["pr-auc"].score == pytest.approx(scores["pr-auc"].baseline, abs=0.05)
    assert scores["pr-auc"].baseline > 2 * truth.mean()
    assert scores["f1"].score == pytest.approx(scores["f1"].baseline, abs=0.03)


def test_losses_equal_torchs_and_gaps_give_no_gradient():
    torch.manual_seed(0)
    x, labels = torch.randn(12, 3, dtype=torch.double, requires_grad=True), torch.arange(12) % 3
    task = classification(list("abc")).fitted(truth := labels.double().numpy()[:, None])
    found = task.loss(task.last_layer(x), torch.tensor(task.wanted(truth)).double(), 0.1)
    torch.testing.assert_close(found, functional.cross_entropy(x, labels, label_smoothing=0.1))

    known = torch.rand(12, 3) < 0.7
    wanted = torch.rand(12, 3).round().double().where(known, torch.nan)
    references = {
        "multilabel": functional.binary_cross_entropy_with_logits,
        "regression": functional.mse_loss,
    }
    for name, reference in references.items():
        found = task_of(name, 3).loss(x, wanted)
        torch.testing.assert_close(found, reference(x[known], wanted[known]))
        assert (torch.autograd.grad(found, x)[0] != 0).equal(known)


def test_intervals_cover_the_true_score_about_as_often_as_they_say():
    rng, task, covered = np.random.default_rng(0), task_of("regression", 1), 0
    for _ in range(100):
        truth = rng.normal(size=(2, 75, 1))
        folds = [
            Answers(task, own, own + rng.normal(size=own.shape), np.arange(75) + 75 * fold)
            for fold, own in enumerate(truth)
        ]
        low, high = score_all(folds)["rmse"].interval
        covered += low < 1 < high
    assert 88 <= covered < 100


def test_testing_a_graph_again_or_its_whole_group_does_not_narrow_the_interval():
    rng, task = np.random.default_rng(0), task_of("regression", 1)
    once = Answers(task, *rng.normal(size=(2, 40, 1)), np.arange(40))
    in_groups = Answers(task, *(np.repeat(part, 5, axis=0) for part in once[1:]))
    expected = pytest.approx(score_all([once])["mae"].interval)
    assert score_all([once] * 3)["mae"].interval == expected
    assert score_all([in_groups], grouped=True)["mae"].interval == expected


def test_a_fold_of_one_class_is_left_out_of_the_metrics_that_need_two():
    task, outputs = classification(["a", "b"]), np.array([[0.9, 0.1], [0.3, 0.7], [0.6, 0.4]])
    folds = [
        Answers(task, np.array(truth, float)[:, None], outputs, np.arange(3) + start)
        for start, truth in [(0, [0, 0, 1]), (3, [0, 0, 0])]
    ]
    with warnings.catch_warnings(action="error"):
        scores = score_all(folds)
    assert scores["roc-auc"].score == 0.5
    assert scores["roc-auc"].fold_scores == pytest.approx([0.5, np.nan], nan_ok=True)
    assert scores["accuracy"].score == pytest.approx(0.5)
