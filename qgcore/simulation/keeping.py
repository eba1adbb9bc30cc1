"""Bounds the memory that pullbacks hold, however many rows are waiting for theirs."""

from collections.abc import Callable
from functools import cache
from typing import TypeVar
from weakref import finalize

Result = TypeVar("Result")

KEPT_BYTES = 2**28
_held = 0


def kept_if_room(compute: Callable[[], Result], n_bytes: int) -> Callable[[], Result]:
    """``compute``, which remembers its result unless those still in use would pass `KEPT_BYTES`."""
    if _held + n_bytes > KEPT_BYTES:
        return compute
    kept = cache(compute)
    _hold(n_bytes)
    finalize(kept, _hold, -n_bytes)
    return kept


def _hold(n_bytes: int) -> None:
    global _held
    _held += n_bytes
