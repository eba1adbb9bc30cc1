"""The real client against the stand-in, when nothing goes wrong on the way."""

import pickle
import warnings

import numpy as np
import pytest

from plugins.ibm.circuits import deep, device, embedding, flips, sample, values_for
from qgcore import InputError, RunError, differentiate, get_backend, run
from qgcore.execution import dry_run, make_request, run_all
from qgcore.ir import Circuit, Counts, Expectation, Gate, Probabilities


@pytest.mark.parametrize("name", ["ibm_brisbane", "ibm_torino"])
def test_routed_circuit_agrees_with_the_exact_answer(ibm, name):
    ibm.queues[name] = 0
    circuit = embedding(4, 3, Probabilities([2, 0, 3]))
    inputs, weights = values_for(circuit, 5)
    with warnings.catch_warnings():
        warnings.filterwarnings("error", category=DeprecationWarning, module="qgcore")
        measured = run(circuit, inputs, weights, backend=device(name, shots=8000))
    assert measured == pytest.approx(run(circuit, inputs, weights), abs=4 * 0.5 / 8000**0.5)
    assert [job.device for job in ibm.jobs] == [name]


def test_many_rows_take_one_job_that_costs_what_the_dry_run_said(ibm):
    circuit, backend = embedding(), device("ibm_brisbane", shots=None)
    inputs, weights = values_for(circuit, 20_000)
    cost = dry_run(lambda backend: run(circuit, inputs, weights, backend=backend), backend)
    assert not ibm.posts
    measured = run(circuit, inputs, weights, backend=backend)
    (job,) = ibm.jobs
    assert (cost.jobs, cost.circuits, cost.shots) == (1, job.circuits, job.executions)
    assert backend.usage.circuits == job.circuits <= 110
    assert backend.budget.spent == pytest.approx(ibm.charged)
    assert ibm.charged <= cost.qpu_seconds < ibm.charged + 1.5
    assert cost.qpu_seconds <= 6
    assert 12 * job.executions <= 85 * 1024
    assert np.std(measured - run(circuit, inputs, weights)) < 1.3 / 1024**0.5


@pytest.mark.parametrize(("method", "circuits_back"), [("shift", 2 * 4), ("spsa", 2)])
def test_a_gradient_is_one_job_forward_and_one_back(ibm, method, circuits_back):
    circuit = embedding(2, 2)
    inputs, weights = values_for(circuit, 50)
    backend = device(shots=2048, mitigation=False)
    values, pullback = differentiate(circuit, inputs, weights, backend=backend, gradient=method)
    gradient = pullback(np.ones_like(values) / 50)
    assert [job.circuits for job in ibm.jobs] == [9, 9 * circuits_back]
    if method == "shift":
        exact = differentiate(circuit, inputs, weights)[1](np.ones_like(values) / 50)
        assert gradient.weights == pytest.approx(exact.weights, abs=0.05)


def test_rows_past_the_execution_limit_fill_the_fewest_jobs_in_order(ibm, monkeypatch):
    from qgcore_qiskit.ibm import packing

    ibm.max_executions = 10 * 2048
    monkeypatch.setattr(packing, "LIMITS", packing.LIMITS._replace(executions=ibm.max_executions))
    bits = [[row >> place & 1 for place in (3, 2, 1, 0)] for row in range(16)]
    requests = [
        make_request(flips(4, Counts(range(4))), np.pi * np.array(bits[:11])),
        make_request(flips(4, Counts([3, 2, 1, 0])), np.pi * np.array(bits[3:])),
    ]
    first, second = run_all(requests, device(shots=2048))
    assert first == [{f"{row:04b}": 2048} for row in range(11)]
    assert second == [{f"{row:04b}"[::-1]: 2048} for row in range(3, 16)]
    assert [job.circuits for job in ibm.jobs] == [10, 10, 10]


def test_the_real_execution_limit_splits_where_it_must(ibm):
    backend = device(shots=1000, mitigation=False)
    jobs = [dry_run(lambda b, n=n: sample(b, rows=n), backend).jobs for n in (10_000, 10_001)]
    assert jobs == [1, 2]
    with pytest.raises(InputError, match="past IBM's limits"):
        sample(device(shots=10_000_001, budget=1e9))
    assert not ibm.posts


def test_the_payload_limit_splits_jobs(ibm, monkeypatch):
    from qgcore_qiskit.ibm import packing

    ibm.max_payload = 150_000
    monkeypatch.setattr(packing, "LIMITS", packing.LIMITS._replace(payload_bytes=ibm.max_payload))
    assert len(sample(device(shots=1, mitigation=False), rows=5000)) == 5000
    assert ibm.posts == len(ibm.jobs) > 1


def test_rows_of_a_circuit_without_parameters_are_sampled_apart(ibm):
    circuit = Circuit(2, [Gate("h", 1)], Counts([1, 0]))
    counts = run(circuit, np.empty((6, 0)), backend=device())
    assert all(row.keys() == {"00", "10"} for row in counts)
    assert len({row["00"] for row in counts}) > 1


@pytest.mark.parametrize("options", [{}, {"twirling": True}, {"dynamical_decoupling": True}])
def test_mitigation_corrects_each_physical_qubit_and_leaves_counts_raw(ibm, options):
    ibm.readout_errors = 1
    backend = device(shots=2000, layout=[5, 1, 3], **options)
    gates = [Gate("x", 0), Gate("cx", (0, 2)), Gate("cx", (2, 1)), Gate("x", 2)]
    circuits = [Circuit(3, gates, m) for m in (Expectation.each_qubit("Z", 3), Counts(range(3)))]
    values, (counts,) = run_all([make_request(circuit) for circuit in circuits], backend)
    assert values[0] == pytest.approx([-1, -1, 1], abs=0.07)
    assert sum(counts.values()) == 2000
    assert 0.6 < counts["110"] / 2000 < 0.9
    item = ibm.jobs[0].program.items[0]
    assert hasattr(item, "samplex") == ("twirling" in options)
    assert ("delay" in item.circuit.count_ops()) == ("dynamical_decoupling" in options)


def test_a_qubit_that_cannot_be_read_is_named(ibm):
    ibm.readout_errors = 4.7
    with pytest.raises(RunError, match="Physical qubit 4 cannot tell 0 from 1"):
        run(flips(1, Expectation("Z")), [[1.0]], backend=device(layout=4))


def test_a_circuit_is_transpiled_once(ibm):
    backend = device()
    for seed in range(3):
        sample(backend, seed=seed)
    assert backend.chip.compile.cache_info().misses == 1


def test_ibm_is_the_least_busy_device(ibm):
    backend = device("ibm")
    sample(backend)
    assert backend.name == ibm.jobs[0].device == "ibm_perth"


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("ibm_brisbane", "IBM retired ibm_brisbane.*can use: ibm_oslo, ibm_perth.*fake_brisbane"),
        ("ibm_fez", "does not list ibm_fez.*can use: ibm_oslo, ibm_perth.*fake_fez"),
    ],
)
def test_a_missing_device_is_never_replaced(ibm, name, message):
    ibm.queues = {"ibm_perth": 0, "ibm_oslo": 0}
    with pytest.raises(InputError, match=message):
        get_backend(name)


def test_a_failed_listing_is_not_called_a_retirement(ibm):
    ibm.faults["devices"] = [("before", 403)] * 9
    with pytest.raises(RunError, match=r"listed no devices.*connection"):
        get_backend("ibm_brisbane")


def test_without_credentials_it_says_how_to_set_them(ibm, monkeypatch):
    monkeypatch.delenv("QISKIT_IBM_TOKEN")
    with pytest.raises(InputError, match=r"QISKIT_IBM_TOKEN.*save_account.*fake_brisbane"):
        get_backend("ibm_brisbane")


def test_a_saved_account_serves(ibm, monkeypatch):
    from qiskit_ibm_runtime import QiskitRuntimeService

    saved = {key: ibm.environment[f"QISKIT_IBM_{key.upper()}"] for key in ("token", "url")}
    QiskitRuntimeService.save_account(name="lab", **saved)
    monkeypatch.delenv("QISKIT_IBM_TOKEN")
    sample(device(account="lab"))
    sample(device(service=QiskitRuntimeService(name="lab")))
    assert len(ibm.jobs) == 2


def test_a_circuit_that_does_not_fit_is_refused(ibm):
    with pytest.raises(InputError, match="needs 8 qubits, and 'ibm_perth' has 7"):
        run(Circuit(8, measurement=Counts(7)), backend=device())
    with pytest.raises(InputError, match="uses 3 qubits, and the layout names 2"):
        sample(device(layout=[0, 1]))
    assert not ibm.posts


def test_an_erased_signal_is_refused_with_the_alternative(ibm):
    with pytest.raises(InputError, match=r"erase this circuit's signal.*fewer.*--min-signal 0"):
        run(deep(50), backend=device())
    assert not ibm.posts
    run(deep(50), backend=device(min_signal=0))
    assert ibm.posts == 1


def test_the_budget_stops_the_submission_that_would_pass_it(ibm):
    backend = device(budget=9)
    sample(backend), sample(backend)
    with pytest.raises(InputError, match=r"raise it with --budget 11 "):
        sample(backend)
    with pytest.raises(InputError, match="--budget"):
        backend.run([make_request(Circuit(1, measurement=Counts(0)))])
    assert ibm.posts == backend.usage.jobs == 2


def test_the_budget_counts_what_was_charged_and_caps_a_job_that_overruns(ibm):
    ibm.slowness = 10
    backend = device(budget=20)
    sample(backend)
    assert backend.budget.spent == pytest.approx(ibm.charged) == backend.usage.qpu_seconds
    with pytest.raises(RunError, match="stopped at its share of the budget"):
        sample(backend)
    assert backend.budget.spent == pytest.approx(ibm.charged)
    assert ibm.charged <= 20


@pytest.mark.parametrize("name", ["ibm", "fake_manila"])
def test_a_pickled_device_holds_no_token_and_runs_on_the_same_chip(ibm, name):
    backend = device(name)
    first, saved = sample(backend), pickle.dumps(backend)
    assert ibm.environment["QISKIT_IBM_TOKEN"].encode() not in saved
    assert ibm.access_token.encode() not in saved
    ibm.queues["ibm_oslo"] = 0
    copy = pickle.loads(saved)
    assert sample(copy) != first
    assert copy.chip.name == backend.name
