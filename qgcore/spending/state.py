"""The user's state folder, through which threads and processes share budgets and jobs."""

import json
import os
from contextlib import AbstractContextManager
from hashlib import sha256
from multiprocessing import current_process
from pathlib import Path
from threading import get_ident
from typing import Any

import psutil
from platformdirs import user_state_path

from qgcore.storage import reading


def folder(name: str) -> Path:
    return user_state_path("qgcore") / name


def lock() -> AbstractContextManager[object]:
    """Guards everything in the folder. A thread may take it again while it holds it."""
    from filelock import FileLock

    folder("jobs").mkdir(parents=True, exist_ok=True)
    return FileLock(folder("jobs") / ".lock", is_singleton=True)


def append_lines(path: Path, *entries: object) -> None:
    """Add to a list that is kept as one JSON value on each line."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with lock(), path.open("a") as file:
        file.write("".join(f"{json.dumps(entry)}\n" for entry in entries))


def read_lines(path: Path) -> list[Any]:
    cure = "Delete it once no run is under way; what it recorded is then forgotten."
    with lock(), reading(path, "qgcore state", cure):
        return [json.loads(line) for line in path.read_text().splitlines()] if path.exists() else []


def this_program() -> str:
    """The same in a process and in its workers, which inherit its key however they start."""
    return sha256(current_process().authkey).hexdigest()[:32]


def this_thread() -> str:
    """This thread as an owner of jobs: ``PID@START/THREAD``."""
    return f"{_identity(os.getpid())}/{get_ident()}"


def living_process(owner: str | None) -> int | None:
    """The number of the owner's process, if that is still running."""
    if not owner:
        return None
    pid = int(owner.partition("@")[0])
    return pid if _identity(pid) == owner.partition("/")[0] else None


def _identity(pid: int) -> str | None:
    """Tells a living process from an earlier one with the same number."""
    try:
        process = psutil.Process(pid)
        is_alive = process.status() != psutil.STATUS_ZOMBIE
        return f"{pid}@{process.create_time():.0f}" if is_alive else None
    except psutil.Error:
        return None
