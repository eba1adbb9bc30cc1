"""Writing tables as CSV that is safe to open in a spreadsheet."""

import csv
import io
import re
from collections.abc import Iterable, Mapping
from typing import Any

from qgcore.data.tables.numerals import readings
from qgcore.storage import PathLike, staged

_FORMULA = re.compile(r"\s*'*[-=+@]")


def write_table(
    path: PathLike, columns: Mapping[str, Iterable[Any]], *, force: bool = False
) -> None:
    """Write equally long ``columns`` as CSV, whole or not at all, with numbers at full precision.

    Text that a spreadsheet would run as a formula gets a leading apostrophe, which `read_table`
    takes off again.
    """
    buffer = io.StringIO()
    cells = (map(_defuse, [name, *values]) for name, values in columns.items())
    csv.writer(buffer).writerows(zip(*cells, strict=True))
    text = buffer.getvalue()
    with staged(path, force=force) as draft:
        # Excel needs the byte-order mark to see UTF-8; scripts are better off without one.
        draft.write_bytes(text.encode("ascii" if text.isascii() else "utf-8-sig"))


def _defuse(cell: Any) -> Any:
    is_formula = isinstance(cell, str) and _FORMULA.match(cell) and not readings(cell)
    return f"'{cell.lstrip()}" if is_formula else cell
