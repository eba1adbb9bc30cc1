"""``qg predict`` and ``qg train`` on hardware."""

import subprocess
import sys
import time
from pathlib import Path

import pytest

from qgcore import Recipe, fit, load_graphs
from qgcore.execution import list_jobs

GUARDED_QG = """
import sys
def loopback_only(event, arguments):
    if event == "socket.getaddrinfo": host = arguments[0]
    elif event == "socket.connect": host = arguments[1][0]
    else: return
    if host != "127.0.0.1":
        raise SystemExit(f"The tests may not reach {host}.")
sys.addaudithook(loopback_only)
from qgcore.cli.app import main
main()
"""


def save_model(data, folder):
    graphs = load_graphs(data).subset(slice(None, None, 10))
    fit(graphs, Recipe(qubits=4, epochs=1, hidden=8)).save(path := folder / "model.safetensors")
    return path


@pytest.fixture(scope="module")
def predict(tmp_path_factory):
    model = save_model("digits", tmp_path_factory.mktemp("model"))
    return ["predict", str(model), "digits", "--backend", "ibm_brisbane", "--json"]


@pytest.mark.parametrize(("name", "graphs"), [("PROTEINS", 1113), ("ENZYMES", 600)])
def test_a_whole_data_set_is_one_cheap_job(ibm, qg, real_data, tmp_path, name, graphs):
    data = real_data(name)
    command = "predict", save_model(data, tmp_path), data, "--backend", "ibm_brisbane", "--json"
    dry = qg(*command, "--dry-run").json
    assert not ibm.posts
    result = qg(*command).json
    (job,) = ibm.jobs
    assert len(result["predictions"]) == graphs
    assert result["circuits"] == dry["circuits"] == job.circuits <= 110
    assert ibm.charged <= dry["qpu_seconds"] < ibm.charged + 1.5
    assert ibm.charged < 6
    assert dry["two_qubit_depth"] > 8


def test_a_killed_command_reattaches_and_a_finished_one_starts_afresh(ibm, qg, predict):
    ibm.queue_seconds = 30
    with subprocess.Popen([sys.executable, "-c", GUARDED_QG, *predict]) as process:
        try:
            while [job.status for job in list_jobs(refresh=False)] != ["queued"]:
                assert process.poll() is None
                time.sleep(0.05)
            rival = qg(*predict)
        finally:
            process.kill()
    assert rival.code == 1
    assert f"Process {process.pid} is already running" in rival.err

    resumed = qg(*predict)
    assert "Reattached to job job0" in resumed.err
    assert (
        f"{ibm.charged:.1f} QPU seconds on ibm_brisbane: 1 job, 1 of them paid for by"
        in resumed.err
    )
    assert ibm.posts == 1
    assert qg(*predict).json["probabilities"] != resumed.json["probabilities"]
    assert ibm.posts == 2


def test_ctrl_c_says_how_to_carry_on(ibm, qg, predict):
    def press():
        raise KeyboardInterrupt

    ibm.queue_seconds, ibm.on_sleep = 30, press
    stopped = qg(*predict)
    assert stopped.code == 130
    assert "12 waiting" in stopped.err
    assert "the same command reattaches" in stopped.err
    ibm.on_sleep = lambda: None
    assert qg(*predict).code == 0
    assert ibm.posts == 1


def test_a_result_that_could_not_be_written_is_not_paid_for_again(ibm, qg, predict, tmp_path):
    out = tmp_path / "predictions.csv"
    ibm.queue_seconds, ibm.on_sleep = 1, lambda: out.write_text("taken meanwhile")
    assert qg(*predict, "--out", out).code == 2
    assert qg(*predict, "--out", tmp_path / "other.csv").code == 0
    assert ibm.posts == 1


@pytest.mark.parametrize("option", [["--no-reuse"], ["--shots", "100000"], ["--budget", "3"]])
def test_a_prediction_past_the_budget_submits_nothing(ibm, qg, predict, option):
    refused = qg(*predict, *option)
    assert (refused.code, ibm.posts) == (2, 0)
    assert "raise it with --budget" in refused.err


def test_training_step_by_step_is_refused_before_its_first_step(ibm, qg):
    refused = qg("train", "digits", "--backend", "ibm_brisbane", "--shots", 16, "--no-reuse")
    assert (refused.code, ibm.posts) == (2, 0)
    assert "raise it with --budget" in refused.err


def test_a_paid_prediction_is_kept_and_can_be_had_again_for_free(ibm, qg, predict):
    first = qg(*predict).json
    assert len(Path(first["out"]).read_text().splitlines()) == 1 + len(first["predictions"])
    (listed,) = qg("jobs", "--json").json["jobs"]
    assert Path(listed["result"]).exists()
    assert qg("jobs", "--reopen", listed["id"]).code == 0
    ibm.jobs[0].id = "deleted at IBM"
    assert qg(*predict, "--out", "again.csv").json["probabilities"] == first["probabilities"]
    assert ibm.posts == 1


def test_a_twins_dry_run_says_that_its_device_is_over_budget(qg, predict):
    command = *predict[:3], "--backend", "fake_perth", "--dry-run"
    assert qg(*command, "--json").json["refusal"] is None
    assert "over budget" in qg(*command, "--budget", 5, "--json").json["refusal"]
    assert "over budget" in qg(*command, "--shots", 16384).out
    assert "fake_perth is free" in qg(*command).out
