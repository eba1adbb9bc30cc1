"""The job journal, through which an interrupted run finds the jobs that it has paid for.

A job's entry is written before the job is sent, and stays open until its run finishes. A run that
makes the same call again claims that call's open entries, and sends only what they do not cover.
"""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from uuid import uuid4

from qgcore.errors import RunError
from qgcore.spending.budget import Budget
from qgcore.spending.job import Job, jobs_in, read_jobs
from qgcore.spending.state import (
    append_lines,
    folder,
    living_process,
    lock,
    read_lines,
    this_program,
    this_thread,
)

_INTERRUPTED = None
"""The line that ends the file of a run that did not finish."""


@dataclass
class Call:
    """The jobs of one call to `Backend.run`."""

    keys: Sequence[str]
    """Digests of its circuits, rows and settings, any of which marks a job as its own."""
    device: str | None
    """Only jobs on this device can answer it. None takes any."""
    family: str
    """Shared by the calls of one backend and of its copies in the same program."""
    jobs: list[Job] = field(default_factory=list)
    """Those that it has claimed from an interrupted run, and those added since."""

    def add(self, jobs: Sequence[Job], budget: Budget, *, on_free_plan: bool) -> bool:
        """Record jobs that are about to be sent, if `Budget.reserve` can make room for them."""
        with lock():
            self._unowned()  # The same run may have started elsewhere since the claim.
            if not budget.reserve(jobs, on_free_plan=on_free_plan):
                return False
            self._hold(jobs)
        return True

    def drop(self, job: Job) -> None:
        """Erase a job that the service never took."""
        self.jobs.remove(job)
        job.erase()

    def claim(self) -> None:
        """Take over the jobs of the earliest interrupted call like this one."""
        with lock():
            jobs = self._unowned()
            self._hold([job for job in jobs if job.call == jobs[0].call])

    def _hold(self, jobs: Sequence[Job]) -> None:
        for job in jobs:
            self.jobs.append(job)
            job.save(owner=this_thread(), family=self.family)

    def _unowned(self) -> list[Job]:
        """The open jobs that nobody is running. It raises if another run has any."""
        jobs = [j for j in read_jobs(*self.keys) if j.is_open and self.device in (None, j.device)]
        unowned = []
        for job in jobs:
            if not (pid := living_process(job.owner)):
                unowned.append(job)
            elif job.family != self.family and job.owner != this_thread():
                raise RunError(
                    f"Process {pid} is already running these very circuits on {job.device}. "
                    "Let it finish, or stop it and run this again to take over its jobs."
                )
        return unowned


@dataclass
class _Block:
    """A ``with backend:`` block. Its file lists its answered jobs, from whichever process."""

    owner: str = field(default_factory=this_thread)
    path: Path = field(default_factory=lambda: folder("runs") / uuid4().hex)
    outer: "_Block | None" = None

    @property
    def is_running(self) -> bool:
        is_open = self.path.exists() and _INTERRUPTED not in read_lines(self.path)
        return is_open and living_process(self.owner) is not None


class Journal:
    """One backend's hold on the journal. A run lasts as long as the outermost ``with`` block.

    The calls of other threads, and of copies made inside the block, belong to that run too.
    """

    def __init__(self) -> None:
        self._name = uuid4().hex
        self._blocks: list[_Block] = []

    @contextmanager
    def call(self, *keys: str, device: str | None = None) -> Iterator[Call]:
        """A call, holding the jobs of the earliest interrupted one with any of these keys.

        If the block fails, its jobs are let go at once, so that a second try claims them too.
        """
        call, block = Call(keys, device, f"{this_program()}.{self._name}"), self._innermost()
        try:
            call.claim()
            yield call
        except BaseException:
            _let_go(call.jobs)
            raise
        _hand_over(call.jobs, block)

    def begin(self) -> None:
        block = _Block(outer=self._innermost())
        append_lines(block.path)
        self._blocks.append(block)

    def end(self, *, is_finished: bool) -> None:
        """End this thread's innermost block. A forked child cannot end one of its parent's."""
        ours = [block for block in self._blocks[:] if living_process(block.owner) == os.getpid()]
        if not ours:
            return
        block = ([block for block in ours if block.owner == this_thread()] or ours)[-1]
        self._blocks.remove(block)
        with lock():
            jobs = jobs_in(read_lines(block.path))
            if is_finished:
                _hand_over(jobs, block.outer, run=block.path.name)
                block.path.unlink(missing_ok=True)
            else:
                append_lines(block.path, _INTERRUPTED)
                _let_go(jobs)

    def _innermost(self) -> _Block | None:
        running = [block for block in self._blocks[:] if block.is_running]
        own = [block for block in running if block.owner == this_thread()]
        return own[-1] if own else next(iter(running), None)


def _hand_over(jobs: Sequence[Job], block: _Block | None, **changes: Any) -> None:
    """Answered jobs stay open for as long as the block around them, and share its fate."""
    with lock():
        if block is None or not block.path.exists():
            _let_go(jobs, is_open=False, **changes)
        elif _INTERRUPTED in read_lines(block.path):
            _let_go(jobs)
        else:
            append_lines(block.path, *(job.path.name for job in jobs))
            for job in jobs:
                job.save(owner=block.owner)


def _let_go(jobs: Sequence[Job], **changes: Any) -> None:
    with lock():
        for job in jobs:
            job.save(owner=None, **changes)
