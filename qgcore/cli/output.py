"""Results go to standard output, progress to standard error. Users' text is never markup."""

import json
import shutil
import sys
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path
from typing import Any

from qgcore.progress import watching
from qgcore.summaries import UNLIMITED_WIDTH, plain, table

SECONDS_BETWEEN_LOG_LINES = 15


def show(text: object, summary: Mapping[str, Any], out: Path | None, *, as_json: bool) -> None:
    """End a command that has an --out: a result in words or as JSON, and where it was written."""
    if as_json:
        print_json({**summary, "out": out})
    else:
        say(f"{text}\nWrote {out}" if out else str(text))


def say(text: str, *, stderr: bool = False) -> None:
    print(text, file=sys.stderr if stderr else sys.stdout, flush=True)


def print_json(result: Mapping[str, Any]) -> None:
    say(json.dumps(plain(result), default=str))


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """On a terminal it folds to fit. Elsewhere each row stays on one line."""
    width = shutil.get_terminal_size().columns if sys.stdout.isatty() else UNLIMITED_WIDTH
    say(table(header, rows, width))


@contextmanager
def progress_bars() -> Iterator[None]:
    """Show each `qgcore.progress.report` as a bar or, in a log, as an occasional line."""
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskID, TextColumn, TimeRemainingColumn

    console = Console(stderr=True, markup=False, emoji=False, highlight=False)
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

    def update(task: str, done: float, total: float | None, detail: str) -> None:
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

    with bars, watching(update):
        yield
