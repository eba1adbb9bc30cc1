"""The counts file: a table with a row for each outcome of each setting.

What other formats keep in a header is JSON in one cell of the column ``origin``. The file thus
stays a plain table, which any program can read, sort or join to another.
"""

import json
import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from qgcore.data import Table, read_table, write_table
from qgcore.errors import InputError
from qgcore.qgrnn.counts.settings import (
    BASES,
    BITS,
    LOST,
    UNMEASURED,
    BitOrder,
    Settings,
    digits,
    spelt,
)
from qgcore.qgrnn.hamiltonians.terms import check_spins
from qgcore.storage import PathLike, check_format, reading, stamp
from qgcore.summaries import plain

FORMAT, VERSION = "qgcore counts", 1
COLUMNS = "time", "prepare_basis", "prepare_bits", "measure_basis", "outcome", "count"
MAX_RECORDED_STEPS = 10_000
MAX_COUNT = 10**12

_STEPS, _ORDER = ("steps", "trotter_steps", "n_steps", "step"), ("order", "trotter_order")
_ORIGIN = "origin"
_START = json.dumps({"format": FORMAT}).removesuffix("}")
_CURE = f"Get a whole copy or, to use the rows as they are, remove the column {_ORIGIN!r}."


def to_frame(
    settings: Settings, sources: np.ndarray, outcomes: np.ndarray, counts: np.ndarray
) -> pd.DataFrame:
    times, prepare_bases, bits, measure_bases, steps, orders = settings
    words = spelt(prepare_bases, BASES), spelt(bits, BITS), spelt(measure_bases, BASES)
    values = *(column[sources] for column in (times, *words)), spelt(outcomes, BITS), counts
    frame = pd.DataFrame(dict(zip(COLUMNS, values, strict=True)))
    return frame.assign(steps=steps[sources], order=orders[sources]) if steps.any() else frame


def write_counts(
    frame: pd.DataFrame, origin: Mapping, shots: np.ndarray, path: PathLike, *, force: bool
) -> None:
    columns = {str(name): cells.tolist() for name, cells in frame.items()}
    record = stamp(FORMAT, version=VERSION)
    record |= {"settings": origin, "least_shots": shots[shots > 0].min()}
    columns[_ORIGIN] = [json.dumps(plain(record))] + [""] * (len(frame) - 1)
    write_table(path, columns, force=force)


def read_counts(
    source: PathLike | pd.DataFrame, bit_order: BitOrder
) -> tuple[Settings, np.ndarray, np.ndarray, np.ndarray, dict[str, Any]]:
    """The settings; each row's setting, outcome and count; and the origin."""
    if isinstance(source, pd.DataFrame):
        table = Table.from_frame(source, "the table")
    else:
        table = read_table(source, expect=[*COLUMNS[1:-1], _ORIGIN], words=COLUMNS[1:-1])
    if not table.find(*COLUMNS):
        raise InputError(
            f"{table.name} is not a table of counts, which has the columns {', '.join(COLUMNS)}. "
            "`qg evolve` makes counts or snapshots from a graph."
        )
    time, prepare, bits, measure, outcome = map(table.require, COLUMNS[:-1])
    count = table.require("count", "counts")
    counts = table.integers(count, most=MAX_COUNT)
    if not (rows := np.flatnonzero(counts)).size:
        raise InputError(f"{table.name} holds no counts. Give each outcome seen a row.")
    used = {table.find(*names) for names in (_STEPS, _ORDER, [_ORIGIN])}
    used |= {time, prepare, bits, measure, outcome, count}
    if unused := [column for column in table.columns if column not in used]:
        warnings.warn(f"{table.name}: the columns {unused} are not used.", stacklevel=2)
    times = table.numbers(time)
    table.check(time, times >= 0, "is negative. Give the duration of the evolution.")

    n = len(table.words(prepare).names[0])
    words = (
        _bases(table, prepare, n, "XYZ"),
        _bits(table, bits, n, "01"),
        _bases(table, measure, n, BASES),
    )
    keys = pd.DataFrame(dict(enumerate([times, *(w[0] for w in words), *_trotter_steps(table)])))
    groups = keys.take(rows).groupby(keys.columns.tolist())
    times, *codes, steps, orders = (
        column.to_numpy() for _, column in groups.size().index.to_frame().items()
    )
    prepared, flipped, measured = (w[1][own] for w, own in zip(words, codes, strict=True))
    settings = Settings(times, prepared, flipped, measured, steps, orders)
    sources, (places, outcomes) = groups.ngroup().to_numpy(), _bits(table, outcome, n, BITS)
    outcomes = outcomes[places[rows], :: 1 if bit_order == "qgcore" else -1]
    if bit_order == "qiskit":
        settings = settings.on(slice(None, None, -1))
    if (is_unmeasured := settings.measure_bases == UNMEASURED).any():
        if (is_stray := (is_unmeasured[sources] & (outcomes != LOST)).any(axis=1)).any():
            problem = "a qubit with the basis I has an outcome, which is not used. Write - for it."
            warnings.warn(str(table.error(rows[is_stray.argmax()], problem)), stacklevel=2)
        outcomes[is_unmeasured[sources]] = LOST
    if (outcomes == LOST).all():
        raise InputError(f"No qubit has an outcome in {table.name}. Measure some in X, Y or Z.")

    recorded, least_shots = _origin(table)
    shots = np.bincount(sources, counts[rows]).astype(np.int64)[sources]
    if (is_short := shots < least_shots).any():
        raise table.error(
            rows[is_short.argmax()],
            f"this setting has {shots[is_short][0]:,} of the {least_shots:,} shots that were "
            f"taken, so the file is cut short or has lost rows. {_CURE}",
        )
    if least_shots and bit_order != "qgcore":
        raise InputError(f"qgcore wrote {table.name}, with qubit 0 leftmost. Drop --bit-order.")
    origin = {**recorded, "data": table.name}
    origin |= {} if bit_order == "qgcore" else {"bit_order": bit_order}
    return settings, sources, outcomes, counts[rows], origin


def _origin(table: Table) -> tuple[dict[str, Any], int]:
    """The recorded settings, and the fewest shots of any. Joined files keep what they share."""
    column = table.find(_ORIGIN)
    words = table.words(column, "").names if column else []
    # The column may be a user's own, and our cell may be cut anywhere.
    if not (cells := [word for word in words if word and _START.startswith(word[: len(_START)])]):
        return {}, 0
    with reading(table.name, FORMAT, _CURE):
        records = list(map(json.loads, cells))
        for record in records:
            check_format(record, FORMAT, VERSION, table.name)
        first, *others = (record["settings"].items() for record in records)
        shared = dict(item for item in first if all(item in other for other in others))
        return shared, min(int(record["least_shots"]) for record in records)


def _bases(table: Table, column: str, n_nodes: int, letters: str) -> tuple[np.ndarray, np.ndarray]:
    """As `_ranked` gives them."""
    codes, words = table.words(column)
    words = [word.upper() for word in words]
    is_spelt = np.array([not word.strip(letters) for word in words])
    named = f"{', '.join(letters[:-1])} and {letters[-1]}"
    table.check(column, is_spelt[codes], f"has a letter other than {named}. Correct it.")
    is_whole = np.array([len(word) == n_nodes for word in words])
    table.check(column, is_whole[codes], f"needs {n_nodes} letters, as the first basis has.")
    check_spins(n_nodes)
    return _ranked(codes, words, BASES)


def _bits(table: Table, column: str, n_nodes: int, alphabet: str) -> tuple[np.ndarray, np.ndarray]:
    """As `_ranked` gives them."""
    codes, words = table.words(column)
    words = [word.removesuffix(".0") for word in words]
    # A spreadsheet drops the leading zeros of a whole column, never of one cell.
    keeps_zeros = any(len(word) > 1 and word[0] == "0" for word in words)
    table.check(
        column,
        np.array(["E+" not in word.upper() for word in words])[codes],
        "was rounded by a spreadsheet, and its bits are lost. Use the original file, or import "
        "that column as text.",
    )
    allowed = alphabet.encode()
    is_spelt = np.array([bool(w) and not w.encode().translate(None, allowed) for w in words])
    lost = ", or - for no outcome" * ("-" in alphabet)
    table.check(column, is_spelt[codes], f"has a character other than 0 and 1{lost}. Correct it.")
    lengths = np.array(list(map(len, words)))
    # It also makes 0 of -00, so where any outcome is missing, a short cell could be either.
    is_text = keeps_zeros or any("-" in word for word in words)
    is_whole = lengths == n_nodes if is_text else lengths <= n_nodes
    table.check(column, is_whole[codes], f"needs {n_nodes} bits. Give each qubit one.")
    return _ranked(codes, [word.zfill(n_nodes) for word in words], BITS)


def _ranked(codes: np.ndarray, words: list[str], alphabet: str) -> tuple[np.ndarray, np.ndarray]:
    """Each cell's place among the distinct words in sorted order, and their `digits`."""
    places, distinct = pd.factorize(np.array(words, object), sort=True)
    return places[codes], digits(distinct.tolist(), alphabet)


def _trotter_steps(table: Table) -> tuple[np.ndarray, np.ndarray]:
    steps, orders = np.zeros(len(table)), np.full(len(table), 2.0)
    if column := table.find(*_STEPS):
        steps = table.numbers(column, default=0)
        is_valid = (steps % 1 == 0) & (steps >= 0) & (steps <= MAX_RECORDED_STEPS)
        table.check(column, is_valid, f"is not a whole number up to {MAX_RECORDED_STEPS:,}.")
    if order := table.find(*_ORDER):
        if not column:
            raise InputError(f"{table.name} gives a Trotter order but no steps. Add that column.")
        orders = np.where(steps > 0, table.numbers(order, default=2), 2)
        table.check(order, np.isin(orders, (1, 2, 4)), "is not 1, 2 or 4. Correct it.")
    return steps.astype(np.int64), orders.astype(np.int64)
