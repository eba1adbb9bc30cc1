"""How slow work tells a watcher where it stands, without knowing who watches."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Protocol


class Watcher(Protocol):
    def __call__(self, task: str, done: float, total: float | None, detail: str) -> None: ...


_watcher: ContextVar[Watcher | None] = ContextVar("watcher", default=None)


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
    if watcher := _watcher.get():
        watcher(task, done, total, detail)
