"""The record of one paid job, and of its result."""

import json
from dataclasses import asdict, dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal
from uuid import uuid4

from qgcore.spending.cost import Cost
from qgcore.spending.state import folder, living_process, lock
from qgcore.storage import check_format, reading, staged, stamp
from qgcore.summaries import Displayed, plain

if TYPE_CHECKING:
    import pandas as pd

FORMAT, VERSION = "qgcore job", 2
RESULT_FORMAT = "qgcore job result"

JobStatus = Literal["unconfirmed", "queued", "running", "done", "failed", "cancelled"]
"""Where a job stands. It is unconfirmed until the service has replied with its id."""

_RECORDED = ("device", "status", "created", "circuits", "shots", "qpu_seconds")
_COLUMNS = ("id", *_RECORDED, "charge_is_final", "reattaches", "result")


@dataclass
class Job(Displayed):
    """A job that was sent to a paid backend, as the journal records it. It holds no credentials."""

    key: str
    """A digest of the call's circuits, rows and settings."""
    call: str
    """Shared by the jobs of one call to `Backend.run`."""
    device: str
    """The name by which `get_backend` finds the very device."""
    circuits: int
    """How many it runs, counting each row."""
    shots: int
    """Executions of the whole device."""
    qpu_seconds: float
    """The estimate, until the service says what it charged."""
    options: dict[str, Any] = field(default_factory=dict)
    """What `get_backend` needs to reach the same account."""
    contents: dict[str, Any] = field(default_factory=dict)
    """What the backend needs to read the result."""
    tag: str = field(default_factory=lambda: f"qg-{uuid4().hex}")
    """Sent with the job, so that it can be found if the reply that gives its id is lost."""
    id: str | None = None
    """The service's own name for it, once that is known."""
    may_have_copies: bool = False
    """Whether it was sent again after a try whose outcome stayed unknown."""
    status: JobStatus = "unconfirmed"
    """The last that was heard of it."""
    created: str = field(default_factory=lambda: datetime.now(UTC).isoformat())
    """In ISO 8601, in UTC."""
    is_open: bool = True
    """Whether its run is unfinished, so that the same call will reattach to it."""
    owner: str | None = None
    """The process and thread that are running it."""
    family: str | None = None
    """Shared by the jobs of one backend and of its copies in the same program."""
    run: str | None = None
    """Shared by the jobs of one finished ``with backend:`` block."""
    max_seconds: int | None = None
    """The most that it can be charged, or None once its charge is final."""

    @property
    def name(self) -> str:
        """What ``qg jobs`` calls it: its id, or its tag until it has one."""
        return self.id or self.tag

    @property
    def cost(self) -> Cost:
        return Cost(self.circuits, self.shots, 1, self.qpu_seconds)

    @property
    def is_pending(self) -> bool:
        """Whether it has yet to end."""
        return self.status in ("unconfirmed", "queued", "running")

    @property
    def is_owned(self) -> bool:
        """Whether a living process is running it."""
        return living_process(self.owner) is not None

    @property
    def path(self) -> Path:
        return folder("jobs") / f"{self.key}.{self.tag}.json"

    @property
    def result_path(self) -> Path | None:
        """The file of its answers, once they are kept."""
        return self._result_path if self._result_path.exists() else None

    def summary(self) -> dict[str, Any]:
        """What ``qg jobs --json`` says of it."""
        is_final = self.max_seconds is None and not self.is_pending
        recorded = (getattr(self, name) for name in _RECORDED)
        values = self.name, *recorded, is_final, self.is_open, self.result_path
        return plain(dict(zip(_COLUMNS, values, strict=True)))

    def to_frame(self) -> "pd.DataFrame":
        """One row, with the keys of `summary` as its columns."""
        return Jobs([self]).to_frame()

    def save(self, **changes: Any) -> None:
        """Record the changes, keeping what another process may have recorded meanwhile."""
        with lock():
            stored = _read(self.path) if self.path.exists() else self
            job = asdict(stored) | changes
            _write(self.path, stamp(FORMAT, version=VERSION) | {"job": job})
        vars(self).update(job)

    def erase(self) -> None:
        """Remove a job that the service never took, which frees its share of the budget."""
        with lock():
            self.path.unlink(missing_ok=True)

    def keep_answers(self, answers: list[Any]) -> None:
        """Store the job's result: for each of its circuits, the answer for each row."""
        _write(self._result_path, stamp(RESULT_FORMAT) | {"answers": answers})

    def answers(self) -> list[Any]:
        """What `keep_answers` stored."""
        with reading(self._result_path, RESULT_FORMAT, "Delete it, to fetch it again."):
            result = json.loads(self._result_path.read_bytes())
            check_format(result, RESULT_FORMAT, 1, self._result_path)
            return result["answers"]

    @property
    def _result_path(self) -> Path:
        return folder("results") / f"{self.tag}.json"


class Jobs(list[Job], Displayed):
    """A list of jobs, which a notebook shows as a table."""

    def to_frame(self) -> "pd.DataFrame":
        """A row for each job, with the keys of `Job.summary` as its columns."""
        import pandas as pd

        return pd.DataFrame([job.summary() for job in self], columns=_COLUMNS)

    def _notes(self) -> list[str]:
        return [] if self else ["No jobs."]


def read_jobs(*keys: str) -> Jobs:
    """The journal's entries, or those with one of these keys, oldest first."""
    if not folder("jobs").exists():
        return Jobs()
    with lock():
        paths = [path for key in keys or ["*"] for path in folder("jobs").glob(f"{key}.*.json")]
        return Jobs(jobs_in([path.name for path in paths]))


def jobs_in(files: list[str]) -> list[Job]:
    """The entries in those of these files that still exist, oldest first. Hold the lock."""
    paths = (folder("jobs") / file for file in set(files))
    return sorted((_read(path) for path in paths if path.exists()), key=lambda job: job.created)


def _read(path: Path) -> Job:
    with reading(path, FORMAT, "Delete it; its job may then be paid for a second time."):
        entry = json.loads(path.read_bytes())
        check_format(entry, FORMAT, VERSION, path)
        return Job(**entry["job"])


def _write(path: Path, content: dict[str, Any]) -> None:
    with staged(path, force=True) as draft:
        draft.write_text(json.dumps(content, default=str))
