"""Prices, late charges, plans and runs, as IBM's guides describe them."""

import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from threading import Barrier

import pytest

from plugins.ibm.circuits import device, sample
from qgcore import InputError, RunError, dry_run, get_backend, list_jobs, reopen_jobs


def test_the_price_counts_the_devices_repetition_delay(ibm):
    ibm.queues["ibm_miami"] = 0
    backend = device("ibm_miami", shots=1024, side_by_side=False)
    price = dry_run(lambda backend: sample(backend, rows=81), backend).qpu_seconds
    assert price == pytest.approx(2 + 85 * 1024 * 4e-3, rel=0.01)
    with pytest.raises(InputError, match="--budget"):
        sample(backend, rows=81)
    sample(device("ibm_miami", shots=1024, side_by_side=False, budget=price), rows=81)
    assert ibm.posts == 1
    assert ibm.charged == pytest.approx(price, rel=0.01)


@pytest.mark.parametrize("units", [{"seconds", "ru"}, {"ru"}])
def test_late_charges_never_break_the_budget(ibm, units):
    ibm.slowness, ibm.charge_delay, ibm.units, backend = 8, 100, units, device(budget=40)
    with pytest.raises((InputError, RunError), match="--budget"):
        list(map(sample, [backend] * 20))
    ibm.run_everything()
    list_jobs()
    assert 30 < ibm.charged <= 40
    assert backend.budget.spent == pytest.approx(ibm.charged)


def test_a_charge_that_never_comes_ends_the_wait(ibm):
    ibm.charge_delay, backend = 1e9, device(budget=12)
    sample(backend)
    with pytest.raises(RunError, match="has not said what earlier jobs cost"):
        sample(backend)
    assert ibm.posts == 1


def test_a_system_error_costs_nothing(ibm):
    ibm.failing, backend = {"job0"}, device()
    with pytest.raises(RunError, match="Control fault"):
        sample(backend)
    assert backend.budget.spent == list_jobs()[0].qpu_seconds == 0


def test_a_quota_in_resource_units_needs_a_stated_budget(ibm):
    ibm.units = {"ru"}
    with pytest.raises(InputError, match=r"only in resource units.*--budget"):
        sample(device(budget=None))
    assert (ibm.posts, list_jobs()) == (0, [])
    sample(device())
    ibm.quota = ibm.charged
    with pytest.raises(RunError, match="quota has 0"):
        sample(device())


def test_bare_ibm_takes_a_free_instance_and_a_paid_one_needs_a_budget(ibm, monkeypatch):
    monkeypatch.delenv("QISKIT_IBM_INSTANCE")
    ibm.paid_queues = {"ibm_oslo": 0, "ibm_perth": 0}
    sample(get_backend("ibm")), sample(get_backend("ibm_perth"))
    for unasked in (get_backend("ibm_oslo"), get_backend("ibm", instance="paygo")):
        with pytest.raises(InputError, match="paid plan has no default budget"):
            sample(unasked)
    sample(device("ibm_oslo"))
    free = ibm.jobs[0].instance
    assert [(job.device, job.instance == free) for job in ibm.jobs] == [
        ("ibm_perth", True),
        ("ibm_perth", True),
        ("ibm_oslo", False),
    ]


@pytest.mark.parametrize(
    ("first", "second", "posts"),
    [("ibm", "ibm_perth", 1), ("ibm_brisbane", "ibm", 1), ("ibm", "ibm_brisbane", 2)],
)
def test_a_run_resumes_under_any_name_of_its_device(ibm, first, second, posts):
    with suppress(KeyboardInterrupt), device(first) as backend:
        sample(backend)
        raise KeyboardInterrupt
    sample(device(second))
    assert ibm.posts == posts


def test_resuming_never_moves_bare_ibm_to_a_paid_plan(ibm, monkeypatch):
    monkeypatch.delenv("QISKIT_IBM_INSTANCE")
    ibm.paid_queues = {"ibm_oslo": 0}
    with suppress(KeyboardInterrupt), device("ibm_oslo") as backend:
        sample(backend)
        raise KeyboardInterrupt
    with pytest.raises(InputError, match="on ibm_oslo, which is on a paid plan"):
        sample(backend := device("ibm"))
    sample(backend, seed=1)
    assert [job.device for job in ibm.jobs] == ["ibm_oslo", "ibm_perth"]


def test_a_run_of_version_1_that_named_its_device_resumes(ibm):
    """It had no tiles, and the run that resumes it would choose some."""
    with suppress(KeyboardInterrupt), device(side_by_side=False) as backend:
        before = sample(backend)
        raise KeyboardInterrupt
    (job,) = list_jobs()
    job.erase(), job.result_path.unlink()
    job.key, job.contents = KEY_OF_VERSION_1, {"parts": [job.contents["parts"][0][:4]]}
    job.save()
    assert sample(device()) == before


KEY_OF_VERSION_1 = "707fc0fcd7cdacaf909952a85f0751ec"
"""What release 0.1.0 made of `sample` on ibm_perth."""


@pytest.mark.parametrize(("code", "posts"), [(0, 2), (None, 2), (1, 1)])
def test_only_a_clean_exit_finishes_the_run(ibm, code, posts):
    with suppress(SystemExit), device() as backend:
        sample(backend)
        sys.exit(code)
    sample(device())
    assert ibm.posts == posts


def test_one_run_started_twice_at_once_is_paid_for_once(ibm):
    together = Barrier(2)

    def start(backend):
        with backend:
            together.wait()
            try:
                return sample(backend)
            except RunError as error:
                return str(error)
            finally:
                together.wait()

    with ThreadPoolExecutor() as pool:
        outcomes = list(pool.map(start, [device(), device()]))
    assert sum("already running" in outcome for outcome in outcomes) == ibm.posts == 1


def test_threads_of_one_backend_each_get_fresh_shots(ibm):
    with device() as backend, ThreadPoolExecutor() as pool:
        first, second = pool.map(sample, [backend, backend])
    assert first != second
    assert not any(job.is_open for job in list_jobs())


def test_reopening_one_job_reopens_its_whole_run(ibm):
    def both():
        with device() as backend:
            return sample(backend), sample(backend, seed=1)

    first = both()
    assert len(reopen_jobs("job0")) == 2
    assert both() == first != both()
    assert ibm.posts == 4
