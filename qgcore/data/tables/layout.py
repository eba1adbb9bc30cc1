"""Finding the separator, the header and the first row of a table from the top of its text."""

import csv
import io
import re
from collections import Counter
from collections.abc import Collection
from contextlib import suppress
from itertools import accumulate, takewhile
from statistics import median
from typing import NamedTuple

from qgcore.data.tables.numerals import MISSING, proven_marks, readings
from qgcore.data.tables.table import name_key
from qgcore.errors import InputError

SEPARATORS = "\t;|, "  # the earlier wins a tie, since commas and spaces also occur inside cells
COMMENT = re.compile(r"^#(?:[ \t#].*)?$", re.MULTILINE)
_SAMPLE_CHARACTERS = 2_000_000
_TOP = re.compile(r"(?:#.*\n|\n)*(?:.*\n?){,60}")  # any opening comments, and then a sample


class SampledRow(NamedTuple):
    cells: list[str]  # without the empty ones at its end
    width: int  # with them
    start: int  # offsets into the text
    end: int
    is_comment: bool


class TableLayout(NamedTuple):
    separator: str
    names: list[str]  # empty for a column that should have no cells
    has_header: bool
    start: int  # of the first row of data
    width: int
    decimal_marks: frozenset[str]


def find_layout(text: str, name: str, header: bool | None, expect: Collection[str]) -> TableLayout:
    """Work out how ``text`` is laid out. The other arguments are those of `parse_table`."""
    separator = max(SEPARATORS, key=lambda separator: _fit(_sample(text, separator), separator))
    sample = _sample(text, separator)
    rows = [row for row in sample if not row.is_comment]
    widths = Counter(len(row.cells) for row in rows[len(rows) // 2 :] or sample)
    width = max(widths, key=lambda width: (widths[width], width), default=0)
    heading = None if header is False else _heading(sample, width, header, expect)
    if heading:
        above = [row for row in rows if row.start < heading.start]
        is_attached = width > 1 and above and above[-1].end == heading.start
        for row in above:
            if len(row.cells) >= width and (is_attached or _is_number(row.cells[0])):
                line = text.count("\n", 0, row.start) + 1
                raise InputError(
                    f"{name}, line {line}: this row stands above the header, and could be data. "
                    "Move it below or, if it is a title, start it with '# '."
                )
    body = [row for row in rows if row.start > heading.start] if heading else _untitled(rows)
    margin = min((row.cells.index(next(filter(None, row.cells))) for row in body), default=0)
    return TableLayout(
        separator,
        heading.cells if heading else [""] * margin + list(map(str, range(1, width - margin + 1))),
        heading is not None,
        heading.end if heading else body[0].start if body else len(text),
        max((row.width for row in [*body, heading] if row), default=0),
        frozenset(proven_marks({cell for row in body for cell in row.cells})),
    )


def _sample(text: str, separator: str) -> list[SampledRow]:
    lines = list(io.StringIO(next(_TOP.finditer(text, 0, _SAMPLE_CHARACTERS))[0]))
    ends, rows, start = list(accumulate(map(len, lines))), [], 0
    lines = [line.replace("\t", " ") for line in lines] if separator == " " else lines
    # NumPy writes its header as a comment, so comments are split too.
    bare = (line.removeprefix("# ") for line in lines)
    reader = csv.reader(bare, delimiter=separator, skipinitialspace=True)
    with suppress(csv.Error):  # one enormous cell: this is not the separator
        for record in reader:
            cells = [cell.strip() for cell in record]
            while cells and not cells[-1]:
                cells.pop()
            end, is_comment = ends[reader.line_num - 1], bool(COMMENT.match(text, start))
            rows += [SampledRow(cells, len(record), start, end, is_comment)] if cells else []
            start = end
    return rows


def _fit(rows: list[SampledRow], separator: str) -> tuple[int, ...]:
    """Whether a separator splits the rows past any titles, into numbers, and how evenly."""
    rows = [row for row in rows if not row.is_comment]
    lower = rows[len(rows) // 2 :]
    if not lower or median(row.width for row in lower) == 1:
        return (False, separator == ",")
    are_numbers = all(_is_number(cell) for row in lower for cell in row.cells[:20] if cell)
    widths = Counter(row.width for row in rows if row.width > 1)
    return True, are_numbers, separator != " ", max(widths.values())


def _heading(
    sample: list[SampledRow], width: int, is_required: bool | None, expect: Collection[str]
) -> SampledRow | None:
    """The row with the expected names, or else the first that reaches across the table."""
    keys = set(map(name_key, expect))

    def matches(row: SampledRow) -> int:
        fits = len(row.cells) == width if row.is_comment else len(row.cells) >= min(width, 2)
        return sum(name_key(cell) in keys for cell in row.cells) if fits and keys else 0

    # Where there may be no header, one familiar name among many could as well be a value.
    enough = 1 if is_required or len(keys) < 2 else min(width, 2)
    if sample and matches(named := max(sample, key=matches)) >= enough:
        return named
    rows = [row for row in sample if not row.is_comment]
    first = next((row for row in rows if len(row.cells) >= width), None)
    if first is None or is_required or first.cells == ["", *map(str, range(max(width - 1, 1)))]:
        return first
    below = (cell for row in rows if row.start > first.start for cell in row.cells)
    is_words = not any(map(readings, first.cells)) and not all(map(_is_number, first.cells))
    return first if is_words and any(map(readings, below)) else None


def _untitled(rows: list[SampledRow]) -> list[SampledRow]:
    """Without a header, a title is a phrase alone on its line, or words above an empty line."""
    lone = list(takewhile(lambda row: len(row.cells) == 1 and not _is_number(row.cells[0]), rows))
    rest = rows[len(lone) :]
    is_title = lone and rest and (lone[-1].end < rest[0].start or " " in lone[0].cells[0])
    return rest if is_title else rows


def _is_number(cell: str) -> bool:
    return cell.lower() in MISSING or bool(readings(cell))
