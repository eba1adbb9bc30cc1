"""The journal's jobs, as a user manages them."""

from collections.abc import Callable, Sequence

from qgcore.backends import Backend, get_backend
from qgcore.errors import InputError, QGError
from qgcore.spending import Job, Jobs, read_jobs


def list_jobs(*, refresh: bool = True) -> Jobs:
    """The jobs submitted by this user, oldest first.

    ``refresh`` asks after the pending ones, settles late charges and fetches results.
    """
    jobs = read_jobs()
    if refresh:
        _for_each(list(filter(_may_have_news, jobs)), lambda backend, job: backend.refresh(job))
    return jobs


def cancel_jobs(*ids: str) -> Jobs:
    """Stop these jobs, or ``"all"`` that are pending. A job that has ended keeps its result."""
    jobs = [job for job in _select(ids) if job.is_pending or "all" not in ids]
    _for_each([job for job in jobs if job.is_pending], lambda backend, job: backend.cancel(job))
    return Jobs(jobs)


def forget_jobs(*ids: str) -> Jobs:
    """Never reattach to these jobs, or to ``"all"``, so that their command draws fresh shots.

    It asks nothing of the service, so a pending job still runs unless it is cancelled.
    """
    jobs = [job for job in _select(ids) if job.is_open or "all" not in ids]
    for job in jobs:
        job.save(is_open=False)
    return Jobs(jobs)


def reopen_jobs(*ids: str) -> Jobs:
    """Let the finished runs that made these jobs use them again.

    When you repeat such a run, it takes its answers from these jobs and pays for nothing new.
    """
    chosen = _select(ids)
    for job in chosen:
        if job.status != "done" or job.id is None:
            kept = f"Its answers are in {job.result_path}." if job.result_path else ""
            raise InputError(
                f"Job {job.name} on {job.device} has no result that a run can reattach to. "
                + (kept or "Name one that `qg jobs` lists as done.")
            )
    runs = {job.run or job.call for job in chosen}
    jobs = [job for job in read_jobs() if job.status == "done" and {job.run, job.call} & runs]
    for job in jobs:
        job.save(is_open=True)
    return Jobs(jobs)


def _may_have_news(job: Job) -> bool:
    if job.is_pending:
        return job.is_open
    return job.max_seconds is not None or (job.is_open and not job.result_path)


def _select(ids: Sequence[str]) -> list[Job]:
    jobs = read_jobs()
    if unknown := set(ids) - {"all", *(job.name for job in jobs)}:
        raise InputError(f"The journal has no job {min(unknown)!r}. `qg jobs` lists its jobs.")
    return [job for job in jobs if "all" in ids or job.name in ids]


def _for_each(jobs: Sequence[Job], act: Callable[[Backend, Job], None]) -> None:
    """Act on every job that can be reached, and only then raise the first error."""
    backends: dict[str, Backend] = {}
    errors = []
    for job in jobs:
        try:
            # Signing in is slow, so jobs of one account and device share a backend.
            if (account := repr((job.device, job.options))) not in backends:
                backends[account] = get_backend(job.device, **job.options)
            act(backends[account], job)
        except QGError as error:
            errors.append(error)
    if errors:
        raise errors[0]
