"""Reading and writing delimited text. Every table that qgcore reads comes through here."""

import csv
import gzip
import io
import re
import zipfile
import zlib
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import pandas as pd

from qgcore.data.layout import COMMENT, Layout, find_layout
from qgcore.data.numerals import readings
from qgcore.data.table import Table, name_key
from qgcore.errors import InputError
from qgcore.storage import PathLike, staged

MAX_CHARACTERS = 500_000_000
MAX_CELLS = 100_000_000
MAX_COLUMNS = 20_000

_FORMULA = re.compile(r"\s*'*[-=+@]")


def read_table(
    path: PathLike | zipfile.Path, *, header: bool | None = True, expect: Collection[str] = ()
) -> Table:
    """Read a UTF-8 table, gzipped if its name ends in ``.gz``, however it was saved.

    Commas, semicolons, tabs, bars or spaces may separate the cells. Titles above the table, empty
    rows and columns, ``# comment`` lines and an unnamed index column are left out.

    Args:
        header: Whether a row names the columns. None lets the file decide.
        expect: Names that the header may hold. They tell it from titles and from rows of text.
    """
    file = path if isinstance(path, zipfile.Path) else Path(path).expanduser()
    text = _read_text(file)
    layout = find_layout(text, header, expect)
    if header and not layout.has_header:
        raise InputError(f"{file} is empty. It needs a header row that names its columns.")
    body = _Body.of(str(file), text, layout)
    del text

    keys = set(map(name_key, expect))
    named = [index for index, name in enumerate(layout.names) if name]
    position = {layout.names[index]: index for index in named}
    # Expected columns are often ids or bit strings, so keep their text and save a second pass.
    as_text = {index: object for index in named if name_key(layout.names[index]) in keys}
    cells = body.parse(dtype=as_text or None)
    # Beside an integer too long for int64, pandas leaves empty cells as text.
    guessed = cells.columns[cells.dtypes == "str"]
    cells[guessed] = cells[guessed].replace("", None)
    cells = cells.dropna(how="all")
    records = cells.index.to_numpy()

    def as_written(column: str) -> pd.Series:
        index = position[column]
        is_text = index in as_text or cells[index].dtype == "str"
        return cells[index] if is_text else body.column(index).take(records)

    table = Table(
        str(file),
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


def write_table(
    path: PathLike, columns: Mapping[str, Iterable[Any]], *, force: bool = False
) -> None:
    """Write equally long ``columns`` as CSV, whole or not at all, with numbers at full precision.

    Text that a spreadsheet would run as a formula gets a leading apostrophe, which `read_table`
    takes off again.
    """
    buffer = io.StringIO()
    rows = [columns.keys(), *zip(*columns.values(), strict=True)]
    csv.writer(buffer).writerows(map(_defuse, row) for row in rows)
    text = buffer.getvalue()
    with staged(path, force=force) as draft:
        # Excel needs the byte-order mark to see UTF-8; scripts are better off without one.
        draft.write_bytes(text.encode("ascii" if text.isascii() else "utf-8-sig"))


def _defuse(cell: Any) -> Any:
    is_formula = isinstance(cell, str) and _FORMULA.match(cell) and not readings(cell)
    return f"'{cell.lstrip()}" if is_formula else cell


def _read_text(file: Path | zipfile.Path) -> str:
    not_text = f"{file} is not UTF-8 text. Save it as 'CSV UTF-8'."
    try:
        with file.open("rb") as raw:
            stream: Any = gzip.open(raw) if file.name.lower().endswith(".gz") else raw  # noqa: SIM115
            text = io.TextIOWrapper(stream, encoding="utf-8-sig").read(MAX_CHARACTERS + 1)
    except UnicodeDecodeError as error:
        raise InputError(not_text) from error
    except (EOFError, zlib.error, gzip.BadGzipFile, zipfile.BadZipFile, RuntimeError) as error:
        raise InputError(f"Cannot unpack {file}: {error}. Get a whole, unlocked copy.") from error
    except OSError as error:
        raise InputError(f"Cannot read {file}: {error.strerror}. Check the path.") from error
    if len(text) > MAX_CHARACTERS:
        raise InputError(f"{file} is over the limit of {MAX_CHARACTERS:,} characters. Split it.")
    if "\0" in text:
        raise InputError(not_text)
    return text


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
        if width > MAX_COLUMNS or width * rows.count("\n") > MAX_CELLS:
            raise InputError(
                f"{name} is over the limit of {MAX_COLUMNS:,} columns or {MAX_CELLS:,} cells. "
                "Split it."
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
                decimal="," if self._has_decimal_commas else ".",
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

    def column(self, position: int) -> pd.Series:
        return self.parse(usecols=[position], dtype=object)[position]

    def line_of(self, record: int) -> int:
        return next(islice(self._records(), record, None))[0]

    @property
    def _has_decimal_commas(self) -> bool:
        return self.layout.decimal_marks == {","}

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
        return InputError(f"{self.name}, line {line}: a quotation mark is never closed. Close it.")
