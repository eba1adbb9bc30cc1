"""Files of Pauli terms: ``pauli, qubits, value`` on each row."""

import re
import warnings
from collections.abc import Mapping

from qgcore.data import Table, parse_table, read_text, write_table
from qgcore.errors import InputError
from qgcore.ir import PauliString, PauliSum
from qgcore.qgrnn.hamiltonians.spelling import parse_string
from qgcore.qgrnn.hamiltonians.terms import MAX_SPINS, MAX_TERMS, check_spins
from qgcore.storage import PathLike

MAX_BYTES = 20_000_000

_PAULI, _QUBITS = ("pauli", "term", "string"), ("qubits", "qubit", "sites")
_VALUE, _TIE = ("value", "coefficient", "weight"), ("tie",)


def holds_terms(path: PathLike) -> bool:
    """Whether the file is a table of terms, and not an edge list."""
    cell = rf"(?im)(^|[,;|\t\"]) *({'|'.join(_PAULI)}) *([,;|\t\" ]|$)"
    return bool(re.search(cell, read_text(path, MAX_BYTES)[:10_000]))


def read_terms(path: PathLike) -> PauliSum:
    """Read a Hamiltonian from a table with the columns ``pauli``, ``value`` and, unless the strings
    say where they act, ``qubits``."""
    table, strings, n_qubits = _read_strings(path, None)
    column, values = table.require(*_VALUE), dict[PauliString, float]()
    for row, (string, value) in enumerate(zip(strings, table.numbers(column), strict=True)):
        if values.setdefault(string, value) != value:
            raise table.error(row, f"{string} has another value in an earlier row. Keep one.")
    for tied in _tied(table, strings):
        if others := [string for string in tied if values[string] != values[tied[0]]]:
            problem = f"{others[0]} is tied to {tied[0]}, and has another value. Correct one."
            raise table.error(strings.index(others[0]), problem)
    return PauliSum([(*string, value) for string, value in values.items()], n_qubits)


def read_unknowns(path: PathLike, n_qubits: int) -> list[tuple[PauliString, ...]]:
    """The strings of such a table, with those that share a name in the column ``tie`` together."""
    return _tied(*_read_strings(path, n_qubits)[:2])


def write_terms(
    hamiltonian: PauliSum,
    path: PathLike,
    *,
    errors: Mapping[PauliString, float] | None = None,
    force: bool = False,
) -> None:
    """Write a Hamiltonian as the CSV that `read_terms` reads, with any ``errors`` in a column of
    their own. A constant is left out."""
    terms = [term for term in hamiltonian if term.letters]
    columns: dict[str, list] = {
        "pauli": [term.letters for term in terms],
        "qubits": [" ".join(map(str, term.qubits)) for term in terms],
        "value": [term.coefficient for term in terms],
    }
    if terms and max(term.qubits[-1] for term in terms) < hamiltonian.n_qubits - 1:
        # Only a string with a letter for every qubit can tell of idle qubits at the end.
        columns["pauli"][0], columns["qubits"][0] = terms[0].string.dense(hamiltonian.n_qubits), ""
    if errors is not None:
        columns["error"] = [errors.get(term.string, 0.0) for term in terms]
    write_table(path, columns, force=force)


def _read_strings(path: PathLike, n_qubits: int | None) -> tuple[Table, list[PauliString], int]:
    names = _PAULI, _QUBITS, _VALUE, _TIE, ("error",)
    table = parse_table(read_text(path, MAX_BYTES), str(path), expect=[own[0] for own in names])
    words = table.text(table.require(*_PAULI)).tolist()
    if not 1 <= len(words) <= MAX_TERMS:
        raise InputError(f"{table.name} has {len(words):,} terms. Give from 1 to {MAX_TERMS:,}.")
    if unused := [c for c in table.columns if c not in {table.find(*own) for own in names}]:
        warnings.warn(f"{table.name}: the columns {unused} are not used.", stacklevel=2)
    places = table.text(column, "") if (column := table.find(*_QUBITS)) else [""] * len(words)
    dense = (len(w) for w, place in zip(words, places, strict=True) if w.isalpha() and not place)
    width, strings = n_qubits or next(dense, None), []
    for row, (word, place) in enumerate(zip(words, places, strict=True)):
        try:
            strings.append(parse_string(_placed(word, place), width))
        except InputError as error:
            raise table.error(row, str(error)) from error
        if strings[-1].qubits[-1] >= MAX_SPINS:
            raise table.error(row, f"{strings[-1]} is past the limit of {MAX_SPINS:,} qubits.")
    check_spins(width := width or 1 + max(string.qubits[-1] for string in strings))
    return table, strings, width


def _placed(word: str, place: str) -> str:
    """The letters, each with its qubit after it."""
    if not place:
        return word
    qubits = re.split(r"[\s,;:-]+", place.removesuffix(".0").strip("()[], "))
    if len(qubits) != len(word) or not all(qubit.isdecimal() for qubit in qubits):
        raise InputError(
            f"The term {word[:60]!r} needs one qubit number for each letter, unlike {place[:60]!r}."
        )
    return " ".join(letter + qubit for letter, qubit in zip(word, qubits, strict=True))


def _tied(table: Table, strings: list[PauliString]) -> list[tuple[PauliString, ...]]:
    names = table.text(column, "") if (column := table.find(*_TIE)) else [""] * len(strings)
    groups: dict[object, list[PauliString]] = {}
    for string, name in zip(strings, names, strict=True):
        groups.setdefault(name or string, []).append(string)
    return list(map(tuple, groups.values()))
