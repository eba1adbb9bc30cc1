"""How slow work tells a watcher where it stands, without knowing who watches."""

import logging
import multiprocessing
import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Protocol

SECONDS_BETWEEN_LINES = 10


class Watcher(Protocol):
    """A function that `watching` calls with the arguments of each `report`."""

    def __call__(self, task: str, done: float, total: float | None, detail: str, /) -> None: ...


class _Log:
    """Unless someone watches, a task that runs long gets an occasional line on qgcore's logger."""

    def __init__(self) -> None:
        self._running: dict[str, tuple[float, float]] = {}

    def __call__(self, task: str, done: float, total: float | None, detail: str) -> None:
        now = time.monotonic()
        since, before = self._running.pop(task, (now, done))
        if done == total or multiprocessing.parent_process():  # A worker's parent reports for it.
            return
        if done < before:  # The task has begun anew.
            since = now
        if now - since >= SECONDS_BETWEEN_LINES:
            share = f"{done / total:.0%}" if total else ""
            logging.getLogger("qgcore").warning("%s: %s", task, f"{share} {detail}".strip())
            since = now
        self._running[task] = since, done


_LOG = _Log()
_watcher: ContextVar[Watcher] = ContextVar("watcher", default=_LOG)


@contextmanager
def watching(watcher: Watcher) -> Iterator[None]:
    """Send every `report` made inside the block to ``watcher``."""
    token = _watcher.set(watcher)
    try:
        yield
    finally:
        _watcher.reset(token)


def report(task: str, done: float = 0, total: float | None = None, detail: str = "") -> None:
    """Say that ``task`` has reached ``done`` of ``total``. It is over when they are equal."""
    _watcher.get()(task, done, total, detail)
