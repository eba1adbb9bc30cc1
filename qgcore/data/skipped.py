"""The rows of a source that gave no graph."""

from collections.abc import Sequence
from typing import NamedTuple

from qgcore.summaries import abridged, counted

MOST_REASONS_SHOWN = 5


class Skipped(NamedTuple):
    """A row of the source that gave no graph."""

    position: int  # among all the rows, from 0
    id: str
    place: str  # such as "line 61"
    reason: str


def skipped_lines(skipped: Sequence[Skipped]) -> list[str]:
    """The rows that were left out: their number, why for the first few, and where for the next."""
    if not skipped:
        return []
    lines = [f"  {row.place}: {row.reason}" for row in skipped[:MOST_REASONS_SHOWN]]
    if rest := [row.place for row in skipped[MOST_REASONS_SHOWN:]]:
        lines.append(f"  and {abridged(rest)}")
    return [f"Left out  {counted(len(skipped), 'row')}", *lines]
