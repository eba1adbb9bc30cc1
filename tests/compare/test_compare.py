import json
import runpy
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import qgcore
from qgcore import InputError, RunError, get_backend
from qgcore.backends import Capabilities
from qgcore.compare import CircuitWorkload, circuits, compare_backends, make_workload
from qgcore.ir import (
    Circuit,
    Counts,
    Expectation,
    Fidelity,
    Gate,
    Parameter,
    Probabilities,
    Repeat,
    State,
    to_dict,
)
from qgcore.reports.comparison import comparison_page
from qgcore.spending import Budget
from qgcore.testing import ReferenceBackend

x, w = Parameter("x"), Parameter("w")
GATES = [Gate("ry", 0, x), Gate("crx", (0, 1), w), Gate("t", 1)]
CIRCUIT = Circuit(2, GATES, Expectation(["ZI", "IZ"]), inputs=[x], weights=[w])


class Offset(ReferenceBackend):
    def run(self, requests):
        return [answer + 1e-6 for answer in super().run(requests)]


class Faded(ReferenceBackend):
    """Keeps 95% of every distribution, and replaces the rest by a flat one."""

    capabilities = Capabilities(noisy=True)

    def run(self, requests):
        return [0.95 * p + 0.05 / p.shape[1] for p in super().run(requests)]


class Crashes(ReferenceBackend):
    def run(self, requests):
        raise RunError("<b>out of order</b>")


def paid(base, budget=10**6):
    backend = base(shots=1000, seed=0)
    backend.capabilities = replace(backend.capabilities, costs_money=True)
    backend.budget = Budget(shots=budget)
    return backend


def test_every_simulator_agrees_on_qfe(qg):
    for sdk in ("qiskit_aer", "pennylane", "cirq"):
        pytest.importorskip(sdk)
    rows = {row["name"]: row for row in qg("compare", "--json").json["backends"]}
    assert {name: row["computed_by"] for name, row in rows.items()} == {
        "native": "qgcore",
        "qiskit": "qgcore with Aer",
        "qiskit:statevector": "Aer alone",
        "pennylane": "qgcore with PennyLane",
        "pennylane:default.qubit": "PennyLane alone",
        "cirq": "qgcore with Cirq",
        "cirq:state_vector": "Cirq alone",
    }
    for row in rows.values():
        assert row["agrees"]
        assert 0 < row["max_error"] < 1e-12
        assert row["gradient_error"] < 1e-9
        assert row["seconds"] > 0
    assert rows["cirq"]["versions"]["cirq"] == pytest.importorskip("cirq").__version__


def test_a_wrong_backend_differs_by_its_own_error():
    comparison = compare_backends(CIRCUIT, ["native", Offset()])
    assert [row.status for row in comparison.rows] == ["agrees", "differs"]
    assert comparison["Offset"].max_error == pytest.approx(1e-6)
    assert not comparison.passed
    assert compare_backends(CIRCUIT, [Offset()], tolerance=1e-5).passed


def test_a_wrong_gradient_alone_is_a_difference():
    class Steep(ReferenceBackend):
        def can_differentiate(self, circuit):
            return True

        def differentiate(self, request):
            values, pullback = get_backend("native").differentiate(request)
            return values, lambda cotangent: pullback(1.01 * cotangent)

    (row,) = compare_backends(CIRCUIT, [Steep()]).rows
    assert (row.status, row.max_error < 1e-12, row.gradient_error > 1e-3) == ("differs", True, True)


def test_standard_errors_have_the_size_of_shot_noise():
    workload = CircuitWorkload(CIRCUIT, rows=400, gradient_rows=200)
    # Row reuse would answer these rows from three circuits.
    (row,) = compare_backends(workload, "native", shots=2000, reuse=True).rows
    assert row.agrees
    assert (row.usage.circuits, row.usage.shots) == (400 + 200 * 7, 1800 * 2000)
    for part in (row.score.values, row.score.gradient):
        assert 0.85 < np.std((part.found - part.exact) / part.standard_errors) < 1.15


@pytest.mark.parametrize("shots", [10, 1000])
@pytest.mark.parametrize("measurement", [CIRCUIT.measurement, Counts([1, 0]), Fidelity()])
def test_shot_noise_alone_is_no_difference(measurement, shots):
    workload = CircuitWorkload(CIRCUIT.replace(measurement=measurement))
    backends = [get_backend("native", shots=shots, seed=seed) for seed in range(40)]
    assert all(row.agrees for row in compare_backends(workload, backends).rows)


@pytest.mark.parametrize("measurement", [CIRCUIT.measurement, Probabilities([0, 1])])
def test_a_small_even_loss_of_signal_is_measured(measurement):
    workload = CircuitWorkload(CIRCUIT.replace(measurement=measurement), rows=200)
    comparison = compare_backends(workload, [Faded(shots=100, seed=0)])
    assert (comparison["Faded"].status, comparison.passed) == ("noisy", True)
    assert comparison["Faded"].signal == pytest.approx(0.95, abs=0.015)


def test_states_agree_up_to_a_global_phase():
    few_gates = ReferenceBackend()
    few_gates.capabilities = replace(few_gates.capabilities, gates={"rx", "rz", "cx"})
    backends = [few_gates, get_backend("native", shots=100)]
    exact, sampled = compare_backends(CIRCUIT.replace(measurement=State()), backends).rows
    assert exact.max_error < 1e-12
    assert (sampled.status, "no state vectors" in sampled.problem) == ("unavailable", True)


@pytest.mark.parametrize(("limit", "exact"), [(0, "native"), (2**25, "reference simulator")])
def test_whichever_simulator_is_exact_agrees_with_the_other_and_not_itself(
    monkeypatch, limit, exact
):
    monkeypatch.setattr(circuits, "REFERENCE_WORK", limit)
    steep = CIRCUIT.replace(operations=[Repeat([Gate("ry", 0, 40 * x), GATES[1]], 30)])
    comparison = compare_backends(steep, ["native", ReferenceBackend()])
    supplier, other = comparison.rows[:: 1 if exact == "native" else -1]
    assert (supplier.status, supplier.agrees, other.status) == ("reference", False, "agrees")
    assert f"{supplier.name} supplied the exact answer" in comparison.verdict
    assert comparison.passed
    assert comparison.workload.settings["exact_answer"] == exact


def test_backends_that_cannot_run_get_rows_that_say_why():
    comparison = compare_backends(CIRCUIT, ["natve", Crashes(), "native"])
    assert [row.status for row in comparison.rows] == ["unavailable", "failed", "agrees"]
    assert "Did you mean 'native'" in str(comparison)
    html = comparison_page(comparison).render()
    assert "&lt;b&gt;out of order" in html
    assert html.count("<svg") == 1


def test_work_past_the_budget_starts_on_no_backend():
    free, dear = ReferenceBackend(), paid(ReferenceBackend, budget=20_000)
    with pytest.raises(InputError, match="--shot-budget"):
        compare_backends(CIRCUIT, [free, dear])
    assert free.usage.jobs == dear.usage.jobs == 0


def test_a_paid_backend_runs_once_for_what_the_dry_run_said():
    backend, workload = paid(ReferenceBackend), make_workload(CIRCUIT)
    cost = qgcore.dry_run(workload.worst_case, backend)
    assert compare_backends(workload, [backend]).passed
    assert backend.budget.shots_spent == cost.shots > 0


def test_an_error_on_a_paid_backend_ends_the_run():
    with pytest.raises(RunError, match="out of order"):
        compare_backends(CIRCUIT, [paid(Crashes)])


def test_qgrnn_learns_from_snapshots_when_exact_and_from_counts_when_sampled():
    sampled, workload = paid(ReferenceBackend), make_workload("qgrnn")
    cost = qgcore.dry_run(workload.worst_case, sampled)
    snapshots, counts = (r.summary() for r in compare_backends(workload, ["native", sampled]).rows)
    assert (snapshots["agrees"], snapshots["learned_from"]) == (True, "snapshots")
    assert max(snapshots["max_error"], snapshots["gradient_error"]) < 1e-5
    assert (counts["agrees"], counts["learned_from"], counts["jobs"]) == (True, "counts", 1)
    assert 1e-3 < counts["max_error"] < 0.1
    assert counts["shots"] == cost.shots


def test_counts_of_pure_noise_do_not_agree_by_their_wide_error_bars():
    class Flat(ReferenceBackend):
        def run(self, requests):
            return [np.full_like(p, 1 / p.shape[1]) for p in super().run(requests)]

    comparison = compare_backends(make_workload("qgrnn", qubits=2), [Flat(shots=200, seed=0)])
    assert comparison["Flat"].status == "differs"
    json.dumps(comparison.summary(), allow_nan=False)


@pytest.fixture(scope="module")
def graphs():
    return qgcore.load_graphs("digits").subset(np.arange(60))


@pytest.fixture(scope="module")
def model(graphs):
    return qgcore.fit(graphs, qgcore.Recipe(epochs=3, hidden=8))


def test_a_saved_model_is_compared_by_its_predictions_too(qg, model, tmp_path):
    model.save(tmp_path / "model")
    result = qg("compare", tmp_path / "model", "digits", "--backends", "native", "--json").json
    assert 1 < result["workload"]["rows"] <= 128
    assert result["backends"][0]["same_predictions"] == 1


def test_a_models_predictions_come_from_the_backends_values(model, graphs, monkeypatch):
    class Negated(ReferenceBackend):
        def run(self, requests):
            return [-50 * answer for answer in super().run(requests)]

    accuracy, own = model.predict(graphs).accuracy, paid(ReferenceBackend)
    monkeypatch.setattr(model, "backend", own)
    workload = make_workload(model, data=graphs, rows=10**4)
    right, wrong = (
        row.score.notes for row in compare_backends(workload, ["native", Negated()]).rows
    )
    assert right == {"same_predictions": 1, "accuracy": accuracy, "exact_accuracy": accuracy}
    assert wrong["same_predictions"] < 0.5
    assert (model.backend, own.usage.jobs) == (own, 0)


def test_a_model_without_a_circuit_is_refused(graphs):
    with pytest.raises(InputError, match="0 circuits"):
        make_workload(qgcore.fit(graphs, qgcore.Recipe(embedder="none", epochs=1)), data=graphs)


@pytest.fixture
def circuit_file(tmp_path):
    path = tmp_path / "circuit.json"
    path.write_text(json.dumps(to_dict(CIRCUIT)), "utf-8-sig")
    return path


def test_the_command_writes_a_page_and_json_and_keeps_them(qg, circuit_file, tmp_path):
    command = "compare", circuit_file, "--backends", "native, nope", "--out"
    printed = qg(*command, tmp_path / "both", "--json").json
    stored = json.loads((tmp_path / "both" / "comparison.json").read_text())
    assert stored["backends"] == printed["backends"]
    assert [(row["available"], row["agrees"]) for row in stored["backends"]] == [(1, 1), (0, 0)]
    assert qg(*command, tmp_path / "both").code == 2
    assert "native agrees" in qg(*command, tmp_path / "page.HTML").out
    for page in (tmp_path / "page.HTML", tmp_path / "both" / "comparison.html"):
        assert "Unknown backend &#39;nope&#39;" in page.read_text("utf-8")


@pytest.mark.parametrize("more", [[], ["--dry-run"]])
def test_it_is_a_mistake_if_no_backend_can_start(qg, circuit_file, tmp_path, more):
    finished = qg("compare", circuit_file, "--backends", "no", "--out", tmp_path / "a.html", *more)
    assert (finished.code, finished.out, (tmp_path / "a.html").exists()) == (2, "", False)
    assert "Unknown backend 'no'" in finished.err
    assert "at least one backend" in qg("compare", circuit_file, "--backends", ",").err


def test_names_may_be_listed_in_any_usual_way(qg, circuit_file):
    names = "--backends", "native one,two", "--backends", "three, native"
    rows = qg("compare", circuit_file, *names, "--json").json["backends"]
    assert [row["name"] for row in rows] == ["native", "one", "two", "three"]


def test_a_dry_run_counts_the_circuits(qg, circuit_file):
    command = "compare", circuit_file, "--backends", "native", "--shots", 50, "--json"
    assert (
        qg(*command, "--dry-run").json["circuits"] == qg(*command).json["backends"][0]["circuits"]
    )


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["qfee"], "nothing at qfee"),
        (["circuit.json", "--qubits", 3], "qubits does not apply to a circuit"),
        (["circuit.json", "--rows", 0], "rows must be"),
        (["native"], "as --backends native"),
        (["other.json"], "does not hold a circuit"),
        (["bell.qasm"], "has no qubits"),
        (["qfe", "--qubits", 40], "fewer qubits"),
    ],
)
def test_a_mistake_gets_one_message(qg, circuit_file, monkeypatch, arguments, message):
    monkeypatch.chdir(circuit_file.parent)
    Path("other.json").write_text("[1, 2]")
    Path("bell.qasm").write_text("OPENQASM 3.0;")
    finished = qg("compare", "--backends", "native", *arguments)
    assert (finished.code, message in finished.err) == (2, True), finished


def test_the_example_script(tmp_path, monkeypatch):
    monkeypatch.setattr("sys.argv", ["script", str(tmp_path / "page.html")])
    script = Path(__file__).parents[2] / "examples" / "compare_backends.py"
    assert runpy.run_path(str(script))["comparison"].passed
    assert "native with shots" in (tmp_path / "page.html").read_text("utf-8")
