"""How results describe themselves: ``print(result)`` for people, ``result.summary()`` for programs.

The commands print the same two, without and with ``--json``. Notebooks use `Displayed`.
"""

import html
import io
import math
import os
from abc import ABC, abstractmethod
from base64 import b64encode
from collections.abc import Iterable, Mapping, Sequence
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

UNLIMITED_WIDTH = 10_000
MOST_ROWS_SHOWN = 20
DOTS_PER_INCH = 84


def counted(number: int, noun: str) -> str:
    """A number with its noun, whose plural takes an s.

    >>> counted(1, "row"), counted(1500, "row")
    ('1 row', '1,500 rows')
    """
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def abridged(names: Sequence[str]) -> str:
    """The first few names. A summary has them all."""
    rest = len(names) - MOST_ROWS_SHOWN
    return ", ".join(names[:MOST_ROWS_SHOWN]) + (f" and {rest:,} more" if rest > 0 else "")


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


class Displayed(ABC):
    """A result that has `to_frame`, and that a notebook shows as a table above its figure.

    A subclass writes `to_frame`. It may add sentences with `_notes`, and show a shorter table with
    `_shown`. All of these are plain text, which is escaped here.
    """

    @abstractmethod
    def to_frame(self) -> "pd.DataFrame":
        """The result as a pandas table, with its numbers at full precision."""

    def plot(self) -> "Figure | None":
        """The main figure of the result's report, or None if it has none."""
        # The reports lie above every result, and are the only ones to know what can be drawn.
        return resolve_name("qgcore.reports:main_figure")(self)

    def _notes(self) -> Iterable[str]:
        """What a reader must know before the table: what it is of, any verdict, any caution."""
        return ()

    def _shown(self) -> "pd.DataFrame":
        return self.to_frame()

    def _repr_html_(self) -> str:
        frame = self._shown()
        parts = [f"<p>{html.escape(note)}</p>" for note in self._notes() if note]
        if not frame.empty:
            parts += [
                frame.to_html(
                    index=any(frame.index.names),
                    max_rows=MOST_ROWS_SHOWN,
                    max_cols=MOST_ROWS_SHOWN,
                    show_dimensions=max(frame.shape) > MOST_ROWS_SHOWN,
                    float_format="{:,.4g}".format,
                    na_rep="",
                    border=0,
                )
            ]
        if (figure := self.plot()) is not None:
            figure.savefig(png := io.BytesIO(), format="png", dpi=2 * DOTS_PER_INCH)
            source = f"data:image/png;base64,{b64encode(png.getvalue()).decode()}"
            width = round(figure.get_figwidth() * DOTS_PER_INCH)
            parts += [f'<img src="{source}" width="{width}" alt="The result\'s figure">']
        # These classes keep MathJax from reading a user's dollar signs as a formula.
        return '<div class="tex2jax_ignore mathjax_ignore">{}</div>'.format("\n".join(parts))
