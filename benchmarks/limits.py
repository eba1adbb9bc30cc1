"""Every size limit, tried at its real value and just past it: limits.py [GROUP | TRIAL]...

The groups are the modules of `limit_trials`, and the trials are their functions. A slow trial runs
at its limit only if it is named itself. Each try is a process of its own, under a cap on memory and
processor time, and needs Linux and 2 GB of temporary files. The script exits 1 if a try at a limit
fails, or if one past a limit is not refused.
"""

import os
import re
import resource
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from importlib import import_module
from multiprocessing import get_context
from pathlib import Path
from typing import NamedTuple

from limit_trials import TRIALS, Trial
from qgcore.errors import InputError, check_choice
from timing import duration, print_table

GROUPS = ("data", "hamiltonians", "running", "spins", "circuits")
MOST_BYTES, MOST_SECONDS = 12 * 2**30, 300
HEADER = ["Trial", "What", "At most", "Tried at the limit", "Time", "Peak memory", "Refusal"]
FAILED = "FAILED"


class Outcome(NamedTuple):
    seconds: float
    peak_bytes: int
    is_refused: bool


def _measure(number: int, size: int, folder: str) -> Outcome:
    os.chdir(folder)
    work = TRIALS[number].prepare(size)
    Path("/proc/self/clear_refs").write_text("5")  # Forgets the preparation's peak memory.
    start, is_refused = time.process_time(), False
    resource.setrlimit(resource.RLIMIT_DATA, (MOST_BYTES, MOST_BYTES))
    resource.setrlimit(resource.RLIMIT_CPU, (int(start) + MOST_SECONDS,) * 2)
    try:
        work()
    except InputError as error:
        is_refused = True
        print(f"  {error}", file=sys.stderr)
    seconds = time.process_time() - start
    (kibibytes,) = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())
    return Outcome(seconds, 1024 * int(kibibytes), is_refused)


def measure(trial: Trial, size: int) -> Outcome | None:
    """None if the process fails, or reaches a cap."""
    with (
        tempfile.TemporaryDirectory() as folder,
        ProcessPoolExecutor(1, get_context("fork")) as process,
    ):
        future = process.submit(_measure, TRIALS.index(trial), size, folder)
        if error := future.exception():
            print(f"  {error!r}", file=sys.stderr)
        return None if error else future.result()


def cost(trial: Trial) -> list[str]:
    done = measure(trial, trial.limit)
    if not done or done.is_refused:
        return [FAILED, ""]
    return [duration(done.seconds), f"{done.peak_bytes / 1e9:.1f} GB"]


def refusal(trial: Trial) -> str:
    past = measure(trial, trial.limit + 1)
    return f"{past.seconds:.1f} s" if past and past.is_refused else FAILED


def main(names: list[str]) -> bool:
    """Prints a table for each group, and returns whether a trial failed."""
    for group in GROUPS:
        import_module(f"limit_trials.{group}")
    for name in names:
        check_choice("trial or group", name, [*GROUPS, *(trial.name for trial in TRIALS)])
    results: list[str] = []

    def row(trial: Trial) -> list[str]:
        is_tried = trial.tried and (trial.name in names or not trial.is_slow)
        own = [*(cost(trial) if is_tried else ["", ""]), refusal(trial)]
        results.extend(own)
        return [f"`{trial.name}`", trial.what, f"{trial.limit:,}", trial.tried or "", *own]

    for group in GROUPS:
        trials = [trial for trial in TRIALS if trial.group == group]
        if chosen := [trial for trial in trials if {trial.name, group} & set(names)]:
            print_table(HEADER, map(row, chosen))
    return FAILED in results


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:] or list(GROUPS)))
