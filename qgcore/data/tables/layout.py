"""Finding the separator, the header and the first row of a table from the top of its text."""

import csv
import re
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

from qgcore.data.tables.numerals import MISSING, proven_marks, readings
from qgcore.data.tables.table import name_key

SEPARATORS = "\t;|, "  # the earlier wins a tie, since commas and spaces also occur inside cells
_SAMPLE_LINES = 60
_SAMPLE_CHARACTERS = 2_000_000
_SAMPLE_CELLS = 24  # of each row; enough to tell numbers from words, however wide the table
_RESAVED_INDEX = "Unnamed: 0"  # what pandas calls an index column that it read back
_LINE = re.compile(r".*\n|.+")
COMMENT = re.compile(r"^#(?:[ \t#].*)?$", re.MULTILINE)


class Row(NamedTuple):
    cells: list[str]
    start: int  # offsets into the text
    end: int
    spaced: bool

    @property
    def numbers(self) -> int:
        return sum(bool(readings(cell)) for cell in self.cells[:_SAMPLE_CELLS])

    @property
    def names(self) -> list[str]:
        """The cells as a header, which NumPy writes as a comment."""
        first, *rest = self.cells
        return rest if first == "#" and self.spaced else [first.removeprefix("# "), *rest]

    def matches(self, keys: Collection[str]) -> int:
        return sum(name_key(name) in keys for name in self.names) if keys else 0


@dataclass(frozen=True)
class Layout:
    """``names`` holds one name per column, empty for a column that should have no cells."""

    separator: str
    names: list[str]
    has_header: bool
    start: int
    decimal_marks: frozenset[str]
    first_row: list[str]


def find_layout(text: str, header: bool | None, expect: Collection[str]) -> Layout:
    """Work out how ``text`` is laid out. The other arguments are those of `read_table`."""
    keys = {name_key(name) for name in expect}
    splits = {separator: _sample(text, separator) for separator in SEPARATORS}
    scores = {separator: _score(rows, keys) for separator, rows in splits.items()}
    if any(scores.values()):
        separator = max(scores, key=scores.__getitem__)
    else:  # One column, whose lines may still end in a separator.
        separator = max(",;|\t", key=lambda mark: sum(row.numbers for row in splits[mark]))
    rows = splits[separator]
    heading, body = _split_heading(rows, header, keys)
    if heading:
        names = ["" if name == _RESAVED_INDEX else name for name in heading.names]
        start = heading.end
    else:
        margin = min((row.cells.index(next(filter(None, row.cells))) for row in body), default=0)
        count = _usual_width(body) - margin
        names = [""] * margin + [str(column + 1) for column in range(count)]
        start = body[0].start if body else len(text)
    names += [""] * (max((len(row.cells) for row in body), default=0) - len(names) + 1)
    marks = proven_marks({cell for row in body for cell in row.cells})
    first_row = body[0].cells if body else []
    return Layout(separator, names, heading is not None, start, frozenset(marks), first_row)


def _sample(text: str, separator: str) -> list[Row]:
    """The first rows that hold anything, without their trailing empty cells."""
    end = 0

    def lines() -> Iterator[str]:
        nonlocal end
        for line in _LINE.finditer(text, 0, _SAMPLE_CHARACTERS):
            end = line.end()
            yield line[0].replace("\t", " ") if separator == " " else line[0]

    def rows() -> Iterator[Row]:
        start = 0
        for record in csv.reader(lines(), delimiter=separator, skipinitialspace=True):
            cells = [cell.strip() for cell in record]
            while cells and not cells[-1]:
                cells.pop()
            if cells:
                yield Row(cells, start, end, separator == " ")
            start = end

    try:
        return list(islice(rows(), _SAMPLE_LINES))
    except csv.Error:  # one enormous cell: this is not the separator
        return []


def _usual_width(rows: list[Row]) -> int:
    widths = Counter(len(row.cells) for row in rows)
    return max(widths, key=lambda width: (widths[width], width), default=0)


def _score(rows: list[Row], keys: Collection[str]) -> tuple[float, ...]:
    """How well a separator splits the sample: into known names, even rows and numbers."""
    first = next((index for index, row in enumerate(rows) if len(row.cells) > 1), len(rows))
    known = max((row.matches(keys) for row in rows if len(row.cells) > 1), default=0)
    width = _usual_width([row for row in rows[first:] if not _is_comment(row)])
    if width < 2 and known < 2:
        return ()
    # Spaces also cut "Graph id" into two known names, so any other separator that finds some wins.
    names = 0 if known < 2 else 1 if rows[0].spaced else 2
    even = [row for row in rows if len(row.cells) == width]
    # By length, since a split at decimal commas also leaves numbers, but only the fractions.
    numbers = filter(readings, (cell for row in even for cell in row.cells[:_SAMPLE_CELLS]))
    share = len("".join(numbers)) / sum(row.end - row.start for row in rows)
    return names, len(even) / len(rows) + share


def _is_comment(row: Row) -> bool:
    return bool(COMMENT.match(row.cells[0]))


def _split_heading(
    rows: list[Row], header: bool | None, keys: Collection[str]
) -> tuple[Row | None, list[Row]]:
    """The header row, if there is one, and the rows of data. Titles are left out."""
    plain = [row for row in rows if not _is_comment(row)]
    width = _usual_width(plain[len(plain) // 2 :] or rows)
    data = next((row for row in plain if _is_data(row, width)), None)
    above = [row for row in rows if data is None or row.start < data.start]
    words = [row for row in above if _spans(row, width)]
    named = max(
        (row for row in (rows if header else above) if _may_name(row, width)),
        key=lambda row: (row.matches(keys), min(len(row.cells), width)),
        default=None,
    )
    # Among rows that are all words, one familiar name could as well be a value.
    enough = 1 if header or data else min(width, 2)

    if header is False:
        heading = None
    elif named and named.matches(keys) >= enough:
        heading = named
    elif data and _counts_columns(data, plain):
        heading = data
    elif data and words:
        heading = words[-1]
    else:
        heading = next(iter(words or ([data] if data else rows)), None) if header else None

    if heading:
        return heading, [row for row in plain if row.start > heading.start]
    # With no header to stand above, a row of several cells could be data.
    first = next((row for row in plain if row is data or len(row.cells) >= min(width, 2)), None)
    first = data if width == 1 and data else first
    return None, [row for row in plain if first is None or row.start >= first.start]


def _spans(row: Row, width: int) -> bool:
    """Whether a row reaches across the table, as a header does and a title does not."""
    if _is_comment(row):
        return len(row.cells) == width > 1 and not row.spaced
    return len(row.cells) >= width


def _may_name(row: Row, width: int) -> bool:
    return len(row.names) == width if _is_comment(row) else len(row.cells) >= min(width, 2)


def _is_data(row: Row, width: int) -> bool:
    """Whether a row is past the titles: it is all numbers, or as wide as the rest with some."""
    if all(not cell or cell.lower() in MISSING or readings(cell) for cell in row.cells):
        return True
    return row.numbers > 0 and len(row.cells) >= width


def _counts_columns(row: Row, rows: list[Row]) -> bool:
    """Whether a row is pandas' default header, 0, 1, 2..., over columns of fractions."""
    cells = [cell for cell in row.cells if readings(cell)]
    if len(cells) < 2 or cells != [str(column) for column in range(len(cells))]:
        return False
    at = row.cells.index("0")
    below = [other.cells[at] for other in rows if other.start > row.start and other.cells[at:]]
    return any(value % 1 for cell in below for value in readings(cell).values())
