"""Reading delimited text. Every table that qgcore reads comes through here."""

import re
from collections.abc import Collection

import pandas as pd

from qgcore.data.files import File, read_text
from qgcore.data.tables.body import Body
from qgcore.data.tables.layout import find_layout
from qgcore.data.tables.table import Table, name_key
from qgcore.errors import InputError

MAX_BYTES = 1_000_000_000
MAX_CELLS = 100_000_000
MAX_COLUMNS = 20_000

_TOTAL = re.compile(r"\s*((grand )?totals?|sum):?\s*", re.IGNORECASE)


def read_table(path: File, *, header: bool | None = True, expect: Collection[str] = ()) -> Table:
    """Read a UTF-8 table, gzipped if its name ends in ``.gz``, however it was saved.

    Commas, semicolons, tabs, bars or spaces may separate the cells. Titles above the table, empty
    rows and columns, ``# comment`` lines and an unnamed index column are left out.

    Args:
        header: Whether a row names the columns. None lets the file decide.
        expect: Names that the header may hold. They tell it from titles and from rows of text.
    """
    return parse_table(read_text(path, MAX_BYTES), str(path), header=header, expect=expect)


def parse_table(
    text: str, name: str, *, header: bool | None = True, expect: Collection[str] = ()
) -> Table:
    """`read_table` for text in memory, which errors call ``name``.

    >>> parse_table("Run 7\\n\\nx;y\\n1,5;2", "runs").numbers("x").tolist()
    [1.5]
    """
    layout = find_layout(text, header, expect)
    if header and not layout.has_header:
        raise InputError(f"{name} is empty. It needs a header row that names its columns.")
    _check_size(name, len(layout.names) - 1, text.count("\n", layout.start))
    named = [index for index, column in enumerate(layout.names) if column]
    position = {layout.names[index]: index for index in named}
    keys = set(map(name_key, expect))
    body = Body(name, text, layout, [i for i in named if name_key(layout.names[i]) in keys])
    del text  # Parsing needs the memory.
    cells = body.parse()

    table = Table(
        name,
        cells[named].set_axis([layout.names[index] for index in named], axis="columns"),
        locate=lambda row: f"line {body.line_of(cells.index[row])}",
        as_written=lambda column: body.as_written(cells, position[column]),
        has_header=layout.has_header,
        decimal_marks=layout.decimal_marks,
    )
    stray = cells.drop(columns=named).loc[:, min(named, default=0) :].notna().any(axis="columns")
    if stray.any():
        raise body.stray_cell(body.line_of(cells.index[int(stray.argmax())]))
    _refuse_totals(table)
    return table


def _check_size(name: str, width: int, lines: int) -> None:
    for count, most, things in (width, MAX_COLUMNS, "columns"), (width * lines, MAX_CELLS, "cells"):
        if count > most:
            raise InputError(
                f"{name} has {count:,} {things}, which is over the limit of {most:,}. Split it."
            )


def _refuse_totals(table: Table) -> None:
    """A spreadsheet's last row of sums would pass for one more sample, class or node."""
    first = next((cell for cell in table.cells[-1:].to_numpy().flat if pd.notna(cell)), None)
    is_total = isinstance(first, str) and _TOTAL.fullmatch(first)
    if is_total and not (table.cells[:-1] == first).any(axis=None):
        raise table.error(
            len(table) - 1,
            f"{first!r} starts a row of totals. Remove it or, if it is data, move it up.",
        )
