"""How users write terms: as named families, and as Pauli strings."""

import re
from itertools import product
from typing import NamedTuple

from qgcore.errors import InputError
from qgcore.ir import PauliString

MAX_LETTERS = 6

_SPARSE = re.compile(r"([IXYZ]_?\d{1,9}[\s*]*)+")


class Family(NamedTuple):
    fields: str
    """The letters on each qubit."""
    couplings: tuple[str, ...]
    """The strings on each edge."""


FAMILIES = {
    "ising": Family("ZX", ("ZZ",)),
    "rydberg": Family("ZX", ("ZZ",)),
    "diagonal": Family("Z", ("ZZ",)),
    "xy": Family("ZXY", ("XX", "YY")),
    "xyz": Family("ZXY", ("XX", "YY", "ZZ")),
    "all": Family("ZXY", tuple(map("".join, product("XYZ", repeat=2)))),
}


def parse_string(text: str, n_nodes: int | None) -> PauliString:
    """A string with a letter for every qubit, or with each letter's qubit after it.

    >>> parse_string("ZIX", 3) == parse_string("x2 z0", 3)
    True
    """
    word = text.strip().upper()
    if _SPARSE.fullmatch(word):
        letters, numbers = "".join(re.findall("[IXYZ]", word)), re.findall(r"\d+", word)
        qubits = list(map(int, numbers))
        if len(set(qubits)) < len(qubits):
            raise InputError(f"The term {text[:60]!r} names a qubit twice. Give each one letter.")
        if n_nodes is not None and max(qubits) >= n_nodes:
            raise InputError(f"The term {text[:60]!r} is outside the qubits 0 to {n_nodes - 1}.")
        string = PauliString.on(letters, qubits)
    elif not word or word.strip("IXYZ"):
        raise InputError(
            f"{text[:60]!r} is not a term. Write a Pauli string, such as IZX or Z1X2, or a family: "
            f"{', '.join(FAMILIES)}."
        )
    elif n_nodes not in (None, len(word)):
        raise InputError(
            f"The term {text[:60]!r} needs a letter for each of the {n_nodes} qubits. Fill the "
            "gaps with I, or number its qubits, as in Z0Z1."
        )
    else:
        string = PauliString.from_dense(word)
    if not 1 <= len(string.letters) <= MAX_LETTERS:
        raise InputError(
            f"A term acts on 1 to {MAX_LETTERS} qubits, unlike {text[:60]!r}. Leave it out."
        )
    return string
