from pathlib import Path

import pytest

from qgcore import Budget, InputError, list_jobs
from qgcore.spending import Cost, Job, read_jobs
from qgcore.spending.journal import Journal
from qgcore.spending.state import folder

SAMPLE = Path(__file__).with_name("job-v1.json").read_text()


def store(text):
    path = Job("0f3c", "", "", 0, 0, 0, tag="qg-1b2d").path
    path.parent.mkdir(parents=True)
    path.write_text(text)


def test_an_entry_of_version_1_is_claimed_once():
    store(SAMPLE)
    with Journal().call("0f3c") as call:
        (job,) = call.jobs
        assert (job.id, job.contents["parts"]) == ("job0", [[0, 0, 3, [5, 1, 3]]])
    with Journal().call("0f3c") as call:
        assert not call.jobs


def test_an_entry_of_version_2_keeps_its_limit():
    store(Path(__file__).with_name("job-v2.json").read_text())
    assert [(job.qpu_seconds, job.max_seconds) for job in read_jobs()] == [(4, 47)]


def test_saving_keeps_what_another_process_recorded():
    store(SAMPLE)
    (ours,), (theirs,) = read_jobs(), read_jobs()
    theirs.save(is_open=False)
    ours.save(qpu_seconds=5)
    assert [(job.is_open, job.qpu_seconds) for job in read_jobs()] == [(False, 5)]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (SAMPLE[:200], "damaged"),
        ("[]", "damaged"),
        (SAMPLE.replace('"device"', '"other"'), "damaged"),
        (SAMPLE.replace('"version": 1', '"version": 3'), "Upgrade"),
    ],
    ids=["truncated", "a list", "a missing field", "a later version"],
)
def test_a_damaged_entry_is_named_and_never_skipped(text, message):
    store(text)
    with pytest.raises(InputError, match=rf"qg-1b2d\.json.*{message}"), Journal().call("0f3c"):
        pass


def test_a_damaged_ledger_is_named_and_buys_nothing():
    (budget := Budget(10)).spend(Cost(qpu_seconds=9), "a device")
    (ledger,) = folder("budgets").iterdir()
    ledger.write_text(ledger.read_text()[:-5])
    with pytest.raises(InputError, match=f"{ledger.name} is cut short"):
        budget.spend(Cost(qpu_seconds=9), "a device")


def test_jobs_and_costs_show_as_tables():
    nothing = list_jobs(refresh=False)
    assert (nothing, "No jobs" in nothing._repr_html_()) == ([], True)
    Job("0f3c", "call", "<b>chip", 3, 768, 4.5, id="job7", status="done").save()
    jobs = list_jobs(refresh=False)
    frame = jobs.to_frame()
    assert frame[["id", "shots", "qpu_seconds"]].to_numpy().tolist() == [["job7", 768, 4.5]]
    assert list(frame) == list(nothing.to_frame())
    assert all("&lt;b&gt;chip" in shown._repr_html_() for shown in (jobs, jobs[0]))
    cost = Cost(circuits=89, qpu_seconds=4.0)
    assert cost.to_frame().loc[0, ["circuits", "qpu_seconds"]].tolist() == [89, 4]
    assert "<td>89</td>" in cost._repr_html_()
