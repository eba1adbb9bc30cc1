"""One job's life at IBM: sent exactly once, watched, and collected or cancelled."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from time import sleep
from typing import Any, NoReturn

from qiskit.primitives import PrimitiveResult
from qiskit_ibm_runtime import IBMBackend, RuntimeJobV2

from qgcore.errors import RunError
from qgcore.progress import report
from qgcore.spending import Job, JobStatus
from qgcore_qiskit.ibm.account import Account, ServiceError

SEARCH_PAUSES = (1, 2, 4, 8, 0)
"""A job may take some seconds to appear in the service's list."""
FIRST_POLL_SECONDS, LONGEST_POLL_SECONDS = 0.5, 15
SECONDS_FOR_A_CHARGE = 300
"""How long to wait for the charge of a job that has ended."""

_STATUSES: dict[str, JobStatus] = {
    "RUNNING": "running",
    "DONE": "done",
    "ERROR": "failed",
    "CANCELLED": "cancelled",
}


class NotSubmittedError(RunError):
    """The service certainly does not have the job."""


class UnknownJobError(RunError):
    """The account has no job with this id."""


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
    """Record the job's status and charge, and return the client's handle if IBM has the job."""
    copies = _adopt(job, account)[1:] if job.id is None or job.may_have_copies else []
    if job.id is None:
        return None
    handle = _handle(job, account)
    status = _STATUSES.get(account.ask(handle.status), "queued")
    if status in ("failed", "cancelled"):
        job.save(status=status, is_open=False)
    elif status != job.status:
        job.save(status=status)
    if not job.is_pending:
        _settle(job, [handle, *copies], account)
    return handle


def settling(unsettled: Callable[[], list[Job]], account: Account) -> Iterator[None]:
    """Yields after each look at these jobs' charges, for as long as more news may come."""
    task, pause, waited = "Waiting for the charges of earlier jobs", FIRST_POLL_SECONDS, 0.0
    while waited <= SECONDS_FOR_A_CHARGE:
        is_under_way = False
        for job in unsettled():
            if job.id is None and job.is_owned:
                is_under_way = True
            elif job.id is None and not search(job, account):
                job.erase()
            else:
                with suppress(UnknownJobError):
                    refresh(job, account)
                    is_under_way |= job.is_pending
        try:
            yield
        finally:
            report(task, 1, 1)
        if is_under_way:
            account.check_quota(1, "Earlier jobs stay queued, and hold the budget, until then.")
        report(task, detail="they hold the rest of the budget")
        sleep(pause)
        waited, pause = 0 if is_under_way else waited + pause, _longer(pause)
    report(task, 1, 1)


def cancel(job: Job, account: Account) -> None:
    if job.id is None:
        search(job, account)
    handle = refresh(job, account)
    if handle is None:
        job.save(status="cancelled", is_open=False, qpu_seconds=0.0, max_seconds=None)
    elif job.is_pending:
        _stop(handle, account)
        refresh(job, account)


def wait(job: Job, device: IBMBackend, account: Account) -> None:
    """Wait until the job is done, showing where it stands. It raises if the job ends otherwise."""
    handle = refresh(job, account)
    task, pause = f"Job {job.id} on {job.device}", FIRST_POLL_SECONDS
    try:
        while job.is_pending:
            report(task, detail=_whereabouts(job, device, account))
            sleep(pause)
            pause = _longer(pause)
            handle = refresh(job, account)
    finally:
        report(task, 1, 1)
    if job.status != "done":
        _explain_failure(job, handle, account)


def result(job: Job, account: Account) -> PrimitiveResult:
    if (found := account.ask(_handle(job, account).result)) is None:
        raise RunError(
            f"IBM has no result for job {job.id}. Run the same command later to fetch it, or give "
            f"it up with `qg jobs --forget {job.id}`."
        )
    return found


def _longer(pause: float) -> float:
    return min(1.5 * pause, LONGEST_POLL_SECONDS)


def _handle(job: Job, account: Account) -> RuntimeJobV2:
    try:
        return account.ask(lambda: account.service.job(job.id))
    except ServiceError as error:
        if error.status != 404:
            raise
        raise UnknownJobError(
            f"This account has no job {job.id}. Use the account that submitted it, or give it up "
            f"with `qg jobs --forget {job.id}`."
        ) from None


def _settle(job: Job, handles: Sequence[RuntimeJobV2], account: Account) -> None:
    """Record what the job and its copies were charged, if that is final. It may be zero."""
    with suppress(ServiceError), account.translating_errors():
        usages = [handle.metrics().get("usage") or {} for handle in handles]
        if all(usage.get("status", "pending") != "pending" for usage in usages):
            most = job.max_seconds or job.qpu_seconds
            job.save(qpu_seconds=sum(_seconds(usage, most) for usage in usages), max_seconds=None)


def _seconds(usage: dict[str, Any], most: float) -> float:
    """Resource units have no fixed rate to seconds, but their details name the metered time."""
    if (seconds := usage.get("qpu_charge_time_seconds")) is not None:
        return float(seconds)
    metrics = [part.get("metric") or {} for part in usage.get("details") or ()]
    if metrics and all("value" in metric for metric in metrics):
        return float(sum(metric["value"] for metric in metrics))
    return 0.0 if usage.get("value") == 0 else float(most)


def _adopt(job: Job, account: Account) -> list[RuntimeJobV2]:
    """The jobs that bear this one's tag. It keeps the first, and stops any copies."""
    found = account.jobs_tagged(job.tag)
    if found and found[0].job_id() != job.id:
        job.save(id=found[0].job_id(), status="queued")
    for copy in found[1:]:
        if not account.ask(copy.in_final_state):
            _stop(copy, account)
    return found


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
            fault = "was stopped at its share of the budget. Raise that with --budget (budget=)."
    raise RunError(
        f"Job {job.id} on {job.device} {fault} The same command submits it anew, and keeps the "
        "run's other jobs."
    )
