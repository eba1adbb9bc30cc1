"""The trials of `limits.py`. Each module is a group, and each decorated function a trial."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

ROWS_AT_ONCE = 1_000_000

Work = Callable[[], object]
Prepare = Callable[[int], Work]
rng = np.random.default_rng(0)


class Trial(NamedTuple):
    """``prepare(size)`` writes the input into the current folder, and returns the work to time."""

    what: str
    limit: int
    tried: str | None
    """The work at the limit, or None where only the refusal is tried."""
    prepare: Prepare
    is_slow: bool
    """If so, it is tried at the limit only when it is named."""

    @property
    def name(self) -> str:
        return self.prepare.__name__

    @property
    def group(self) -> str:
        return self.prepare.__module__.rpartition(".")[2]


TRIALS: list[Trial] = []


def trial(
    what: str, limit: int, tried: str | None, *, is_slow: bool = False
) -> Callable[[Prepare], None]:
    return lambda prepare: TRIALS.append(Trial(what, limit, tried, prepare, is_slow))


def write_numbers(path: str, *columns: np.ndarray, header: str = "") -> None:
    """Columns of whole numbers, right-aligned. pandas would take minutes over these sizes."""
    spellings = []
    for column in columns:
        digits = len(str(column.max()))
        numbers = np.strings.rjust(np.arange(column.max() + 1).astype(f"S{digits}"), digits)
        spellings.append(np.strings.add(numbers, b",").view(np.uint8).reshape(-1, digits + 1))
    with Path(path).open("wb") as file:
        file.write(f"{header}\n".lstrip().encode())
        for start in range(0, len(columns[0]), ROWS_AT_ONCE):
            parts = (column[start : start + ROWS_AT_ONCE] for column in columns)
            rows = np.hstack(list(map(partial(np.take, axis=0), spellings, parts)))
            rows[:, -1] = ord("\n")
            file.write(rows.data)


def write_repeated(path: str, block: str, size: int, opener: Callable = open) -> None:
    """As many whole blocks as fit, and empty lines up to ``size`` bytes."""
    with opener(path, "wb") as file:
        for _ in range(size // len(block)):
            file.write(block.encode())
        file.write(b"\n" * (size % len(block)))
