"""Reading delimited text. Every table that qgcore reads comes through here."""

import csv
import io
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cache
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd

from qgcore.data.files import File, read_text
from qgcore.data.tables.layout import COMMENT, Layout, find_layout
from qgcore.data.tables.table import Table, name_key
from qgcore.errors import InputError

MAX_BYTES = 1_000_000_000
MAX_CELLS = 100_000_000
MAX_COLUMNS = 20_000

_BANDS = 8
"""Numbers are parsed again when their spelling is asked for, a band of columns at a time."""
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
    body = _Body.of(name, text, layout)
    del text
    table = _table(body, set(map(name_key, expect)))
    _refuse_totals(table)
    return table


def _table(body: "_Body", expected: set[str]) -> Table:
    layout = body.layout
    named = [index for index, name in enumerate(layout.names) if name]
    position = {layout.names[index]: index for index in named}
    # Expected columns are often ids or bit strings, so keep their text and save a second pass.
    # Ids that are plain whole numbers need no text, which would cost five times as much.
    ids = [index for index in named if name_key(layout.names[index]) in expected]
    numbered = body.numbered(ids)
    as_text = {index: object for index in ids if index not in numbered}
    cells = body.parse(dtype=as_text or None)
    # Beside an integer too long for int64, pandas leaves empty cells as text.
    guessed = cells.columns[cells.dtypes == "str"]
    cells[guessed] = cells[guessed].replace("", None)
    cells = cells.dropna(how="all")
    for index in numbered:
        values = cells[index].to_numpy()
        if values.dtype == float and ((values == values.round()) & (abs(values) < 2**53)).all():
            cells[index] = values.astype(np.int64)
    records = cells.index.to_numpy()
    band_width = len(layout.names) // _BANDS + 1

    @cache
    def band(number: int) -> pd.DataFrame:
        columns = [index for index in named if index // band_width == number]
        return body.parse(usecols=columns, dtype=object).take(records)

    def as_written(column: str) -> pd.Series:
        index = position[column]
        is_text = index in as_text or cells[index].dtype == "str"
        return (cells if is_text else band(index // band_width))[index]

    table = Table(
        body.name,
        cells[named].set_axis([layout.names[index] for index in named], axis="columns"),
        locate=lambda row: f"line {body.line_of(records[row])}",
        as_written=as_written,
        has_header=layout.has_header,
        decimal_marks=layout.decimal_marks,
    )
    stray = cells.drop(columns=named).loc[:, min(named, default=0) :].notna().any(axis="columns")
    if stray.any():
        raise table.error(int(stray.argmax()), _too_many_cells(layout))
    return table


def _refuse_totals(table: Table) -> None:
    """A spreadsheet's last row of sums would pass for one more sample, class or node."""
    first = next((cell for cell in table.cells[-1:].to_numpy().flat if pd.notna(cell)), None)
    is_total = isinstance(first, str) and _TOTAL.fullmatch(first)
    if is_total and not (table.cells[:-1] == first).any(axis=None):
        raise table.error(
            len(table) - 1,
            f"{first!r} starts a row of totals. Remove it or, if it is data, move it up.",
        )


def _too_many_cells(layout: Layout) -> str:
    return (
        f"there is a cell outside the table's {sum(map(bool, layout.names))} columns. Remove it, "
        f"name its column, or put quotes around a value that contains {layout.separator!r}."
    )


@dataclass(frozen=True)
class _Body:
    """The rows under the header, kept to look up a cell's spelling or line when asked."""

    name: str
    data: bytes
    layout: Layout
    first_line: int

    @classmethod
    def of(cls, name: str, text: str, layout: Layout) -> "_Body":
        rows = text[layout.start :]
        width = len(layout.names) - 1
        n_cells = width * rows.count("\n")
        for count, most, things in (width, MAX_COLUMNS, "columns"), (n_cells, MAX_CELLS, "cells"):
            if count > most:
                raise InputError(
                    f"{name} has {count:,} {things}, which is over the limit of {most:,}. Split it."
                )
        if "#" in rows:
            rows = COMMENT.sub("", rows)
        if layout.separator == " ":
            rows = rows.replace("\t", " ")
        # pandas sizes its rows by the first, so lead with an empty one of the full width.
        lead = layout.separator.join(['""'] * len(layout.names))
        return cls(name, f"{lead}\n{rows}".encode(), layout, text.count("\n", 0, layout.start))

    def parse(self, **options: Any) -> pd.DataFrame:
        """One row per record, empty ones included, with NaN for an empty cell."""
        try:
            return pd.read_csv(
                io.BytesIO(self.data),
                sep=self.layout.separator,
                decimal="," if self.layout.decimal_marks == {","} else ".",
                header=None,
                skipinitialspace=True,
                skip_blank_lines=False,
                keep_default_na=False,
                na_values=[""],
                low_memory=False,
                float_precision="round_trip",
                **options,
            )
        except pd.errors.ParserError as error:
            raise self._malformed() from error

    def numbered(self, columns: list[int]) -> list[int]:
        """Those of ``columns`` that start with digits, unless any cell is padded like ``007``."""
        starts = dict(enumerate(self.layout.first_row))
        found = [index for index in columns if starts.get(index, "").isdigit()]
        padded = rf'0(?<=[{self.layout.separator}\s"]0)\d'.encode()
        return [] if not found or re.search(padded, self.data) else found

    def line_of(self, record: int) -> int:
        return next(islice(self._records(), record, None))[0]

    def _records(self) -> Iterator[tuple[int, list[str]]]:
        """Each record with the line on which it starts; a quoted cell may span several."""
        lines = io.TextIOWrapper(io.BytesIO(self.data), encoding="utf-8")
        reader = csv.reader(lines, delimiter=self.layout.separator, skipinitialspace=True)
        line = self.first_line
        try:
            for cells in reader:
                yield line, cells
                line = self.first_line + reader.line_num
        except csv.Error as error:
            raise self._open_quote(line) from error

    def _malformed(self) -> InputError:
        for line, cells in self._records():
            if len(cells) > len(self.layout.names):
                return InputError(f"{self.name}, line {line}: {_too_many_cells(self.layout)}")
        return self._open_quote(line)

    def _open_quote(self, line: int) -> InputError:
        return InputError(
            f"{self.name}, line {line}: a quotation mark is never closed. Close it or, if "
            "the file is cut short, get a whole copy."
        )
