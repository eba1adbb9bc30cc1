"""Bounds the memory that pullbacks hold, however many rows are waiting for theirs."""

from collections.abc import Callable
from functools import cache
from typing import TypeVar
from weakref import finalize

Result = TypeVar("Result")

KEPT_BYTES = 2**28
_held = 0


def kept_if_room(compute: Callable[[], Result], n_bytes: int) -> Callable[[], Result]:
    """Wrap ``compute`` so that it remembers its result of ``n_bytes``, if there is room.

    Use it for final states that a backward pass will need. All remembered results share 256 MiB,
    and past that the wrapper computes its result again on each call.
    """
    if _held + n_bytes > KEPT_BYTES:
        return compute
    kept = cache(compute)
    _hold(n_bytes)
    finalize(kept, _hold, -n_bytes)
    return kept


def _hold(n_bytes: int) -> None:
    global _held
    _held += n_bytes
