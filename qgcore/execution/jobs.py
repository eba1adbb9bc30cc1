"""The journal's jobs, as a user manages them."""

from collections.abc import Iterator, Sequence

from qgcore.backends import Backend, Job, get_backend, read_jobs
from qgcore.errors import InputError


def list_jobs(*, refresh: bool = True) -> list[Job]:
    """The jobs submitted by this user, oldest first. ``refresh`` asks after the pending ones."""
    jobs = read_jobs()
    for job, backend in _with_backends([job for job in jobs if refresh and _is_live(job)]):
        backend.refresh(job)
    return jobs


def cancel_jobs(*ids: str) -> list[Job]:
    """Stop these jobs, or ``"all"`` that are pending. A job that has ended keeps its result."""
    jobs = [job for job in _select(ids) if job.is_pending or "all" not in ids]
    for job, backend in _with_backends([job for job in jobs if job.is_pending]):
        backend.cancel(job)
    return jobs


def forget_jobs(*ids: str) -> list[Job]:
    """Never reattach to these jobs, or to ``"all"``, so that their command draws fresh shots.

    It asks nothing of the service, so a pending job still runs unless it is cancelled.
    """
    jobs = [job for job in _select(ids) if job.is_open or "all" not in ids]
    for job in jobs:
        job.save(is_open=False)
    return jobs


def _is_live(job: Job) -> bool:
    return job.is_pending and job.is_open


def _select(ids: Sequence[str]) -> list[Job]:
    jobs = read_jobs()
    if unknown := set(ids) - {"all", *(job.name for job in jobs)}:
        raise InputError(f"The journal has no job {min(unknown)!r}. `qg jobs` lists its jobs.")
    return [job for job in jobs if "all" in ids or job.name in ids]


def _with_backends(jobs: Sequence[Job]) -> Iterator[tuple[Job, Backend]]:
    """Each job, with a backend that reaches its account. Signing in is slow, so they share."""
    backends: dict[str, Backend] = {}
    for job in jobs:
        if (account := repr((job.device, job.options))) not in backends:
            backends[account] = get_backend(job.device, **job.options)
        yield job, backends[account]
