"""What is to be predicted of each graph, from a table with a row for each."""

from collections.abc import Sequence

import numpy as np

from qgcore.data.leaks import CLASS_NAMES
from qgcore.data.tables.numerals import readings
from qgcore.data.tables.table import Coded, Table, is_note, listing
from qgcore.errors import InputError

_OPEN = ("", "?", "NA", "N/A", "#N/A", "NaN", "nan")
_FEW_CLASSES = 10
_FEWEST_OF_MANY_CLASSES = 3


def usual_targets(table: Table, predicting: bool) -> list[str]:
    """The column that is named as a target, or else the only one."""
    if column := table.find(*CLASS_NAMES, "y"):
        return [column]
    others = [column for column in table.columns if not is_note(column)]
    if len(others) > 1 and not predicting:
        raise InputError(
            f"Any of {listing(others)} in {table.name} could hold the classes. Name one 'label'."
        )
    return others if len(others) == 1 else []


def read_classes(table: Table, columns: Sequence[str], predicting: bool) -> Coded | None:
    """None if every class is left open, or, in graphs for a trained model, if any is."""
    if not columns:
        return None
    if len(columns) > 1:
        raise InputError(f"Each graph of {table.name} has {len(columns)} labels. Give one class.")
    is_open = [name in _OPEN for name in table.coded(columns[0], "").names]
    if (any if predicting else all)(is_open):
        return None
    return table.classes(columns[0]).sorted() if predicting else discrete(table, columns[0])


def discrete(table: Table, column: str) -> Coded:
    """A column's classes, sorted. Measurements are refused."""
    classes = table.classes(column).sorted()
    if is_continuous(classes):
        raise InputError(
            f"Column {column!r} of {table.name} holds continuous values "
            f"({listing(classes.names, 3)}), which are not classes. Bin them, or give the classes "
            "names."
        )
    return classes


def is_continuous(values: Coded) -> bool:
    """Whether a column is numbers with fractions, or many whole numbers of which some are rare."""
    numbers = [list(readings(name).values()) for name in values.names]
    if not all(numbers):
        return False
    if any(number[0] % 1 for number in numbers):
        return True
    rarest = np.bincount(values.codes).min()
    return len(numbers) > _FEW_CLASSES and bool(rarest < _FEWEST_OF_MANY_CLASSES)
