"""Refuses work that cannot fit in memory, before any is allocated."""

from functools import cache
from pathlib import Path

import psutil

from qgcore.errors import InputError

_CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")


def check_memory(n_bytes: int, what: str, cure: str) -> None:
    """Raise `InputError` if ``what`` would take more than the memory that this process may use."""
    if n_bytes > memory_limit():
        size = f"{n_bytes / 2**30:,.0f}" if n_bytes < 2**60 else "over a billion"
        raise InputError(
            f"{what} would need {size} GiB, and this machine has "
            f"{memory_limit() / 2**30:.0f} GiB of memory. {cure}"
        )


@cache
def memory_limit() -> int:
    total = psutil.virtual_memory().total
    limit = _CONTAINER_LIMIT.read_text().strip() if _CONTAINER_LIMIT.exists() else "max"
    return min(total, int(limit)) if limit.isdigit() else total
