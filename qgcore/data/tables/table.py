"""A table whose columns come out as checked arrays, and whose errors say where the fault is."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from decimal import Decimal
from functools import lru_cache
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from qgcore.data.tables.numerals import (
    MISSING,
    SPREADSHEET_ERRORS,
    proven_marks,
    readings,
    to_number,
)
from qgcore.errors import InputError

_WHOLE = re.compile(r"(-?\d+)(?:[.,]0+)?|-?\d(?:\.\d+)?[eE]\+\d\d")
_TEXT_MARKER = re.compile(r"^'(?='*[-=+@]|\d+$)")
_NOTES = {"name", "description", "note", "notes", "comment", "comments", "remark", "remarks"}
_QUANTITY = re.compile(r"\W*\d[\W\d]*(?:\s\w+)?")


@lru_cache(maxsize=4096)
def name_key(name: str) -> str:
    """A column name without its letter case, spacing or punctuation.

    >>> name_key(" Prepare bits") == name_key("prepare_bits") == name_key("prepareBits")
    True
    """
    return re.sub(r"(?<=\w)[\s_.-]+(?=\w)", "", name.strip().casefold())


def is_note(column: str) -> bool:
    """Whether a column's name marks it as remarks for people, and not as data."""
    return name_key(column) in _NOTES


def listing(names: Iterable[object], most: int = 8) -> str:
    """The first few names, quoted, for a message."""
    shown = [repr(name) for name in names]
    rest = f" and {len(shown) - most:,} more" if len(shown) > most else ""
    return ", ".join(shown[:most]) + rest or "none"


def choose_columns(wanted: str | Iterable[str], names: Sequence[str], source: str) -> list[str]:
    """Those of ``names`` that a user asks for: one, several between commas, or a list.

    >>> choose_columns("log p, Mass", ["mass", "logP", "x"], "the table")
    ['logP', 'mass']
    """
    spelling = {name_key(name): name for name in names}
    if isinstance(wanted, str) or not isinstance(wanted, Iterable):
        wanted = str(wanted)
        wanted = [wanted] if name_key(wanted) in spelling else wanted.split(",")
    keys = {name_key(str(name)): str(name).strip() for name in wanted}
    if missing := [name for key, name in keys.items() if key not in spelling]:
        raise InputError(
            f"{source} has no column {missing[0]!r}. Choose from its columns: {listing(names, 40)}."
        )
    return [spelling[key] for key in keys]


class Coded(NamedTuple):
    """A column of text as its distinct ``names`` and each row's index into them."""

    codes: NDArray[np.int64]
    names: list[str]

    def sorted(self) -> "Coded":
        """The same column with its names in order: by value if all are numbers."""
        names = sorted(self.names)
        if all("." in readings(name) for name in names):
            names.sort(key=lambda name: readings(name)["."])
        return Coded(self.positions_in(names), names)

    def positions_in(self, names: Sequence[str]) -> NDArray[np.int64]:
        """Each row's index into other ``names``, or -1 where they lack it."""
        position = {name: index for index, name in enumerate(names)}
        return np.array([position.get(name, -1) for name in self.names], np.int64)[self.codes]


@dataclass(frozen=True, eq=False)
class Table:
    """Rows under named columns, from `read_table` or `Table.from_frame`.

    `find` and `require` turn the name that a program expects into the table's own spelling, which
    the other methods take. Without a header, the columns are named "1", "2", and so on. Rows count
    from 0. An empty cell is an error unless a ``default`` is given.

    >>> table = Table.from_frame(pd.DataFrame({"Time": ["0,5", "soon"]}), "runs")
    >>> table.numbers(table.require("time"))
    Traceback (most recent call last):
    qgcore.errors.InputError: runs, row 1: 'soon' in column 'Time' is not a number. Correct it.
    """

    name: str
    cells: pd.DataFrame = field(repr=False)
    locate: Callable[[int], str] = field(repr=False)
    as_written: Callable[[str], pd.Series] = field(repr=False)
    has_header: bool = True
    decimal_marks: frozenset[str] = frozenset()

    def __post_init__(self) -> None:
        keys = pd.Index([name_key(column) for column in self.columns])
        if keys.has_duplicates:
            twin = self.columns[keys.duplicated().argmax()]
            raise InputError(f"{self.name} has two columns named {twin!r}. Rename one.")

    @classmethod
    def from_frame(
        cls, frame: pd.DataFrame, name: str, locate: Callable[[int], str] | None = None
    ) -> Self:
        """Wrap a DataFrame. ``locate`` words a row's place, by default as its index label."""
        cells = frame.rename(columns=str)
        return cls(
            name, cells, locate or (lambda row: f"row {frame.index[row]}"), cells.__getitem__
        )

    def __len__(self) -> int:
        return len(self.cells)

    @property
    def columns(self) -> list[str]:
        return self.cells.columns.tolist()

    def part(self, columns: Sequence[str], rows: NDArray | None = None) -> Self:
        """Some of the columns, and of the rows. Errors still name the original lines."""
        chosen = np.arange(len(self)) if rows is None else rows
        return replace(
            self,
            cells=self.cells[list(columns)].iloc[chosen],
            locate=lambda row: self.locate(int(chosen[row])),
            as_written=lambda column: self.as_written(column).iloc[chosen],
        )

    def find(self, *names: str) -> str | None:
        """The column that has the first of ``names``, whatever its case and spacing, or None."""
        spelling = {name_key(column): column for column in self.columns}
        return next((spelling[key] for key in map(name_key, names) if key in spelling), None)

    def require(self, *names: str) -> str:
        """Like `find`, for a column that must be there."""
        if (column := self.find(*names)) is None:
            raise InputError(
                f"{self.name} has no column {names[0]!r}; its columns are {listing(self.columns)}. "
                "Check the names in its header row."
            )
        return column

    def error(self, row: int, problem: str) -> InputError:
        """An error that names this table and the line of ``row``, for the caller to raise."""
        return InputError(f"{self.name}, {self.locate(int(row))}: {problem}")

    def check(self, column: str, valid: NDArray[np.bool_], problem: str) -> None:
        """Refuse the first row that is not ``valid``: "'x' in column 'c' ``problem``"."""
        if not valid.all():
            row = int(valid.argmin())
            raise self.error(row, f"{self._cell(row, column)!r} in column {column!r} {problem}")

    def text(self, column: str, default: str | None = None) -> NDArray[np.object_]:
        """The cells as written, less surrounding space: ``0110`` stays ``"0110"``."""
        codes, names = self.words(column, default)
        return np.array(names, dtype=object)[codes]

    def words(self, column: str, default: str | None = None) -> Coded:
        """`text` with each spelling held once, for work that is the same on equal cells."""
        try:
            codes, values = pd.factorize(self.as_written(column), use_na_sentinel=False)
        except TypeError as error:
            raise InputError(
                f"Column {column!r} of {self.name} holds collections. Give each cell one value."
            ) from error
        names = [_spell(value) or default for value in values.tolist()]
        if None in names:
            raise self._number_error(int((codes == names.index(None)).argmax()), column)
        return Coded(codes, names)  # type: ignore[arg-type]

    def coded(self, column: str, default: str | None = None) -> Coded:
        """The cells as names, in order of appearance. Among whole numbers, ``1.0`` is ``1``."""
        codes, names = self.words(column, default)
        if not "".join(names).encode().isdigit() and all(map(_WHOLE.fullmatch, names)):
            names = list(map(_plain_whole, names))
        merged, distinct = pd.factorize(np.array(names, dtype=object))
        return Coded(merged[codes], distinct.tolist())

    def ids(self, column: str) -> pd.Index:
        """Each row's name as `coded` has it, but as an integer where the table holds those."""
        if self.cells[column].dtype == np.int64 == self.as_written(column).dtype:
            return pd.Index(self.cells[column])
        codes, names = self.coded(column)
        return pd.Index(names, dtype=object).take(codes)

    def categories(self, column: str) -> Coded:
        """Like `coded`, but refuses what stands for a missing value, such as NA among numbers."""
        coded = self.coded(column)
        absent = np.array([name.lower() in MISSING for name in coded.names], bool)
        present = [name for name in coded.names if name.lower() not in MISSING]
        if absent.any() and not (present and all(map(readings, present))):
            # Among words, Na and "none" can be meant.
            absent = pd.Index(coded.names).isin(["NaN", "nan", "?", *SPREADSHEET_ERRORS])
        self.check(column, ~absent[coded.codes], "stands for a missing value. Fill it in.")
        return coded

    def classes(self, column: str) -> Coded:
        """Like `categories`, but refuses one word in two spellings, which would split a class."""
        coded = self.categories(column)
        spelling: dict[str, str] = {}
        for code, name in enumerate(coded.names):
            word = unicodedata.normalize("NFKC", name).casefold().rstrip(".")
            if len(word) > 2 and (first := spelling.setdefault(word, name)) != name:
                self.check(column, coded.codes != code, f"is also spelled {first!r}. Choose one.")
        return coded

    def numbers(self, column: str, default: float | None = None) -> NDArray[np.float64]:
        """The cells as finite numbers."""
        cells = self.cells[column]
        if cells.dtype.kind in "biuf":
            values = cells.to_numpy(np.float64, na_value=np.nan, copy=True)
        else:
            codes, names = self.words(column, "")
            marks = proven_marks(names) or set(self.decimal_marks)
            values = np.array([to_number(name, marks) for name in names], np.float64)[codes]
        if default is not None:
            values[cells.isna().to_numpy()] = default
        if not (finite := np.isfinite(values)).all():
            raise self._number_error(int(finite.argmin()), column)
        return values

    def integers(self, column: str, least: int = 0, most: int = 2**53) -> NDArray[np.int64]:
        """The cells as whole numbers from ``least`` to ``most``."""
        values = self.numbers(column)
        valid = (values >= least) & (values <= most) & (values == np.floor(values))
        if not valid.all():
            bounded = most < 2**53 or values.max() > most
            allowed = f"from {least:,} to {most:,}" if bounded else f"of at least {least:,}"
            self.check(column, valid, f"is not a whole number {allowed}. Correct it.")
        return values.astype(np.int64)

    def holds_words(self, column: str) -> bool:
        """Whether the column is text throughout, rather than numbers with a slip or a unit."""
        if self.cells[column].dtype.kind in "biuf":
            return False
        words = {name.lower() for name in self.words(column, "").names} - MISSING - {""}
        return bool(words - {"true", "false"}) and not any(
            _QUANTITY.fullmatch(word) or readings(word) for word in words
        )

    def _cell(self, row: int, column: str) -> str:
        return _spell(self.as_written(column).iloc[row])[:60]

    def _number_error(self, row: int, column: str) -> InputError:
        cell = self._cell(row, column)
        if not cell:
            return self.error(row, f"column {column!r} is empty or NaN. Fill in the value.")
        if len(set((found := readings(cell)).values())) > 1:
            problem = f"could mean {found[',']:g} or {found['.']:.0f}. Write the one that you mean."
        elif found or cell.lower() in MISSING:
            problem = "is not a finite number. Fill in the value."
        else:
            problem = "is not a number. Correct it."
        return self.error(row, f"{cell!r} in column {column!r} {problem}")


def _plain_whole(name: str) -> str:
    value = Decimal(name.replace(",", "."))
    return name if name.encode().isdigit() or value != int(value) else str(int(value))


def _spell(value: Any) -> str:
    if isinstance(value, str):
        # Spreadsheets mark text that would pass for a number or formula with an apostrophe.
        text = _TEXT_MARKER.sub("", value) if value[:1] == "'" else value
        return unicodedata.normalize("NFC", text.strip())
    return "" if pd.isna(value) is True else str(value)
