"""Reading a column of targets as classes or as measurements."""

import re

import numpy as np
from numpy.typing import NDArray

from qgcore.data.tables.numerals import readings
from qgcore.data.tables.table import Coded, Table, listing, name_key
from qgcore.errors import InputError

FEW_CLASSES = 10
FEWEST_OF_A_CLASS = 3
"""Among many whole numbers, rarer values than this are the tails of a count."""

_GAPS = {"", "?", "NA", "N/A", "#N/A", "NaN", "nan"}
_GAPS_AMONG_NUMBERS = {"na", "n/a", "nan", "null", "none", "-"}
_WITH_UNIT = re.compile(r"[$€£]?[-+]?\d+([.,]\d+)?\s?(?:[%°]|[^\W\d])?[^\s\d]*")
_BOUND = re.compile(r"[<>≤≥~]=?\s*[-+.\d]")


def is_filled(table: Table, column: str) -> NDArray[np.bool_]:
    """Which cells hold a value, and not a gap such as NA."""
    if table.cells[column].dtype.kind in "biuf":
        return table.cells[column].notna().to_numpy()
    codes, names = table.words(column, "")
    more = set() if table.holds_words(column) else _GAPS_AMONG_NUMBERS
    return np.array([name not in _GAPS and name.lower() not in more for name in names], bool)[codes]


def holds_measurements(table: Table, column: str) -> bool:
    """Whether a column without gaps is for regression. Stray text among numbers is an error."""
    values = table.coded(column)
    is_number = np.array([bool(readings(name)) for name in values.names], bool)
    is_bounded = is_number.any() and any(map(_BOUND.match, values.names))
    if is_number[values.codes].mean() <= 0.5 and not is_bounded and not _has_fractions(values):
        _refuse_units(table, column, values)
        return False
    if not is_number.all():
        table.classes(column)
        table.check(
            column,
            is_number[values.codes],
            "is not a number, as other targets are. Correct it or remove its row or, if these are "
            "classes, give --task classification.",
        )
    if _has_fractions(values) or len(values.names) <= FEW_CLASSES:
        return _has_fractions(values)
    counts = np.bincount(values.codes)
    if name_key(column) == "class":
        return bool(counts.mean() < FEWEST_OF_A_CLASS)
    is_label = name_key(column) in ("label", "graphlabel", "target", "y")
    return not is_label or bool(counts.min() < FEWEST_OF_A_CLASS)


def discrete(table: Table, column: str) -> Coded:
    """A column's classes, sorted. Values that hardly repeat are refused."""
    classes = table.classes(column).sorted()
    n_classes, n_rows = len(classes.names), len(classes.codes)
    is_numeric = sum(bool(readings(name)) for name in classes.names) > n_classes / 2
    if _has_fractions(classes):
        is_continuous = n_classes > min(FEW_CLASSES, n_rows / 2)
    else:
        is_continuous = is_numeric and n_classes > max(FEW_CLASSES, n_rows / FEWEST_OF_A_CLASS)
    if is_continuous:
        raise InputError(
            f"Column {column!r} of {table.name} holds continuous values "
            f"({listing(classes.names, 3)}), which are not classes. Use it for regression, or "
            "bin the values."
        )
    return classes


def _refuse_units(table: Table, column: str, values: Coded) -> None:
    """A few doses such as "5 mg" may be classes. Many, or with fractions, are measurements."""
    matches = [match for name in values.names if (match := _WITH_UNIT.fullmatch(name))]
    is_continuous = len(matches) > FEW_CLASSES or any(match[1] for match in matches)
    if is_continuous and len(matches) == len(values.names):
        table.check(
            column,
            np.array([bool(readings(name)) for name in values.names])[values.codes],
            "has a unit. Give plain numbers or, if these are classes, --task classification.",
        )


def _has_fractions(values: Coded) -> bool:
    return any(min(readings(name).values(), default=0) % 1 for name in values.names)
