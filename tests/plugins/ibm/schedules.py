"""Random schedules of threads, processes, kills and late charges, judged by the stand-in's books.

A schedule starts one run again and again, as a user would, until it finishes. Each start is a
forked program, and the stand-in must be told of its pauses over HTTP.
"""

import multiprocessing
import os
import pickle
import random
import signal
import time
import traceback
from collections import Counter
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from itertools import count
from urllib.request import urlopen

import numpy as np

from plugins.ibm.circuits import flips
from qgcore import Budget, QGError, get_backend, list_jobs, run, surviving_signal
from qgcore.ir import Counts
from qgcore.spending import Job
from qgcore_qiskit.ibm import account, lifecycle

FORK = multiprocessing.get_context("fork")
CIRCUIT, SHOTS = flips(1, Counts(0)), 2000
STARTS, PATIENCE_SECONDS = 4, 300


@dataclass
class Outcome:
    jobs: int
    kills: int
    is_finished: bool
    faults: list


def play(seed, ibm, backend):
    """Run one schedule on a fresh stand-in and journal, with a backend from `prepare`."""
    rng = random.Random(seed)
    ibm.queue_seconds, ibm.listing_delay = rng.choice([0, 2, 10]), rng.choice([0, 5])
    ibm.charge_delay, ibm.slowness = rng.choice([0, 5, 30]), rng.choice([1, 1, 1.5, 4])
    ibm.units = rng.choice([{"seconds", "ru"}, {"ru"}])
    ibm.failing = {f"job{n}" for n in range(9) if rng.random() < 0.1}
    ibm.faults["submit"] = rng.choices(
        [(None, None), ("before", 503), ("after", None)], [8, 1, 1], k=9
    )
    # Each call has its own number of rows, by which the stand-in's jobs are told apart.
    calls = rng.sample(range(1, 6), rng.randint(2, 3))
    seconds, is_kept = rng.choice([5, 9, 14, 25, 60]), rng.random() < 0.5
    budget, books, kills, faults = Budget(seconds), {}, 0, []
    is_finished = FORK.Event()
    for start in range(STARTS):
        backend.budget = budget = budget if is_kept else Budget(seconds)
        before, is_last = len(ibm.jobs), start == STARTS - 1
        codes = _start(rng, ibm, backend, calls, is_finished, may_kill=not is_last)
        books.setdefault(budget, []).extend(ibm.jobs[before:])
        kills += codes.count(-signal.SIGKILL)
        faults += [f"a program ended with {c}" for c in codes if c not in (0, -signal.SIGKILL)]
        if is_finished.is_set() or (not any(codes) and rng.random() < 0.5):
            break
    ibm.run_everything()
    journal = {job.id: job for job in list_jobs()}
    for budget, jobs in books.items():
        if (charged := sum(job.charged for job in jobs)) > budget.seconds:
            faults.append(f"overspent: {charged:.1f} of {budget.seconds}")
    completed = [job for job in ibm.jobs if job.status == "Completed"]
    if len({job.circuits for job in completed}) < len(completed):
        faults.append(f"paid twice: {[job.circuits for job in completed]}")
    for job in completed:
        entry = journal.get(job.id)
        if not (entry and entry.result_path and _pooled(entry) == _right(job.circuits)):
            faults.append(f"lost the result of {job.id}")
    return Outcome(len(ibm.jobs), kills, is_finished.is_set(), faults)


def prepare():
    """A backend that has signed in and transpiled, which each forked program then starts from."""
    backend = get_backend("ibm_perth", shots=SHOTS, mitigation=False, reuse=False)
    surviving_signal(CIRCUIT, backend)
    return backend


def _right(rows):
    return [{str(row % 2): SHOTS} for row in range(rows)]


def _pooled(entry):
    """A kept result has counts for each row on each tile."""
    (counts,) = entry.answers()
    by_row = np.reshape([Counter(tile) for tile in counts], (entry.circuits, -1))
    return by_row.sum(axis=1).tolist()


def _start(rng, ibm, backend, calls, is_finished, may_kill):
    """Start the run, perhaps twice at once, and return the exit codes."""
    workers = rng.choice(["none", "threads", "threads", "forks", "forks", "pickles"])
    deaths = ["request", "write"] if may_kill else []
    death = rng.choice([*deaths, *deaths, "none", "twice"])
    copies = 2 if death == "twice" else 1
    last_write = rng.randint(1, 12) if death == "write" else None
    arguments = ibm.url, backend, calls, workers, last_write, FORK.Barrier(copies), is_finished
    programs = [FORK.Process(target=_program, args=arguments) for _ in range(copies)]
    requests, last_request = count(1), rng.randint(1, 50) if death == "request" else None
    for program in programs:
        program.start()
    ibm.on_request = lambda: next(requests) == last_request and _kill(programs[0].pid)
    for program in programs:
        deadline = time.monotonic() + PATIENCE_SECONDS
        while program.is_alive() and time.monotonic() < deadline:
            time.sleep(0.01)
        _kill(program.pid, signal.SIGTERM)
        program.join()
    ibm.on_request = lambda: None
    ibm.wait_until_idle()
    return [program.exitcode for program in programs]


def _kill(group, how=signal.SIGKILL):
    with suppress(ProcessLookupError):
        os.killpg(group, how)


def _program(url, backend, calls, workers, last_write, barrier, is_finished):
    os.setpgid(0, 0)
    multiprocessing.current_process().authkey = os.urandom(32)  # As a new program has.
    account.sleep = lifecycle.sleep = lambda seconds: urlopen(f"{url}/sleep/{seconds}").close()
    writes, save = count(1), Job.save

    def save_or_die(job, **changes):
        if next(writes) == last_write:
            _kill(os.getpgid(0))
        save(job, **changes)

    Job.save = save_or_die
    with suppress(InterruptedError), backend:
        _BACKEND[:] = [backend]
        copies = [pickle.dumps(backend) if workers == "pickles" else None for _ in calls]
        if workers in ("none", "threads"):
            pool = ThreadPoolExecutor(1 if workers == "none" else len(calls))
        else:
            pool = ProcessPoolExecutor(2, FORK)
        with pool:
            answered = list(pool.map(_call, calls, copies))
        barrier.wait(PATIENCE_SECONDS)  # A run that starts after the other's end is a new run.
        if None in answered:
            os._exit(1)
        if not all(answered):
            raise InterruptedError
        is_finished.set()


_BACKEND = []


def _call(rows, pickled):
    """Whether the call was answered, or None if it was answered wrongly or crashed."""
    backend = pickle.loads(pickled) if pickled else _BACKEND[0]
    try:
        counts = run(CIRCUIT, np.pi * (np.arange(rows)[:, None] % 2), backend=backend)
    except QGError as error:
        expected = ("--budget", "already running", "Control fault")
        if any(words in str(error) for words in expected):
            return False
        traceback.print_exc()
        return None
    return counts == _right(rows) or None
