"""Plain threads around work that releases the GIL.

Numba's own threading layers reset torch's thread count, and do not survive a fork or two callers.
"""

import os
import sys
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")


def default_threads() -> int:
    """How many threads to use: torch's count if it is loaded, ``OMP_NUM_THREADS``, or all cores."""
    if get_count := getattr(sys.modules.get("torch"), "get_num_threads", None):
        return get_count()
    limit = os.environ.get("OMP_NUM_THREADS", "")
    if limit.isdigit():
        return max(1, int(limit))
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def parallel_map(
    function: Callable[[Item], Result], items: Sequence[Item], threads: int
) -> list[Result]:
    """``function`` of each item, in order, on the caller's thread and ``threads`` − 1 others."""
    if min(threads, len(items)) < 2:
        return [function(item) for item in items]
    results: list[Any] = [None] * len(items)
    pending = iter(range(len(items)))

    def work() -> None:
        for index in pending:
            results[index] = function(items[index])

    pool = _pool(os.getpid())
    helpers = [pool.submit(work) for _ in range(min(threads, len(items)) - 1)]
    try:
        work()
    finally:
        for _ in pending:  # After an error or Ctrl-C, leave the helpers nothing more to start.
            pass
    for helper in helpers:
        if not helper.cancel():
            helper.result()
    return results


@cache
def _pool(process: int) -> ThreadPoolExecutor:
    """One pool for each process, because a fork inherits no threads."""
    return ThreadPoolExecutor(os.cpu_count(), "qgcore")
