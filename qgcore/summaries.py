"""How results describe themselves: ``print(result)`` for people, ``result.summary()`` for programs.

The commands print the same two, without and with ``--json``.
"""

import io
import math
import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

UNLIMITED_WIDTH = 10_000


def counted(number: int, noun: str) -> str:
    """A number with its noun, whose plural takes an s.

    >>> counted(1, "row"), counted(1500, "row")
    ('1 row', '1,500 rows')
    """
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def table(
    header: Sequence[str], rows: Iterable[Sequence[object]], width: int = UNLIMITED_WIDTH
) -> str:
    """Columns of text, whose cells fold if they would pass ``width``. A row may stop short.

    >>> print(table(["Name", "Score"], [["[none]", 0.76]]))
    Name     Score
    ──────────────
    [none]   0.76
    """
    from rich import box
    from rich.console import Console
    from rich.table import Table

    grid = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for title in header:
        grid.add_column(title, overflow="fold")
    for row in rows:
        grid.add_row(*map(str, row))
    as_written: dict[str, Any] = {"markup": False, "emoji": False, "color_system": None}
    Console(file=(text := io.StringIO()), width=width, force_jupyter=False, **as_written).print(
        grid
    )
    return "\n".join(line.rstrip() for line in text.getvalue().splitlines())


def plain(value: Any) -> Any:
    """JSON data: arrays and tuples become lists, paths text, and what is not finite None.

    >>> plain({"errors": (0.5, math.inf)})
    {'errors': [0.5, None]}
    """
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if isinstance(value, Mapping):
        return {key: plain(item) for key, item in value.items()}
    return os.fspath(value) if isinstance(value, os.PathLike) else value
