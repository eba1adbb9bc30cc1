"""The rows under a table's header, parsed by pandas."""

import csv
import io
import re
from collections.abc import Iterator
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd

from qgcore.data.tables.layout import COMMENT, Layout
from qgcore.errors import InputError

_BANDS = 8
"""Numbers are parsed again when their spelling is asked for, a band of columns at a time."""


class Body:
    """Keeps the text behind its `cells`, to look up a cell's spelling or line when asked.

    Columns go by position. Those in ``id_columns`` are likely to be asked for as text.
    """

    def __init__(self, name: str, text: str, layout: Layout, id_columns: list[int]) -> None:
        self._name, self._layout = name, layout
        self._first_line = text.count("\n", 0, layout.start)
        self._data = _encoded_rows(text, layout)
        self._bands: dict[int, pd.DataFrame] = {}
        # Keeping the text of ids saves a second pass, but plain whole numbers spell themselves.
        self._numbered = self._plainly_numbered(id_columns)
        self._as_text = {column: object for column in id_columns if column not in self._numbered}

    def parse(self) -> pd.DataFrame:
        """The rows that hold anything, indexed by record, with NaN for an empty cell."""
        cells = self._read_csv(dtype=self._as_text or None)
        # Beside an integer too long for int64, pandas leaves empty cells as text.
        guessed = cells.columns[cells.dtypes == "str"]
        cells[guessed] = cells[guessed].replace("", None)
        cells = cells.dropna(how="all")
        for column in self._numbered:
            values = cells[column].to_numpy()
            if values.dtype == float and ((values == values.round()) & (abs(values) < 2**53)).all():
                cells[column] = values.astype(np.int64)
        return cells

    def as_written(self, cells: pd.DataFrame, column: int) -> pd.Series:
        """The text behind a column of what `parse` gave."""
        if column in self._as_text or cells[column].dtype == "str":
            return cells[column]
        width = cells.shape[1] // _BANDS + 1
        if (start := column - column % width) not in self._bands:
            band = self._read_csv(usecols=cells.columns[start : start + width], dtype=object)
            self._bands[start] = band.loc[cells.index]
        return self._bands[start][column]

    def line_of(self, record: int) -> int:
        return next(islice(self._records(), record, None))[0]

    def stray_cell(self, line: int) -> InputError:
        return InputError(
            f"{self._name}, line {line}: there is a cell outside the table's "
            f"{sum(map(bool, self._layout.names))} columns. Remove it, name its column, or put "
            f"quotes around a value that contains {self._layout.separator!r}."
        )

    def _plainly_numbered(self, columns: list[int]) -> list[int]:
        """Those of ``columns`` that start with digits, unless any cell is padded like ``007``."""
        starts = dict(enumerate(self._layout.first_row))
        found = [column for column in columns if starts.get(column, "").isdigit()]
        padded = rf'0(?<=[{self._layout.separator}\s"]0)\d'.encode()
        return [] if not found or re.search(padded, self._data) else found

    def _read_csv(self, **options: Any) -> pd.DataFrame:
        try:
            return pd.read_csv(
                io.BytesIO(self._data),
                sep=self._layout.separator,
                decimal="," if self._layout.decimal_marks == {","} else ".",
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

    def _records(self) -> Iterator[tuple[int, list[str]]]:
        """Each record with the line on which it starts; a quoted cell may span several."""
        lines = io.TextIOWrapper(io.BytesIO(self._data), encoding="utf-8")
        reader = csv.reader(lines, delimiter=self._layout.separator, skipinitialspace=True)
        line = self._first_line
        try:
            for cells in reader:
                yield line, cells
                line = self._first_line + reader.line_num
        except csv.Error as error:
            raise self._open_quote(line) from error

    def _malformed(self) -> InputError:
        for line, cells in self._records():
            if len(cells) > len(self._layout.names):
                return self.stray_cell(line)
        return self._open_quote(line)

    def _open_quote(self, line: int) -> InputError:
        return InputError(
            f"{self._name}, line {line}: a quotation mark is never closed. Close it or, if the "
            "file is cut short, get a whole copy."
        )


def _encoded_rows(text: str, layout: Layout) -> bytes:
    rows = text[layout.start :]
    if "#" in rows:
        rows = COMMENT.sub("", rows)
    if layout.separator == " ":
        rows = rows.replace("\t", " ")
    # pandas sizes its rows by the first, so lead with an empty one of the full width.
    lead = layout.separator.join(['""'] * len(layout.names))
    return f"{lead}\n{rows}".encode()
