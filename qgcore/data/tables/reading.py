"""Reading delimited text. Every table that qgcore reads comes through here."""

import io
import re
from collections.abc import Collection
from functools import cache
from typing import Any

import pandas as pd

from qgcore.data.files import File, read_text
from qgcore.data.tables.layout import COMMENT, TableLayout, find_layout
from qgcore.data.tables.table import Table, name_key
from qgcore.errors import InputError

MAX_BYTES = 1_000_000_000
MAX_CELLS = 100_000_000
MAX_COLUMNS = 20_000

_RESAVED_INDEX = "Unnamed: 0"  # what pandas calls an index column that it read back
_STRAY = "there is a cell outside the table's columns. Remove it, name its column, or quote it."
_TOTAL = re.compile(r"\s*((grand )?totals?|sum):?\s*", re.IGNORECASE)


def read_table(
    path: File,
    *,
    header: bool | None = True,
    expect: Collection[str] = (),
    words: Collection[str] = (),
) -> Table:
    """Read a UTF-8 table, gzipped if its name ends in ``.gz``, however it was saved.

    Commas, semicolons, tabs, bars or spaces may separate the cells. Titles above the table, empty
    rows and columns, ``# comment`` lines and an unnamed index column are left out.

    Args:
        header: Whether a row names the columns. None lets the file decide.
        expect: Names that the header may hold. They tell it from titles and from rows of text.
        words: Columns that are text even if they look like numbers, such as strings of bits.
    """
    return parse_table(
        read_text(path, MAX_BYTES), str(path), header=header, expect=expect, words=words
    )


def parse_table(
    text: str,
    name: str,
    *,
    header: bool | None = True,
    expect: Collection[str] = (),
    words: Collection[str] = (),
) -> Table:
    """`read_table` for text in memory, which errors call ``name``.

    >>> parse_table("Run 7\\n\\nx;y\\n1,5;2", "runs").numbers("x").tolist()
    [1.5]
    """
    layout = find_layout(text, name, header, expect)
    if header and not layout.has_header:
        raise InputError(f"{name} is empty. It needs a header row that names its columns.")
    if layout.width > MAX_COLUMNS or layout.width * text.count("\n", layout.start) > MAX_CELLS:
        raise InputError(
            f"{name} is over the limit of {MAX_COLUMNS:,} columns or {MAX_CELLS:,} cells. Split it."
        )
    first_line, data = text.count("\n", 0, layout.start) + 1, _encoded_rows(text, layout)
    del text  # Parsing needs the memory.
    keys = set(map(name_key, words))
    kinds = {index: "str" for index, column in enumerate(layout.names) if name_key(column) in keys}
    cells = _parse(data, layout, name, first_line, dtype=kinds or None).dropna(how="all")
    has_padding = re.search(rf'0(?<=[{layout.separator}\s"]0)\d'.encode(), data)
    filled = [index for index, count in enumerate(cells.count()) if count]
    names = layout.names
    named = [index for index, column in enumerate(names) if column not in ("", _RESAVED_INDEX)]
    position = {names[index]: index for index in named}

    @cache
    def as_text(column: int | None) -> pd.DataFrame:
        only = None if column is None else [column]
        return _parse(data, layout, name, first_line, usecols=only, dtype=object).loc[cells.index]

    def as_written(column: str) -> pd.Series:
        """Whole numbers spell themselves, unless some are padded like ``007``."""
        index = position[column]
        if cells[index].dtype == "str" or (cells[index].dtype == "int64" and not has_padding):
            return cells[index]
        return as_text(None if has_padding else index)[index]

    @cache
    def lines() -> pd.Series:
        """A quoted cell may span several lines."""
        breaks = pd.Series(0, cells.index)
        for index in cells.columns[cells.dtypes == "str"]:
            breaks += cells[index].str.count("\n").fillna(0).astype(int)
        return first_line + cells.index + breaks.cumsum() - breaks

    def locate(row: int) -> str:
        return f"line {lines().iloc[row]}"

    own = cells[named].set_axis([names[index] for index in named], axis="columns")
    table = Table(name, own, locate, as_written, layout.has_header, layout.decimal_marks)
    # Only a header can show that an unnamed column on the left is an index.
    margin = min(named, default=0) if layout.has_header else 0
    if stray := [index for index in filled if index not in named and index >= margin]:
        raise table.error(int(cells[stray].notna().any(axis="columns").argmax()), _STRAY)
    _refuse_totals(table)
    return table


def _encoded_rows(text: str, layout: TableLayout) -> bytes:
    rows = text[layout.start :].rstrip("\n")
    rows = COMMENT.sub("", rows) if "#" in rows else rows
    rows = rows.replace("\t", " ") if layout.separator == " " else rows
    # pandas sizes its rows by the header. The spare column is for a trailing separator.
    return f"{layout.separator.join(map(str, range(layout.width + 1)))}\n{rows}".encode()


def _parse(data: bytes, layout: TableLayout, name: str, line: int, **options: Any) -> pd.DataFrame:
    try:
        cells = pd.read_csv(
            io.BytesIO(data),
            sep=layout.separator,
            decimal="," if layout.decimal_marks == {","} else ".",
            skipinitialspace=True,
            skip_blank_lines=False,
            keep_default_na=False,
            na_values=[""],
            low_memory=False,
            float_precision="round_trip",
            **options,
        )
    except OverflowError as error:
        raise InputError(f"{name} has a number of over 300 digits. Correct it.") from error
    except pd.errors.ParserError as error:
        if found := re.search(r"fields in line (\d+)", str(error)):
            raise InputError(f"{name}, line {line + int(found[1]) - 2}: {_STRAY}") from error
        line += sum(int(row) - 1 for row in re.findall(r"at row (\d+)", str(error)))
        raise InputError(
            f"{name}, line {line}: a quotation mark is never closed. Close it or, if the file is "
            "cut short, get a whole copy."
        ) from error
    # Beside an integer too long for int64, pandas leaves empty cells as text.
    texts = cells.columns[cells.dtypes == "str"]
    cells[texts] = cells[texts].replace("", None)
    return cells.rename(columns=int)


def _refuse_totals(table: Table) -> None:
    """A spreadsheet's last row of sums would pass for one more sample, class or node."""
    first = next((cell for cell in table.cells[-1:].to_numpy().flat if pd.notna(cell)), None)
    is_total = isinstance(first, str) and _TOTAL.fullmatch(first)
    if is_total and not (table.cells[:-1] == first).any(axis=None):
        raise table.error(
            len(table) - 1,
            f"{first!r} starts a row of totals. Remove it or, if it is data, move it up.",
        )
