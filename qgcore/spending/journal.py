"""The job journal, through which an interrupted run finds the jobs that it has paid for.

A job's entry is written before the job is sent, and stays open until its run finishes. A run that
makes the same call again claims that call's open entries, and sends only what they do not cover.
"""

import json
import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import asdict, dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Literal
from uuid import uuid4

import psutil
from platformdirs import user_state_path

from qgcore.errors import RunError
from qgcore.storage import check_format, reading, staged, stamp

FORMAT, VERSION = "qgcore job", 1

JobStatus = Literal["unconfirmed", "queued", "running", "done", "failed", "cancelled"]


@dataclass
class Job:
    """One entry of the journal. It holds no credentials."""

    key: str
    """A digest of the call's circuits, rows and settings."""
    call: str
    """Shared by the jobs of one call to `Backend.run`."""
    device: str
    """The name by which `get_backend` finds the very device."""
    circuits: int
    shots: int
    qpu_seconds: float
    """The estimate, until the service says what it charged."""
    options: dict[str, Any] = field(default_factory=dict)
    """What `get_backend` needs to reach the same account."""
    contents: dict[str, Any] = field(default_factory=dict)
    """What the backend needs to read the result."""
    tag: str = field(default_factory=lambda: f"qg-{uuid4().hex}")
    """Sent with the job, so that it can be found if the reply that gives its id is lost."""
    id: str | None = None
    may_have_copies: bool = False
    """Whether it was sent again after a try whose outcome stayed unknown."""
    status: JobStatus = "unconfirmed"
    created: str = field(default_factory=lambda: datetime.now(UTC).isoformat())
    is_open: bool = True
    """Whether its run is unfinished, so that the same call will reattach to it."""
    owner: str | None = None
    """The process that is running it."""

    @property
    def name(self) -> str:
        return self.id or self.tag

    @property
    def is_pending(self) -> bool:
        return self.status in ("unconfirmed", "queued", "running")

    @property
    def path(self) -> Path:
        return _folder() / f"{self.key}.{self.tag}.json"

    def save(self, **changes: Any) -> None:
        """Record the changes, keeping what another process may have recorded meanwhile."""
        with _lock():
            stored = _read(self.path) if self.path.exists() else self
            job = asdict(stored) | changes
            with staged(self.path, force=True) as draft:
                draft.write_text(json.dumps(stamp(FORMAT, version=VERSION) | {"job": job}))
        vars(self).update(job)


class Journal:
    """One backend's hold on the journal. A run lasts as long as the outermost ``with`` block."""

    def __init__(self) -> None:
        self._held: list[Job] = []
        self._depth = 0

    @contextmanager
    def call(self, key: str) -> Iterator[list[Job]]:
        """Yields the jobs of the earliest interrupted call with this key, if there is one.

        If the block fails, its jobs are let go at once, so that a second try claims them too.
        """
        with self:
            earlier = {job.tag for job in self._held}
            try:
                yield self._claim(key)
            except BaseException:
                self._let_go([j for j in self._held if j.key == key and j.tag not in earlier])
                raise

    def hold(self, job: Job) -> None:
        """Record a job as part of this run."""
        self._held.append(job)
        job.save(owner=_identity(os.getpid()))

    def drop(self, job: Job) -> None:
        """Erase a job that the service never took."""
        self._held.remove(job)
        job.path.unlink()

    def __enter__(self) -> None:
        self._depth += 1

    def __exit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        self._depth -= 1
        if not self._depth:
            self._let_go(self._held, **({} if error_type else {"is_open": False}))

    def _claim(self, key: str) -> list[Job]:
        me = _identity(os.getpid())
        with _lock():
            jobs = [job for job in read_jobs(key) if job.is_open and job.owner != me]
            for job in jobs:
                pid = int(job.owner.partition("@")[0]) if job.owner else None
                if pid and _identity(pid) == job.owner:
                    raise RunError(
                        f"Process {pid} is already running these very circuits on {job.device}. "
                        "Let it finish, or stop it and run this again to take over its jobs."
                    )
            claimed = [job for job in jobs if job.call == jobs[0].call]
            for job in claimed:
                self.hold(job)
        return claimed

    def _let_go(self, jobs: list[Job], **changes: Any) -> None:
        for job in list(jobs):
            job.save(owner=None, **changes)
            self._held.remove(job)


def read_jobs(key: str = "*") -> list[Job]:
    """The journal's entries, oldest first."""
    return sorted(map(_read, _folder().glob(f"{key}.*.json")), key=lambda job: job.created)


def _read(path: Path) -> Job:
    with reading(path, FORMAT, "Delete it; its job may then be paid for a second time."):
        entry = json.loads(path.read_bytes())
        check_format(entry, FORMAT, VERSION, path)
        return Job(**entry["job"])


def _lock() -> AbstractContextManager[object]:
    from filelock import FileLock

    _folder().mkdir(parents=True, exist_ok=True)
    return FileLock(_folder() / ".lock", is_singleton=True)


def _folder() -> Path:
    return user_state_path("qgcore") / "jobs"


def _identity(pid: int) -> str | None:
    """Tells a living process from an earlier one with the same number."""
    try:
        process = psutil.Process(pid)
        is_alive = process.status() != psutil.STATUS_ZOMBIE
        return f"{pid}@{process.create_time():.0f}" if is_alive else None
    except psutil.Error:
        return None
