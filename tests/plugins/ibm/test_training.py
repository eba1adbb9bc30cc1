"""``qg train`` on hardware and on a twin."""

import numpy as np
import pytest
import torch

import qgcore
from qgcore.learning.device import pricing
from qgcore.learning.epochs import EpochLoop
from toy_graphs import make_tables

QUICK = {"qubits": 2, "circuit_layers": 1, "hidden": 8, "layers": 1, "epochs": 4, "folds": 2}


@pytest.fixture
def train(tmp_path):
    (folder := tmp_path / "toy").mkdir()
    for name, table in make_tables().items():
        table.to_csv(folder / f"{name}.csv", index=False)
    options = [f"--{name.replace('_', '-')}={value}" for name, value in QUICK.items()]
    return ["train", folder, *options, "--backend", "ibm_perth", "--shots", 256, "--budget", 20]


def press_ctrl_c_in_job(ibm, number):
    def press():
        if ibm.posts == number:
            raise KeyboardInterrupt

    ibm.queue_seconds, ibm.on_sleep = 30, press


def test_it_is_priced_beforehand_and_learns_within_that_very_price(ibm, qg, train):
    dry = qg(*train, "--dry-run", "--json").json
    assert (dry["refusal"], ibm.posts) == (None, 0)
    ibm.charge_delay = 20
    result = qg(*train, "--epochs", 40, "--budget", dry["qpu_seconds"], "--json").json
    assert result["jobs"] == dry["jobs"] == len(ibm.jobs) == result["rounds"] + 2
    assert result["circuits"] == dry["circuits"] == sum(job.circuits for job in ibm.jobs)
    assert ibm.charged <= dry["qpu_seconds"] <= 20
    assert result["accuracy"] > 0.8


@pytest.mark.parametrize("interrupted", [1, 2, 3])
def test_an_interrupted_run_pays_nothing_twice(ibm, qg, train, monkeypatch, interrupted):
    price = qg(*train, "--dry-run", "--json").json
    press_ctrl_c_in_job(ibm, interrupted)
    assert qg(*train).code == 130
    ibm.on_sleep = lambda: None

    # The rerun trains a little differently, as on a GPU, and could afford further rounds.
    usual = EpochLoop.run
    monkeypatch.setattr(EpochLoop, "run", lambda loop: (torch.rand(1), usual(loop)))
    if interrupted > 1:
        monkeypatch.setattr(pricing.DeviceWork, "cost", property(lambda work: work._least))
        monkeypatch.setattr(pricing, "SHARE_OF_BUDGET", 3)
    resumed = qg(*train, "--json").json
    assert resumed["reattached"] == interrupted
    assert ibm.posts == price["jobs"]
    assert ibm.charged <= price["qpu_seconds"]


def test_untrained_weights_are_measured_again_for_the_tests_even_in_a_rerun(ibm, qg, train):
    press_ctrl_c_in_job(ibm, 1)
    assert qg(*train, "--embedder", "qfe-frozen").code == 130
    ibm.on_sleep = lambda: None
    resumed = qg(*train, "--embedder", "qfe-frozen", "--json").json
    assert (resumed["rounds"], resumed["reattached"], ibm.posts) == (0, 1, 2)
    assert ibm.jobs[0].result != ibm.jobs[1].result


def test_a_model_past_the_budget_sends_nothing_and_names_the_width_that_fits(ibm, qg, train):
    wide = *train, "--qubits", 4
    refused, dry = qg(*wide), qg(*wide, "--dry-run", "--json").json
    assert (refused.code, ibm.posts) == (2, 0)
    assert "--qubits 2" in " ".join(refused.err.split())
    assert "--qubits 2" in dry["refusal"]
    assert "--qubits 2" in qg(*wide, "--qubits", 3, "--dry-run", "--json").json["refusal"]


def test_a_twin_rehearses_its_device_and_keeps_to_a_stated_budget(toy):
    pytest.importorskip("qiskit_ibm_runtime")

    def run(budget):
        twin = qgcore.get_backend("fake_perth", shots=256, seed=0, budget=budget)
        return qgcore.train(toy, backend=twin, **QUICK), twin.usage

    with pytest.raises(qgcore.InputError, match="raise it with --budget"):
        run(5)
    (one, usage), (other, _) = run(20), run(20)
    assert usage.jobs == 3
    assert 5 < usage.qpu_seconds <= 20
    assert "fake_perth: 1 round on the circuit's weights" in str(one)
    np.testing.assert_array_equal(*(r.folds[0].prediction.outputs for r in (one, other)))
