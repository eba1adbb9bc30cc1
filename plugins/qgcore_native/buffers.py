"""Aligned arrays on recycled memory. Fresh pages cost more to fault in than to simulate on."""

import weakref
from collections import defaultdict
from math import prod

import numpy as np

ALIGNMENT = 64
SPARE_BYTES = 2**27
# Up to this size, aligning and recycling cost more than they save.
SMALL_BYTES = 2**13

# By size: idle memory, each with the offset of its first cache line.
_spare: dict[int, list[tuple[bytearray, int]]] = defaultdict(list)


def aligned_empty(shape: tuple[int, ...], dtype: np.dtype) -> np.ndarray:
    """An array that starts on a cache line. Its memory is reused once no view of it is left."""
    size = 1 << (prod(shape) * dtype.itemsize - 1).bit_length()
    if size <= SMALL_BYTES:
        return np.empty(shape, dtype)
    try:
        memory, start = _spare[size].pop()
    except IndexError:
        memory = bytearray(size + ALIGNMENT)
        start = -np.frombuffer(memory, np.uint8).ctypes.data % ALIGNMENT
    # Over a bytearray, unlike over an array, NumPy makes this very object the base of its views.
    array = np.ndarray(shape, dtype, memory, start)
    weakref.finalize(array, _keep, size, memory, start)
    return array


def _keep(size: int, memory: bytearray, start: int) -> None:
    if size + sum(each * len(idle) for each, idle in list(_spare.items())) > SPARE_BYTES:
        _spare.clear()  # Whatever filled it may be of a size that is not asked for again.
    if size <= SPARE_BYTES:
        _spare[size].append((memory, start))
