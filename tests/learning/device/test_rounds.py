"""Training on a paid device of the tests' own, which is quick and keeps what it was asked."""

from dataclasses import replace

import numpy as np
import pytest
import torch

import qgcore
from qgcore import Backend, Budget, InputError
from qgcore.backends import Capabilities
from qgcore.ir import Circuit, Gate, parameters
from qgcore.learning.cross_validation import plan_folds
from qgcore.learning.fit_plan import new_model, seeded
from qgcore.spending import Cost
from toy_graphs import make_tables

QUICK = {"qubits": 2, "circuit_layers": 1, "hidden": 8, "layers": 1, "epochs": 4}
# With 9 points and 2 weights, a grid costs 9 and its shifts 36. Two folds make three fits.
ONE_ROUND, FURTHER_ROUND = 45 + 3 * 9 + 2 * 9, 3 * 45


class Metered(Backend):
    """A row costs a second. ``warp`` changes the answers of the job with that number."""

    capabilities = Capabilities(costs_money=True, splits_rows=True)

    def __init__(self, seconds=ONE_ROUND, warp=None, reuse=True, shots=None):
        super().__init__(reuse=reuse, shots=shots, seed=0)
        self.budget, self.warp, self.asked = Budget(seconds), warp, []

    def run(self, requests):
        self.asked.append(requests)
        answers = qgcore.get_backend().run(requests)
        return [a[:, ::-1] for a in answers] if len(self.asked) == self.warp else answers

    def estimate(self, requests):
        rows = sum(request.rows for request in requests)
        return Cost(circuits=rows, jobs=1, qpu_seconds=float(rows))


def same_weights(one, other):
    return all(map(torch.equal, one.state_dict().values(), other.state_dict().values()))


@pytest.mark.parametrize(("seconds", "rounds"), [(90, 1), (280, 1), (282, 2), (10**6, 8)])
def test_the_budget_sets_the_rounds_and_the_price_is_what_is_spent(toy, seconds, rounds):
    device = Metered(seconds)
    price = qgcore.dry_run(plan_folds(toy, qgcore.Recipe(**QUICK), folds=2).cost, device)
    result = qgcore.train(toy, folds=2, backend=device, **QUICK)
    assert price.qpu_seconds == device.budget.spent == ONE_ROUND + (rounds - 1) * FURTHER_ROUND
    assert price.jobs == len(device.asked) == rounds + 2
    assert result.summary()["rounds"] == rounds


@pytest.mark.parametrize(
    ("seconds", "rounds", "repeats"), [(168, 1, 1), (169, 1, 2), (449, 1, 4), (450, 2, 4)]
)
def test_with_shots_the_budget_buys_repeats_before_rounds(toy, seconds, rounds, repeats):
    device = Metered(seconds, shots=100)
    price = qgcore.dry_run(plan_folds(toy, qgcore.Recipe(**QUICK), folds=2).cost, device)
    origin = qgcore.train(toy, folds=2, backend=device, **QUICK).model.origin
    assert (origin["rounds"], origin["repeats"]) == (rounds, repeats)
    rows = [sum(request.rows for request in job) for job in device.asked]
    assert rows == [45, *[FURTHER_ROUND] * (rounds - 1), repeats * 3 * 9, repeats * 2 * 9]
    assert price.qpu_seconds == device.budget.spent == sum(rows)


def test_what_is_spent_already_leaves_fewer_rounds(toy):
    device = Metered(400)
    device.budget.spend(Cost(qpu_seconds=300), "elsewhere")
    assert qgcore.train(toy, folds=2, backend=device, **QUICK).summary()["rounds"] == 1


def test_the_weights_train_and_the_saved_model_is_the_one_that_was_scored(toy, tmp_path):
    device = Metered()
    result = qgcore.train(toy, folds=2, backend=device, **QUICK | {"epochs": 60})
    assert result.accuracy > 0.85
    for fold in result.folds:
        moves = fold.model.circuits[0].weights.numpy(force=True) - device.asked[0][0].weights
        assert 0.01 < np.abs(moves).max() <= 0.5
        fold.model.save(path := tmp_path / "model.safetensors", force=True)
        again = qgcore.load_model(path).predict(toy.subset(fold.split.test))
        np.testing.assert_allclose(again.outputs, fold.prediction.outputs, atol=1e-4)


def test_tests_are_scored_on_the_last_job_which_no_model_saw(toy):
    usual, warped = (qgcore.train(toy, folds=2, backend=Metered(warp=n), **QUICK) for n in (0, 3))
    for one, other in zip(usual.folds, warped.folds, strict=True):
        assert same_weights(one.model, other.model)
        assert not np.allclose(one.prediction.outputs, other.prediction.outputs, atol=1e-3)
    assert same_weights(usual.model, warped.model)
    misled = qgcore.train(toy, folds=2, backend=Metered(warp=2), **QUICK)
    assert not same_weights(usual.model, misled.model)


def test_test_graphs_influence_nothing_although_other_folds_train_on_them(toy):
    first, second = list(range(20)), list(range(20, 40))
    splits = [{"train": second, "test": first}, {"train": first, "test": second}]
    features, labels = toy.features.copy(), toy.labels.copy()
    features[toy.graph_of_node >= 20] *= -3
    labels[20:] = 1 - labels[20:]
    changed = replace(toy, features=features, labels=labels)
    one, other = (
        qgcore.train(graphs, splits=splits, backend=Metered(300), **QUICK)
        for graphs in (toy, changed)
    )
    assert one.summary()["rounds"] == 2
    assert same_weights(one.folds[1].model, other.folds[1].model)
    assert not same_weights(one.folds[0].model, other.folds[0].model)


@pytest.mark.parametrize(
    ("columns", "task"),
    [(["size"], "regression"), (["size", "twice"], "regression"), (["odd", "large"], None)],
)
def test_every_task_trains(columns, task):
    tables = make_tables()
    size = tables["nodes"].groupby("graph").size()
    tables["graphs"] = tables["graphs"][["graph"]].assign(
        size=size + 0.5, twice=2.5 * size, odd=size % 2, large=(size > 4).astype(int)
    )
    device = Metered()
    result = qgcore.train(tables, target=columns, task=task, folds=2, backend=device, **QUICK)
    assert np.isfinite(result.score)
    assert (result.task.target_names, len(device.asked)) == (tuple(columns), 3)


@pytest.mark.parametrize(
    ("settings", "seconds"),
    [
        ({"embedder": "qfe-exp"}, 45 + 9),
        ({"protocol": "paper", "patience": 1, "tries": 2}, 45 + 9),
        ({"embedder": "qfe-frozen"}, 9),
        ({"embedder": "mlp-d"}, 0),
    ],
)
def test_fit_takes_the_same_route(toy, settings, seconds):
    device = Metered(seconds)
    model = qgcore.fit(toy, qgcore.make_recipe(**QUICK | settings), backend=device)
    assert (device.budget.spent, model.backend, model.origin["graphs"]) == (seconds, device, 40)


def test_structure_and_given_validation_graphs_are_within_the_price(toy):
    splits = [{"train": list(range(20)), "valid": list(range(20, 30)), "test": list(range(30, 40))}]
    plan = plan_folds(toy, qgcore.Recipe(structure="quantum", **QUICK), splits=splits)
    price = qgcore.dry_run(plan.cost, device := Metered(10**6))
    result = plan.run(device)
    assert price.qpu_seconds == device.budget.spent > 8 * 45 + 2 * 9
    assert result.model.history[0].validation_loss is not None
    assert result.model.origin["held_out"] == splits[0]["test"]


def test_too_wide_a_model_is_refused_with_the_width_that_fits(toy):
    device = Metered(ONE_ROUND + 10)
    advice = r"--qubits 2 \(qubits=2\), from 90 QPU.*qfe-frozen\), it fits from 54 QPU"
    with pytest.raises(InputError, match=advice):
        qgcore.train(toy, folds=2, backend=device, **QUICK | {"qubits": 3})
    with pytest.raises(InputError, match=r"at most 7 inputs.*--qubits 2 "):
        qgcore.train(toy, folds=2, backend=device, **QUICK | {"qubits": 8})
    assert not device.asked


def test_without_a_grid_every_step_is_priced_and_the_refusal_says_why(toy):
    (x,), (w,) = parameters("x", 1), parameters("w", 1)
    gates = [Gate("ry", 0, x), Gate("rx", 0, w), Gate("ry", 0, x)]
    twice = Circuit(1, gates, inputs=[x], weights=[w])
    with pytest.raises(InputError, match=r"Every step.*exactly one Pauli rotation"):
        qgcore.train(toy, circuit=twice, backend=Metered())
    with pytest.raises(InputError, match=r"Every step.*--reuse"):
        qgcore.train(toy, backend=Metered(reuse=False), **QUICK)
    model = qgcore.fit(toy, qgcore.make_recipe(circuit=twice, epochs=1), backend=Metered(10**6))
    assert "rounds" not in model.origin


def test_a_noisy_simulator_still_runs_every_step(toy):
    simulator = qgcore.get_backend(shots=1000, seed=0, reuse=True)
    simulator.capabilities = replace(simulator.capabilities, noisy=True)
    assert "rounds" not in qgcore.fit(toy, qgcore.Recipe(**QUICK), backend=simulator).origin
    assert simulator.usage.jobs > 2 * QUICK["epochs"]


@pytest.mark.parametrize(
    ("settings", "share"),
    [({}, 1 / 3), ({"embedder": "qfe-frozen"}, 1), ({"protocol": "paper", "tries": 1}, 1)],
)
def test_only_weights_that_train_from_near_zero_start_nearer(toy, settings, share):
    recipe, device = qgcore.make_recipe(**QUICK | settings), Metered()
    qgcore.fit(toy, recipe, backend=device)
    with seeded(0, torch.device("cpu")):
        usual = new_model(toy, recipe, "native").circuits[0].weights.numpy(force=True)
    np.testing.assert_allclose(device.asked[0][0].weights, share * usual.ravel(), rtol=1e-5)
