"""Budgets and dry runs on a third party's paid backend."""

import json
import multiprocessing
import pickle
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from typer import Typer
from typer.testing import CliRunner

from plugins.ibm.circuits import embedding, values_for
from qgcore import InputError, RunError, differentiate, get_backend, list_jobs, registry, run
from qgcore.backends import Backend, Capabilities, Provider
from qgcore.cli.options import AsJson, Seed
from qgcore.cli.running import Running, runs_circuits
from qgcore.execution import check_worst_case, dry_run
from qgcore.ir import Circuit, Counts
from qgcore.spending import Budget, Cost
from qgcore.spending.budget import PROGRAM_BUDGET

CIRCUIT = embedding(2, 1)
INPUTS, WEIGHTS = values_for(CIRCUIT, 100)
SECONDS = 2 + 100 * 1000 * 0.35e-3


class Paid(Backend):
    capabilities = Capabilities(costs_money=True, splits_rows=True)
    on_free_plan = True
    calls = 0

    def estimate(self, requests):
        cost = super().estimate(requests)
        return replace(cost, qpu_seconds=2 + cost.circuits * (self.shots or 1024) * 0.35e-3)

    def run(self, requests):
        Paid.calls += 1
        return [run(r.circuit, r.inputs, r.weights) for r in requests]


@pytest.fixture(autouse=True)
def paid(monkeypatch):
    names, load = registry.installed("backend") | {"paid": ["tests"]}, registry.load
    monkeypatch.setattr(registry, "installed", lambda kind: names)
    provider = Provider(f"{__name__}:Paid", "")
    monkeypatch.setattr(registry, "load", lambda k, n: provider if n == "paid" else load(k, n))
    monkeypatch.setattr(Paid, "calls", 0)
    monkeypatch.setattr(Backend, "budget", Budget())


def work(backend):
    return run(CIRCUIT, INPUTS, WEIGHTS, backend=backend, reuse=False)


def test_naming_a_backend_again_buys_no_more_time():
    work("paid"), work(Paid())
    with pytest.raises(InputError, match="of the budget's 90 are left"):
        work("paid")
    assert Paid.calls == 2


def test_the_budget_that_a_refusal_names_is_enough():
    backend = get_backend("paid", shots=1000, budget=50)
    work(backend)
    with pytest.raises(InputError, match=r"--budget 74 \(budget=74 "):
        work(backend)
    backend = get_backend("paid", shots=1000, budget=74)
    work(backend), work(backend)
    assert backend.usage.qpu_seconds == pytest.approx(2 * SECONDS)


def test_the_way_back_is_paid_for_too():
    backend = get_backend("paid", shots=1000)
    values, pullback = differentiate(CIRCUIT, INPUTS, WEIGHTS, backend=backend)
    with pytest.raises(InputError, match="800 circuits"):
        pullback(values)
    assert Paid.calls == 1


def test_a_backends_own_pullback_is_paid_for(monkeypatch):
    monkeypatch.setattr(Paid, "can_differentiate", lambda *_: True)
    monkeypatch.setattr(
        Paid, "differentiate", lambda _, r: differentiate(r.circuit, r.inputs, r.weights)
    )

    def step(backend):
        values, pullback = differentiate(CIRCUIT, INPUTS, WEIGHTS, backend=backend, reuse=False)
        pullback(values)

    backend = get_backend("paid")
    cost = dry_run(step, backend)
    step(backend)
    assert backend.budget.spent == pytest.approx(cost.qpu_seconds)
    assert cost.jobs == 2


def test_an_estimate_cannot_make_a_paid_backend_free(monkeypatch):
    monkeypatch.setattr(Paid, "estimate", lambda *_: Cost(circuits=100))
    with pytest.raises(InputError, match="--shot-budget 102400 "):
        work("paid")
    monkeypatch.setattr(Paid, "estimate", lambda *_: Cost(qpu_seconds=np.nan))
    with pytest.raises(RunError, match="returned the estimate"):
        work("paid")
    assert not Paid.calls


def test_a_paid_plan_has_no_default_budget(monkeypatch):
    monkeypatch.setattr(Paid, "on_free_plan", False)
    for budget in (None, Budget(shots=10**9)):
        with pytest.raises(InputError, match=r"no default budget.*--budget 37 "):
            work(get_backend("paid", shots=1000, budget=budget))
    work(get_backend("paid", shots=1000, budget=37))
    assert Paid.calls == 1


def test_an_unknown_tariff_needs_a_limit_in_shots_and_its_results_are_kept(monkeypatch):
    monkeypatch.delattr(Paid, "estimate")
    assert "--shot-budget 300000 " in str(command("--budget 1000").exception)
    assert "--shot-budget 300000 " in str(command("--shot-budget 299999").exception)
    assert not Paid.calls
    assert "Used 300,000 shots" in command("--shot-budget 300000").stderr
    (kept,) = list_jobs()[-1].answers()
    assert np.sum(kept, axis=1) == pytest.approx(np.ones(100))


def test_a_priced_backend_does_not_hide_an_unknown_tariff_beside_it(monkeypatch):
    unpriced = get_backend("paid", shots=1000)
    unpriced.estimate = lambda requests: Cost()
    with pytest.raises(InputError, match="--shot-budget"):
        check_worst_case(work, get_backend("paid", shots=1000), unpriced)


def test_a_wide_circuit_is_one_job(monkeypatch):
    monkeypatch.setattr(Paid, "capabilities", Capabilities({Counts}, costs_money=True))
    monkeypatch.setattr(Paid, "run", lambda _, asked: [[{"0": 10}] * r.rows for r in asked])
    backend = get_backend("paid", shots=10, reuse=False)
    run(Circuit(23, measurement=Counts(0)), np.empty((5, 0)), backend=backend)
    assert backend.usage.jobs == 1


@pytest.mark.parametrize("start", ["fork", "spawn"])
@pytest.mark.parametrize("is_default", [False, True])
def test_a_budget_holds_across_processes(start, is_default):
    budget = PROGRAM_BUDGET if is_default else Budget(90)
    spend = partial(budget.spend, Cost(qpu_seconds=25), "a device", on_free_plan=True)
    with ProcessPoolExecutor(2, multiprocessing.get_context(start)) as pool:
        errors = [future.exception() for future in [pool.submit(spend) for _ in range(8)]]
    assert (errors.count(None), budget.spent) == (3, 75)


def test_a_budget_that_is_carried_to_another_machine_spends_nothing(monkeypatch):
    carried = pickle.dumps(Budget(90))
    monkeypatch.setattr("platform.node", lambda: "another")
    with pytest.raises(InputError, match="another machine"):
        work(get_backend("paid", budget=pickle.loads(carried)))


def test_a_dry_run_leaves_no_trace():
    backend, untouched = (get_backend("paid", shots=1000, seed=0) for _ in range(2))
    assert dry_run(work, backend) == Cost(100, 100_000, 1, SECONDS, two_qubit_depth=2)
    assert (Paid.calls, backend.budget.spent, backend.usage) == (0, 0, untouched.usage)
    assert (work(backend) == work(untouched)).all()


def test_another_threads_work_never_gets_a_dry_runs_placeholders():
    backend = get_backend("paid", shots=1000)

    def in_a_new_thread(backend):
        with ThreadPoolExecutor() as pool:
            pool.submit(work, backend).result()

    assert dry_run(in_a_new_thread, backend).qpu_seconds == SECONDS
    with ThreadPoolExecutor(1) as pool:
        pool.submit(int).result()
        with pytest.raises(InputError, match="Another thread"):
            dry_run(lambda _: pool.submit(work, backend).result(), backend)


def test_a_dry_run_cannot_spend_through_another_backend():
    with pytest.raises(InputError, match="dry run tried to submit"):
        dry_run(lambda _: work("paid"), "native")
    assert not Paid.calls


def test_the_worst_case_counts_repetitions_and_every_backend_on_the_budget():
    backends = [get_backend("paid", shots=1000) for _ in range(3)]
    check_worst_case(work, *backends[:2])
    with pytest.raises(InputError, match="--budget 111 "):
        check_worst_case(work, *backends)
    with pytest.raises(InputError, match="--budget 370 "):
        check_worst_case(lambda backend: 10 * dry_run(work, backend), backends[0])
    check_worst_case(pytest.fail, get_backend("native"))
    assert not Paid.calls


@pytest.mark.parametrize("budget", [-1, np.nan, np.inf, "90", True])
def test_a_budget_is_a_finite_number(budget):
    with pytest.raises(InputError, match="finite number of QPU seconds"):
        get_backend("paid", budget=budget)


app = Typer()


@app.command()
@runs_circuits
def thrice(seed: Seed = 0, as_json: AsJson = False, *, running: Running):
    with running.start(lambda backend: 3 * dry_run(work, backend)) as backend:
        print([work(backend)[0, 0] for _ in range(3)])


def command(line):
    return CliRunner().invoke(app, f"--backend paid --shots 1000 {line}")


def test_a_command_checks_its_worst_case_before_it_submits_anything():
    assert "--budget 111 " in str(command("").exception)
    dry = json.loads(command("--dry-run --json").stdout)
    assert (dry["circuits"], dry["jobs"], dry["qpu_seconds"]) == (300, 3, 3 * SECONDS)
    assert "--budget 111 " in dry["refusal"]
    assert "111.0" in command("--dry-run").stdout
    assert not Paid.calls
    assert command("--budget 111").stdout == command("--budget 111").stdout
    assert Paid.calls == 6


@pytest.mark.parametrize(
    ("option", "message"), [("twirling", "NAME=VALUE"), ("budget=500", "Use --budget")]
)
def test_a_bad_option_is_named(option, message):
    assert message in str(command(f"--option {option}").exception)
