"""Whatever goes wrong, each job is bought once and none is lost."""

import logging
import traceback
from contextlib import contextmanager, suppress

import pytest

from plugins.ibm.circuits import device, sample
from qgcore import InputError, QGError, RunError, get_backend
from qgcore.execution import list_jobs
from qgcore.progress import watching


@contextmanager
def interrupted(ibm):
    """Presses Ctrl-C at the first pause inside the block."""

    def press():
        raise KeyboardInterrupt

    ibm.queue_seconds, ibm.on_sleep = 30, press
    with pytest.raises(KeyboardInterrupt):
        yield
    ibm.on_sleep = lambda: None


@pytest.fixture
def three_jobs(ibm, monkeypatch):
    """A call that needs three jobs."""
    from qgcore_qiskit.ibm import packing

    monkeypatch.setattr(packing, "LIMITS", packing.LIMITS._replace(executions=2 * 256))
    return lambda: sample(device(mitigation=False, side_by_side=False), rows=6)


def test_a_finished_run_repeated_draws_fresh_shots(ibm):
    backend = device()
    with backend:
        first, second = sample(backend), sample(backend)
    assert first != second != sample(device()) != first
    assert ibm.posts == 3


def test_an_interrupted_run_gets_each_call_its_own_job_back(ibm):
    backend = device()
    with suppress(KeyboardInterrupt), backend:
        before = [sample(backend), sample(backend), sample(backend, seed=1)]
        with interrupted(ibm):
            sample(backend)
        raise KeyboardInterrupt
    with device() as backend:
        after = [sample(backend), sample(backend), sample(backend, seed=1), sample(backend)]
    assert after[:3] == before
    assert ibm.posts == 4
    assert backend.budget.spent == pytest.approx(ibm.charged)
    assert sample(device()) not in after


def test_a_second_try_in_one_process_is_charged_to_the_budget_once(ibm):
    backend = device(budget=4)
    with interrupted(ibm):
        sample(backend)
    sample(backend)
    assert ibm.posts == 1
    assert backend.budget.spent == pytest.approx(ibm.charged)


@pytest.mark.parametrize(
    "change", [{"shots": 255}, {"twirling": True}, {"layout": [4, 5, 6]}, {"side_by_side": False}]
)
def test_other_settings_do_not_reattach(ibm, change):
    with interrupted(ibm):
        sample(device())
    sample(device(**change))
    assert ibm.posts == 2


def test_a_resumed_run_stays_on_the_device_that_was_least_busy(ibm):
    with interrupted(ibm):
        sample(device("ibm"))
    ibm.queues["ibm_oslo"] = 0
    with device("ibm") as backend:
        assert backend.name == "ibm_oslo"
        sample(backend), sample(backend)
    assert [job.device for job in ibm.jobs] == ["ibm_perth", "ibm_perth"]


def test_the_queue_is_shown_while_waiting(ibm):
    ibm.queue_seconds, seen = 100, []
    with watching(lambda task, done, total, detail: seen.append(f"{task}: {detail}")):
        sample(device())
    assert "Job job0 on ibm_perth: queued; the device is active, with 3 waiting" in seen


def test_the_rate_limit_is_waited_out(ibm):
    backend = device()
    for _ in range(6):
        sample(backend)
    assert ibm.posts > len(ibm.jobs) == 6
    assert ibm.now >= 60


@pytest.mark.parametrize("when", ["before", "after"])
@pytest.mark.parametrize("status", [None, 500, 503, 504])
def test_a_submission_without_a_proper_reply_makes_one_job(ibm, when, status):
    ibm.faults["submit"], ibm.listing_delay = [(when, status)], 5
    sample(device())
    assert len(ibm.jobs) == 1
    assert ibm.posts == (2 if when == "before" else 1)


def test_a_copy_of_a_job_that_was_listed_late_is_cancelled_before_it_runs(ibm):
    ibm.faults["submit"], ibm.listing_delay, ibm.queue_seconds = [("after", None)], 20, 100
    sample(device())
    assert [job.status for job in ibm.jobs] == ["Completed", "Cancelled"]


@pytest.mark.parametrize("when", ["before", "after"])
def test_an_interruption_before_the_id_is_known_makes_one_job(ibm, when):
    ibm.faults["submit"], ibm.listing_delay = [(when, None)], 5
    with interrupted(ibm):
        sample(device())
    assert [job.status for job in list_jobs(refresh=False)] == ["unconfirmed"]
    sample(device())
    assert len(ibm.jobs) == len(list_jobs()) == 1


def test_a_brief_outage_is_outlasted(ibm):
    ibm.faults |= {"status": [("before", None), ("before", 502)], "results": [("after", 429)]}
    sample(device())
    assert ibm.posts == 1


def test_a_lost_connection_leaves_the_job_to_the_next_try(ibm):
    ibm.faults["status"] = [("before", None)] * 99
    with pytest.raises(RunError, match="same command again to reattach"):
        sample(device())
    ibm.faults.clear()
    sample(device())
    assert ibm.posts == 1


def test_only_the_failed_job_is_submitted_again(ibm, three_jobs):
    ibm.failing = {"job1"}
    with pytest.raises(RunError, match="job1 on ibm_perth failed: Error code 9999; Control fault"):
        three_jobs()
    assert ibm.posts == 3
    assert len(three_jobs()) == 6
    assert ibm.posts == 4


def test_a_refused_submission_keeps_the_jobs_before_it(ibm, three_jobs):
    ibm.faults["submit"] = [(None, None), ("before", 400)]
    with pytest.raises(RunError, match="did not take the job"):
        three_jobs()
    assert len(list_jobs()) == 1
    three_jobs()
    assert len(ibm.jobs) == 3


def test_a_job_cancelled_at_ibm_is_reported_and_not_bought_again_unasked(ibm):
    ibm.queue_seconds, ibm.on_sleep = 30, lambda: setattr(ibm.jobs[0], "status", "Cancelled")
    with pytest.raises(RunError, match="job0 on ibm_perth was cancelled"):
        sample(device())
    assert ibm.posts == 1
    sample(device())
    assert ibm.posts == 2


def test_a_job_that_the_account_does_not_know_can_be_forgotten(ibm, qg):
    with interrupted(ibm):
        sample(device())
    ibm.jobs[0].id = "elsewhere"
    with pytest.raises(RunError, match="qg jobs --forget job0"):
        sample(device())
    assert qg("jobs", "--forget", "job0").code == 0
    sample(device())
    assert ibm.posts == 2


def test_nothing_is_submitted_past_the_quota(ibm):
    ibm.quota, backend = 3, device()
    with pytest.raises(RunError, match=r"quota has 3 QPU seconds left.*fake_perth"):
        sample(backend)
    assert (ibm.posts, backend.budget.spent, list_jobs()) == (0, 0, [])


def test_a_quota_spent_while_queued_ends_the_wait_and_keeps_the_job(ibm):
    ibm.queue_seconds, ibm.on_sleep = 30, lambda: setattr(ibm, "quota", 0)
    with pytest.raises(RunError, match="job0 stays queued until the quota is renewed"):
        sample(device())
    ibm.quota, ibm.on_sleep = 600, lambda: None
    sample(device())
    assert ibm.posts == 1


def test_qg_jobs_lists_and_cancels(ibm, qg):
    assert qg("jobs", "--json").json == {"jobs": []}
    sample(device())
    for seed in (1, 2, 3):
        with interrupted(ibm):
            sample(device(), seed=seed)

    def statuses(*arguments):
        return {job["id"]: job["status"] for job in qg("jobs", *arguments, "--json").json["jobs"]}

    assert statuses() == {"job0": "done", "job1": "queued", "job2": "queued", "job3": "queued"}
    assert statuses("--cancel", "job2") == {"job2": "cancelled"}
    ibm.jobs[1].submitted_at -= 60
    assert statuses("--cancel", "all") == {"job1": "done", "job3": "cancelled"}
    assert [job.status for job in ibm.jobs] == ["Completed"] * 2 + ["Cancelled"] * 2
    assert "job3" in qg("jobs").out
    assert qg("jobs", "--cancel", "job9").code == 2
    sample(device(), seed=1)
    assert ibm.posts == 4


def test_a_job_out_of_reach_does_not_keep_the_others_from_being_cancelled(ibm, qg):
    for name in ("ibm_brisbane", "ibm_perth"):
        with interrupted(ibm):
            sample(device(name))
    del ibm.queues["ibm_brisbane"]
    assert "retired" in qg("jobs", "--cancel", "all").err
    assert [job.status for job in ibm.jobs] == ["Queued", "Cancelled"]


def test_qg_jobs_without_credentials_shows_what_it_last_knew(ibm, qg, monkeypatch):
    with interrupted(ibm):
        sample(device())
    monkeypatch.delenv("QISKIT_IBM_TOKEN")
    finished = qg("jobs", "--json")
    assert finished.json["jobs"][0]["status"] == "queued"
    assert "last known" in finished.err


@pytest.mark.parametrize(
    ("route", "status"),
    [("token", 400), ("search", 403), ("devices", 401), ("describe", 403), ("usage", 401),
     ("submit", 400), ("submit", 401), ("status", 403), ("results", 403)],
)  # fmt: skip
def test_no_error_or_log_shows_a_credential(ibm, route, status, capfd, caplog, recwarn):
    ibm.faults[route] = [("before", status)] * 20
    logging.getLogger("qiskit_ibm_runtime").addHandler(caplog.handler)
    with pytest.raises(QGError) as raised:
        sample(device())
    logging.getLogger("qiskit_ibm_runtime").removeHandler(caplog.handler)
    shown = [*traceback.format_exception(raised.value), *capfd.readouterr(), caplog.text]
    for text in shown + [str(warning.message) for warning in recwarn]:
        assert ibm.environment["QISKIT_IBM_TOKEN"] not in text
        assert ibm.access_token not in text


def test_a_wrong_key_is_named_as_the_cause_but_not_shown(ibm, monkeypatch):
    monkeypatch.setenv("QISKIT_IBM_TOKEN", "mistyped-key")
    with pytest.raises(InputError, match=r"valid API token.*QISKIT_IBM_TOKEN") as raised:
        get_backend("ibm_perth")
    assert "mistyped-" + "key" not in "".join(traceback.format_exception(raised.value))
