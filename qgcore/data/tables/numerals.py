"""Numbers as people write them: with a decimal point or comma, grouped or not."""

import math
import re
from collections.abc import Iterable

_SPACING = str.maketrans({"−": "-"} | dict.fromkeys(" \u00a0\u202f'’", "_"))
SPREADSHEET_ERRORS = "#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!"
MISSING = {"na", "n/a", "nan", "null", "none", "inf", "-inf", "?", "-"}
MISSING.update(map(str.lower, SPREADSHEET_ERRORS))
_TRUTH = {"true": 1.0, "false": 0.0}


def _grammar(mark: str, group: str) -> re.Pattern[str]:
    whole = rf"\d+|[1-9]\d{{0,2}}(?:[{group}]\d{{3}})+|[1-9]\d{{0,2}}(?:_\d{{3}})+"
    fraction = r"\.\d*" if mark == "." else r",\d+"
    return re.compile(rf"[+-]?(?:(?:{whole})(?:{fraction})?|[{mark}]\d+)(?:[eE][+-]?\d+)?")


_GRAMMARS = {".": _grammar(".", ","), ",": _grammar(",", ".")}
_PLAIN: dict[str, dict[int, str | None]] = {
    ".": {ord(","): None, ord("_"): None},
    ",": {ord("."): None, ord("_"): None, ord(","): "."},
}


def readings(cell: str) -> dict[str, float]:
    """The value of ``cell`` under each decimal mark that makes it a number.

    >>> readings("1,5"), readings("1,500"), readings("one")
    ({',': 1.5}, {'.': 1500.0, ',': 1.5}, {})
    """
    if "_" in cell:
        return {}
    cell = cell.strip().translate(_SPACING)
    return {
        mark: float(cell.translate(_PLAIN[mark]))
        for mark, grammar in _GRAMMARS.items()
        if grammar.fullmatch(cell)
    }


def proven_marks(cells: Iterable[str]) -> set[str]:
    """The decimal marks that some cell cannot be read without."""
    return {mark for found in map(readings, cells) if len(found) == 1 for mark in found}


def to_number(cell: str, marks: set[str]) -> float:
    """The value of ``cell`` in a table proven to use ``marks``, or NaN if it has no single one."""
    found = readings(cell)
    values = set(found.values())
    if len(values) < 2:
        return values.pop() if values else _TRUTH.get(cell.lower(), math.nan)
    if len(marks) == 1:
        return found[min(marks)]
    return found["."] if "." in cell else math.nan
