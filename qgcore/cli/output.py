"""Results go to standard output, progress to standard error. Users' text is never markup."""

import json
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import timedelta
from typing import Any

from rich import box
from rich.console import Console
from rich.progress import BarColumn, Progress, TaskID, TextColumn, TimeRemainingColumn
from rich.table import Table

from qgcore.progress import watching

SECONDS_BETWEEN_LOG_LINES = 15


def _console(*, stderr: bool = False) -> Console:
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False)


def say(text: str, *, stderr: bool = False) -> None:
    _console(stderr=stderr).print(text, soft_wrap=True)


def print_json(result: Mapping[str, Any]) -> None:
    """Print one object. NumPy values become lists and numbers, paths become strings."""
    print(json.dumps(result, default=lambda v: v.tolist() if hasattr(v, "tolist") else str(v)))


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False)
    for title in header:
        table.add_column(title, overflow="fold")
    for row in rows:
        table.add_row(*map(str, row))
    _console().print(table)


@contextmanager
def progress_bars() -> Iterator[None]:
    """Show each `qgcore.progress.report` as a bar or, in a log, as an occasional line."""
    console = _console(stderr=True)
    bars = Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TimeRemainingColumn(),
        TextColumn("{task.fields[detail]}", markup=False),
        console=console,
        transient=True,
        redirect_stdout=False,
        disable=not console.is_terminal,
        speed_estimate_period=600,
    )
    ids: dict[str, TaskID] = {}
    announced: set[str] = set()
    last_line = time.monotonic()

    def show(task: str, done: float, total: float | None, detail: str) -> None:
        nonlocal last_line
        if task not in ids:
            ids[task] = bars.add_task(task, total=total, detail=detail)
        bars.update(ids[task], completed=done, total=total, detail=detail)
        is_due = time.monotonic() - last_line > SECONDS_BETWEEN_LOG_LINES
        if total is not None and done >= total:
            bars.remove_task(ids.pop(task))
        elif bars.disable and (is_due or (total is None and task not in announced)):
            announced.add(task)
            left = next(bar.time_remaining for bar in bars.tasks if bar.id == ids[task])
            parts = [total and f"{done / total:.0%}", left and f"{timedelta(seconds=left)} left"]
            say(", ".join(str(part) for part in (task, *parts, detail) if part), stderr=True)
            last_line = time.monotonic()

    with bars, watching(show):
        yield
