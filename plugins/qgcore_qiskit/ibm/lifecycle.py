"""One job's life at IBM: sent exactly once, watched, and collected or cancelled."""

from collections.abc import Callable
from contextlib import suppress
from time import sleep
from typing import NoReturn

from qiskit.primitives import PrimitiveResult
from qiskit_ibm_runtime import IBMBackend, RuntimeJobV2

from qgcore.errors import RunError
from qgcore.progress import report
from qgcore.spending import Job, JobStatus
from qgcore_qiskit.ibm.account import Account, ServiceError

SEARCH_PAUSES = (1, 2, 4, 8, 0)
"""A job may take some seconds to appear in the service's list."""
FIRST_POLL_SECONDS, LONGEST_POLL_SECONDS = 0.5, 15

_STATUSES: dict[str, JobStatus] = {
    "RUNNING": "running",
    "DONE": "done",
    "ERROR": "failed",
    "CANCELLED": "cancelled",
}


class NotSubmittedError(RunError):
    """The service certainly does not have the job."""


def submit(job: Job, send: Callable[[], RuntimeJobV2], account: Account) -> None:
    """Send the job and record its id. Where a reply is lost, look for it before sending again."""
    for _ in account.tries():
        try:
            with account.translating_errors():
                job.save(id=send().job_id(), status="queued")
            return
        except ServiceError as error:
            failure = error
        if failure.is_in_doubt:
            if search(job, account):
                return
            job.save(may_have_copies=True)
        if not failure.may_pass:
            break
    kind = RunError if job.may_have_copies else NotSubmittedError
    raise kind(
        f"IBM did not take the job ({failure}). Once that is put right, the same command carries "
        "on from here and pays for nothing twice."
    )


def search(job: Job, account: Account) -> bool:
    """Whether the service has a job whose id never came back. If so, record the id."""
    for pause in SEARCH_PAUSES:
        if _adopt(job, account):
            return True
        sleep(pause)
    return False


def refresh(job: Job, account: Account) -> RuntimeJobV2 | None:
    """Record the job's status, and return the client's handle on it if it has reached IBM."""
    if job.id is None or job.may_have_copies:
        _adopt(job, account)
    if job.id is None:
        return None
    try:
        handle = account.ask(lambda: account.service.job(job.id))
    except ServiceError as error:
        if error.status != 404:
            raise
        raise RunError(
            f"This account has no job {job.id}. Use the account that submitted it, or give it up "
            f"with `qg jobs --forget {job.id}`."
        ) from None
    _poll(job, handle, account)
    return handle


def cancel(job: Job, account: Account) -> None:
    if job.id is None:
        search(job, account)
    handle = refresh(job, account)
    if handle is None:
        job.save(status="cancelled", is_open=False)
    elif job.is_pending:
        _stop(handle, account)
        _poll(job, handle, account)


def collect(job: Job, device: IBMBackend, account: Account) -> PrimitiveResult:
    """Wait for the job, showing where it stands, and record what it was charged."""
    handle = refresh(job, account)
    task, pause = f"Job {job.id} on {job.device}", FIRST_POLL_SECONDS
    try:
        while job.is_pending:
            report(task, detail=_whereabouts(job, device, account))
            sleep(pause)
            pause = min(1.5 * pause, LONGEST_POLL_SECONDS)
            handle = refresh(job, account)
    finally:
        report(task, 1, 1)
    assert handle is not None
    with suppress(ServiceError), account.translating_errors():
        job.save(qpu_seconds=handle.usage() or job.qpu_seconds)
    if job.status != "done":
        _explain_failure(job, handle, account)
    if (result := account.ask(handle.result)) is None:
        raise RunError(
            f"IBM has no result for job {job.id}. Run the same command later to fetch it, or give "
            f"it up with `qg jobs --forget {job.id}`."
        )
    return result


def _poll(job: Job, handle: RuntimeJobV2, account: Account) -> None:
    status = _STATUSES.get(account.ask(handle.status), "queued")
    if status in ("failed", "cancelled"):
        job.save(status=status, is_open=False)
    elif status != job.status:
        job.save(status=status)


def _adopt(job: Job, account: Account) -> bool:
    """Keep the first job that bears this one's tag, and stop any copies."""
    found = account.ask(lambda: account.service.jobs(job_tags=[job.tag], descending=False))
    if found and found[0].job_id() != job.id:
        job.save(id=found[0].job_id(), status="queued")
    for copy in found[1:]:
        if not account.ask(copy.in_final_state):
            _stop(copy, account)
    return bool(found)


def _stop(handle: RuntimeJobV2, account: Account) -> None:
    try:
        account.ask(handle.cancel)
    except ServiceError as error:
        if error.status != 409:  # It has just ended.
            raise


def _whereabouts(job: Job, device: IBMBackend, account: Account) -> str:
    if job.status != "queued":
        return job.status
    account.check_quota(
        1,
        f"Job {job.id} stays queued until the quota is renewed, when the same command reattaches "
        f"to it; `qg jobs --cancel {job.id}` stops it.",
    )
    status = account.ask(device.status)
    return f"queued; the device is {status.status_msg}, with {status.pending_jobs:,} waiting"


def _explain_failure(job: Job, handle: RuntimeJobV2, account: Account) -> NoReturn:
    fault = "was cancelled."
    if job.status == "failed":
        reason = account.redact(str(account.ask(handle.error_message))).rpartition(":\n")[2]
        fault = f"failed: {reason.rstrip('.')}."
        if "longer than maximum execution time" in str(handle.error_message()):
            fault = "was stopped at the end of the budget. Raise it with --budget (budget=)."
    raise RunError(
        f"Job {job.id} on {job.device} {fault} The same command submits it anew, and keeps the "
        "run's other jobs."
    )
