"""Measurement counts, with the settings that produced them, and their CSV file."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from qgcore.data import Table, read_table, write_table
from qgcore.errors import InputError
from qgcore.qgrnn.terms import check_nodes
from qgcore.storage import PathLike

BASES = "XYZ"
COLUMNS = "time", "prepare_basis", "prepare_bits", "measure_basis", "outcome", "count"
MAX_RECORDED_STEPS = 10_000
MAX_COUNT = 10**12


class Settings(NamedTuple):
    """A row for each setting. Bases index `BASES`, and bit 0 is the +1 eigenstate."""

    times: np.ndarray
    prepare_bases: np.ndarray
    prepare_bits: np.ndarray
    measure_bases: np.ndarray
    steps: np.ndarray
    """Trotter steps, or 0 where the evolution was exact."""
    orders: np.ndarray

    def take(self, rows: np.ndarray | slice) -> "Settings":
        return Settings(*(column[rows] for column in self))


@dataclass(frozen=True, eq=False)
class Experiment:
    """Setting ``sources[k]`` gave ``outcomes[k]`` (qubit 0 most significant) ``counts[k]`` times.

    `run_experiment` makes one, and `load` reads one.
    """

    settings: Settings = field(repr=False)
    sources: np.ndarray = field(repr=False)
    outcomes: np.ndarray = field(repr=False)
    counts: np.ndarray = field(repr=False)
    origin: Mapping[str, Any] = field(default_factory=dict)

    @property
    def n_nodes(self) -> int:
        return self.settings.prepare_bases.shape[1]

    def to_frame(self) -> pd.DataFrame:
        """The file's columns, with a row for each outcome that was seen."""
        times, prepare_bases, bits, measure_bases, steps, orders = self.settings
        words = _spelt(prepare_bases, BASES), _spelt(bits, "01"), _spelt(measure_bases, BASES)
        outcomes = [f"{outcome:0{self.n_nodes}b}" for outcome in self.outcomes.tolist()]
        values = *(column[self.sources] for column in (times, *words)), outcomes, self.counts
        frame = pd.DataFrame(dict(zip(COLUMNS, values, strict=True)))
        if steps.any():
            return frame.assign(steps=steps[self.sources], order=orders[self.sources])
        return frame

    def save(self, path: PathLike, *, force: bool = False) -> None:
        """Write `to_frame` as CSV."""
        columns = {str(name): cells.tolist() for name, cells in self.to_frame().items()}
        write_table(path, columns, force=force)

    @classmethod
    def load(cls, source: "PathLike | pd.DataFrame | Experiment") -> "Experiment":
        """Read a CSV file or DataFrame with `COLUMNS`, and optionally ``steps`` and ``order``.

        Rows may come in any order, and those with the same setting and outcome add up.
        """
        if isinstance(source, Experiment):
            return source
        if isinstance(source, pd.DataFrame):
            table = Table.from_frame(source, "the table")
        else:
            table = read_table(source, expect=[*COLUMNS, "steps", "order"])
        time, prepare, bits, measure, outcome = map(table.require, COLUMNS[:-1])
        counts = table.integers(table.require("count", "counts"), most=MAX_COUNT)
        if not counts.any():
            raise InputError(f"{table.name} holds no counts. Give each outcome seen a row.")
        times = table.numbers(time)
        table.check(time, times >= 0, "is negative. Give the duration of the evolution.")

        n = int(pd.Series([*table.text(prepare), *table.text(measure)]).str.len().mode()[0])
        check_nodes(n)
        columns = (
            times,
            _bases(table, prepare, n),
            _bits(table, bits, n),
            _bases(table, measure, n),
        )
        keys = np.column_stack([*columns, *_trotter_steps(table)])[counts > 0]
        distinct, sources = np.unique(keys, axis=0, return_inverse=True)
        times, *whole = distinct.T
        prepared, flipped, measured, steps, orders = np.array(whole, np.int64)
        words = _digits(prepared, 3, n), _digits(flipped, 2, n), _digits(measured, 3, n)
        seen = _bits(table, outcome, n)[counts > 0], counts[counts > 0]
        return cls(Settings(times, *words, steps, orders), sources, *seen, {"data": table.name})


def _bases(table: Table, column: str, n_nodes: int) -> np.ndarray:
    """Each cell as a number in base 3."""

    def problem(word: str) -> str | None:
        if word.upper().strip(BASES):
            return "has a letter other than X, Y and Z. Correct it."
        if len(word) != n_nodes:
            return f"has {len(word)} letters, and most rows have {n_nodes}. Give each qubit one."
        return None

    codes, words = _checked(table, column, problem)
    digits = str.maketrans(BASES, "012")
    return np.array([int(word.upper().translate(digits), 3) for word in words])[codes]


def _bits(table: Table, column: str, n_nodes: int) -> np.ndarray:
    """Each cell as a binary number."""
    # A spreadsheet drops the leading zeros of a whole column, never of one cell.
    keeps_zeros = any(_is_padded(word.removesuffix(".0")) for word in set(table.text(column)))

    def problem(word: str) -> str | None:
        if "E+" in word.upper():
            return (
                "was rounded by a spreadsheet, and its bits are lost. Use the original file, or "
                "import that column as text."
            )
        if not (word := word.removesuffix(".0")) or word.strip("01"):
            return "has a character other than 0 and 1. Correct it."
        if len(word) > n_nodes or (len(word) < n_nodes and keeps_zeros):
            return f"has {len(word)} bits, and there are {n_nodes} qubits. Give each qubit one."
        return None

    codes, words = _checked(table, column, problem)
    return np.array([int(word.removesuffix(".0"), 2) for word in words])[codes]


def _is_padded(word: str) -> bool:
    return len(word) > 1 and word[0] == "0"


def _checked(
    table: Table, column: str, problem: Callable[[str], str | None]
) -> tuple[np.ndarray, list[str]]:
    codes, words = pd.factorize(table.text(column))
    for code, word in enumerate(words):
        if fault := problem(word):
            table.check(column, codes != code, fault)
    return codes, list(words)


def _trotter_steps(table: Table) -> tuple[np.ndarray, np.ndarray]:
    steps, orders = np.zeros(len(table)), np.full(len(table), 2.0)
    if column := table.find("steps", "trotter_steps", "n_steps", "step"):
        steps = table.numbers(column, default=0)
        is_valid = (steps % 1 == 0) & (steps >= 0) & (steps <= MAX_RECORDED_STEPS)
        table.check(column, is_valid, f"is not a whole number up to {MAX_RECORDED_STEPS:,}.")
    if order := table.find("order", "trotter_order"):
        if not column:
            raise InputError(f"{table.name} gives a Trotter order but no steps. Add that column.")
        orders = np.where(steps > 0, table.numbers(order, default=2), 2)
        table.check(order, np.isin(orders, (1, 2, 4)), "is not 1, 2 or 4. Correct it.")
    return steps, orders


def _digits(numbers: np.ndarray, base: int, width: int) -> np.ndarray:
    return numbers[:, None] // base ** np.arange(width)[::-1] % base


def _spelt(digits: np.ndarray, alphabet: str) -> np.ndarray:
    return np.array(["".join(row) for row in np.array(list(alphabet))[digits]])
