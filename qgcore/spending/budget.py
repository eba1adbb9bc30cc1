"""How much a run may spend, across all its threads and processes."""

import platform
from collections.abc import Sequence
from math import ceil, floor, inf
from numbers import Real
from pathlib import Path
from typing import Any
from uuid import uuid4

from qgcore.errors import InputError, check_count
from qgcore.spending.cost import Cost
from qgcore.spending.job import Job, jobs_in
from qgcore.spending.state import append_lines, folder, lock, read_lines, this_program

DEFAULT_SECONDS = 90.0
ROUNDING = 1e-9


class Budget:
    """What a run may spend. Backends, threads and the processes of one machine can share one.

    Args:
        seconds: QPU seconds. Left out, they are 90 on a free plan, and a paid plan is refused.
        shots: A limit in shots, which a device needs if its tariff is unknown.

    Its ledger is a file that lists what it has paid for, so every copy sees the same spending.
    """

    def __init__(self, seconds: float | None = None, *, shots: int | None = None) -> None:
        is_number = isinstance(seconds, Real) and not isinstance(seconds, bool)
        if seconds is not None and not (is_number and 0 <= seconds < inf):
            raise InputError(f"A budget is a finite number of QPU seconds from 0, not {seconds!r}.")
        if shots is not None:
            check_count("A budget's shots", shots, least=0)
        self.seconds = DEFAULT_SECONDS if seconds is None else float(seconds)
        self.are_seconds_stated = seconds is not None
        self.shots = shots
        self._name: str | None = uuid4().hex
        self._is_far_from_ledger = False

    @property
    def spent(self) -> float:
        """QPU seconds. A job counts at its estimate until its charge is final."""
        return self._total().qpu_seconds

    @property
    def shots_spent(self) -> int:
        """Shots on paid backends, whether or not there is a limit on them."""
        return self._total().shots

    @property
    def left(self) -> float:
        """QPU seconds."""
        return max(0.0, self.seconds - self.spent)

    def unsettled(self) -> list[Job]:
        """Its jobs whose charge is not final."""
        return [job for job in self._read()[0] if job.max_seconds is not None]

    def refusal(self, cost: Cost, where: str, *, on_free_plan: bool = False) -> str | None:
        """Why it does not cover ``cost``, and how to make it do so; None if it does."""
        if not (cost.qpu_seconds or cost.shots):
            return None
        if self._is_far_from_ledger:
            return (
                f"The budget of {where} was made on another machine, so what is left of it is "
                "unknown here. Give the backend one of its own: backend.budget = Budget(...)."
            )
        total = self._total()
        size = f"on {where} ({cost.circuits:,} circuits in {cost.jobs:,} job(s))"
        seconds, shots = ceil(total.qpu_seconds + cost.qpu_seconds), total.shots + cost.shots
        in_seconds = f"This would take about {cost.qpu_seconds:,.1f} QPU seconds {size}"
        in_shots = f"This would take {cost.shots:,} shots {size}"
        more_seconds = f"--budget {seconds} (budget={seconds} in get_backend)"
        more_shots = f"--shot-budget {shots} (budget=Budget(shots={shots}) in get_backend)"
        cure = "Use fewer shots, qubits or rows, or raise it with"
        if not cost.qpu_seconds and self.shots is None:
            return f"{in_shots}, at a tariff that qgcore does not know. Allow it with {more_shots}."
        if cost.qpu_seconds and not (on_free_plan or self.are_seconds_stated):
            return f"{in_seconds}. A paid plan has no default budget: allow it with {more_seconds}."
        if cost.qpu_seconds > (left := max(0, self.seconds - total.qpu_seconds)) + ROUNDING:
            return (
                f"{in_seconds}, and {left:,.1f} of the budget's {self.seconds:,g} are left. "
                f"{cure} {more_seconds}."
            )
        if self.shots is not None and shots > self.shots:
            return (
                f"{in_shots}, and {max(0, self.shots - total.shots):,} of the budget's "
                f"{self.shots:,} are left. {cure} {more_shots}."
            )
        return None

    def spend(self, cost: Cost, where: str, *, on_free_plan: bool = False) -> None:
        """Take ``cost`` from what is left, or raise its `refusal`."""
        with lock():
            if reason := self.refusal(cost, where, on_free_plan=on_free_plan):
                raise InputError(reason)
            append_lines(self._ledger, {"qpu_seconds": cost.qpu_seconds, "shots": int(cost.shots)})

    def reserve(self, jobs: Sequence[Job], *, on_free_plan: bool) -> bool:
        """Set each new job's ``max_seconds`` aside, or raise the jobs' `refusal`.

        The limits of all unsettled jobs fit the budget together, so no late charge can break it.
        False means that earlier jobs hold too much of it for now. Save the jobs under one lock.
        """
        cost = sum((job.cost for job in jobs), Cost())
        if reason := self.refusal(cost, jobs[0].device, on_free_plan=on_free_plan):
            raise InputError(reason)
        left, needed = self.left, cost.qpu_seconds
        free = left - sum((job.max_seconds or 0) - job.qpu_seconds for job in self.unsettled())
        # A job that is stopped at its limit is paid for and gives nothing, so it gets a wide
        # margin. Half of a large budget stays free for the jobs that run beside it.
        if free + ROUNDING < min(2 * needed, left):
            return False
        spare = max(0, free - needed)
        margin = min(spare, max(spare / 2, 3 * needed)) / needed
        for job in jobs:
            job.max_seconds = floor(job.qpu_seconds * (1 + margin) + ROUNDING)
        self.include(jobs)
        return True

    def include(self, jobs: Sequence[Job]) -> None:
        """Count these jobs, once each, at whatever the journal says of them from here on."""
        append_lines(self._ledger, *(job.path.name for job in jobs))

    @property
    def _ledger(self) -> Path:
        return folder("budgets") / (self._name or this_program())

    def _read(self) -> tuple[list[Job], list[Cost]]:
        if not self._ledger.exists():
            return [], []
        with lock():
            entries = read_lines(self._ledger)
            jobs = jobs_in([entry for entry in entries if isinstance(entry, str)])
        return jobs, [Cost(**entry) for entry in entries if isinstance(entry, dict)]

    def _total(self) -> Cost:
        jobs, costs = self._read()
        return sum([*costs, *(job.cost for job in jobs)], Cost())

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_home": _home()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._is_far_from_ledger |= vars(self).pop("_home") != _home()

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Budget) and self._name == other._name

    def __hash__(self) -> int:
        return hash(self._name)

    def __repr__(self) -> str:
        shots = "" if self.shots is None else f"{self.shots_spent:,} of {self.shots:,} shots and "
        return f"<budget: {shots}{self.spent:,.1f} of {self.seconds:,g} QPU seconds spent>"


PROGRAM_BUDGET = Budget()
"""Shared by all backends that were given none, so that a new backend or worker buys no time."""
PROGRAM_BUDGET._name = None


def _home() -> tuple[str, str]:
    return platform.node(), str(folder("budgets"))
