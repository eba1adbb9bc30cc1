"""Sums of Pauli strings: the one form of a Hamiltonian and of an observable."""

import math
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import pairwise
from numbers import Complex, Real
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from qgcore.errors import InputError, check_count
from qgcore.ir.angles import Angle
from qgcore.ir.gates import Gate, as_qubits
from qgcore.ir.operations import Repeat
from qgcore.summaries import Displayed, counted

if TYPE_CHECKING:
    import pandas as pd

MAX_DENSE_QUBITS = 13


class PauliString(NamedTuple):
    """Letters other than I, on qubits in rising order. The identity has none."""

    letters: str
    qubits: tuple[int, ...]

    @classmethod
    def on(cls, letters: str, qubits: int | Iterable[int]) -> "PauliString":
        """The string with these letters on these qubits, which may come in any order."""
        qubits = tuple(qubits) if isinstance(qubits, Iterable) else (qubits,)
        if not isinstance(letters, str) or letters.strip("IXYZ") or len(letters) != len(qubits):
            raise InputError(
                f"A Pauli string has one of I, X, Y and Z for each of its qubits, unlike "
                f"{letters!r} on {qubits}."
            )
        pairs = zip(as_qubits(qubits) if qubits else (), letters, strict=True)
        acting = sorted(pair for pair in pairs if pair[1] != "I")
        return cls("".join(letter for _, letter in acting), tuple(qubit for qubit, _ in acting))

    @classmethod
    def from_dense(cls, letters: str) -> "PauliString":
        """The string from a letter for every qubit, such as ``"ZIX"``."""
        qubits = tuple(found.start() for found in re.finditer("[^I]", letters))
        return cls.on(letters.replace("I", ""), qubits)

    def dense(self, n_qubits: int) -> str:
        """A letter for every qubit, with qubit 0 leftmost."""
        letters = ["I"] * n_qubits
        for letter, qubit in zip(*self, strict=True):
            letters[qubit] = letter
        return "".join(letters)

    def __str__(self) -> str:
        return " ".join(f"{letter}{qubit}" for letter, qubit in zip(*self, strict=True)) or "I"


class PauliTerm(NamedTuple):
    """One term of a `PauliSum`: a coefficient times these letters on these qubits."""

    letters: str
    qubits: tuple[int, ...]
    coefficient: float

    @property
    def string(self) -> PauliString:
        return PauliString(self.letters, self.qubits)


@dataclass(frozen=True, init=False)
class PauliSum(Displayed):
    """Σ coefficient · string, from terms of the form ``(letters, qubits, coefficient)``.

    Coefficients are real. Equal strings are merged, and the terms otherwise keep their order.

    >>> h = PauliSum([("ZZ", (0, 1), 0.8), ("X", (0,), 1.0)], n_qubits=2)
    >>> print(h - 2 * PauliSum.from_strings({"XI": 1}))
    0.8·Z0 Z1 − 1·X0
    """

    terms: tuple[PauliTerm, ...]
    n_qubits: int

    def __init__(
        self, terms: Iterable[tuple[str, int | Iterable[int], complex]], n_qubits: int | None = None
    ) -> None:
        merged: dict[PauliString, float] = {}
        for term in terms:
            if isinstance(term, str) or not isinstance(term, Iterable) or len(term) != 3:
                raise InputError(
                    f"A term is (letters, qubits, coefficient), such as ('ZZ', (0, 1), 0.8), not "
                    f"{term!r}. PauliSum.from_strings takes a letter for every qubit."
                )
            string = PauliString.on(*term[:2])
            merged[string] = merged.get(string, 0.0) + _real(term[2], string)
        needed = 1 + max((qubit for string in merged for qubit in string.qubits), default=0)
        n_qubits = needed if n_qubits is None else n_qubits
        check_count("The sum's number of qubits", n_qubits, least=needed)
        object.__setattr__(self, "terms", tuple(PauliTerm(*s, c) for s, c in merged.items()))
        object.__setattr__(self, "n_qubits", int(n_qubits))

    @classmethod
    def from_strings(cls, coefficients: Mapping[str, complex]) -> "PauliSum":
        """The sum from strings with a letter for every qubit: ``{"ZZI": 0.8, "IIX": 1}``."""
        widths = set(map(len, coefficients))
        if len(widths) != 1:
            raise InputError(f"The strings must have one length, not {sorted(widths)}.")
        terms = [(*PauliString.from_dense(text), value) for text, value in coefficients.items()]
        return cls(terms, widths.pop())

    def matrix(self) -> np.ndarray:
        """The dense matrix, with qubit 0 most significant."""
        check_count("A dense matrix's number of qubits", self.n_qubits, most=MAX_DENSE_QUBITS)
        states = np.arange(2**self.n_qubits)
        total = np.zeros((len(states), len(states)), complex)
        for letters, qubits, coefficient in self:
            bits = [(1 << self.n_qubits - 1 - q, c) for q, c in zip(qubits, letters, strict=True)]
            flips, signs = (sum(bit for bit, c in bits if c in kind) for kind in ("XY", "YZ"))
            phases = 1j ** letters.count("Y") * (-1.0) ** np.bitwise_count(states & signs)
            total[states ^ flips, states] += coefficient * phases
        return total

    def evolution(self, time: Angle, steps: int = 1, order: int = 2) -> Repeat:
        """exp(−i·time·H) in Trotter steps of the first or second order, up to a global phase."""
        return trotter_steps({t.string: t.coefficient * time for t in self}, steps, order)

    def to_frame(self) -> "pd.DataFrame":
        """A row for each term: its ``pauli`` letters, their ``qubits`` and its ``value``."""
        import pandas as pd

        return pd.DataFrame(self.terms, columns=["pauli", "qubits", "value"])

    def _notes(self) -> list[str]:
        return [
            f"A sum of {counted(len(self), 'Pauli term')} on {counted(self.n_qubits, 'qubit')}."
        ]

    def __iter__(self) -> Iterator[PauliTerm]:
        return iter(self.terms)

    def __len__(self) -> int:
        return len(self.terms)

    def __add__(self, other: "PauliSum | float") -> "PauliSum":
        if isinstance(other, Real):
            return PauliSum([*self, ("", (), other)], self.n_qubits) if other else self
        if not isinstance(other, PauliSum):
            return NotImplemented
        return PauliSum([*self, *other], max(self.n_qubits, other.n_qubits))

    def __mul__(self, factor: float) -> "PauliSum":
        if not isinstance(factor, Real):
            return NotImplemented
        return PauliSum([(*term.string, factor * term.coefficient) for term in self], self.n_qubits)

    def __neg__(self) -> "PauliSum":
        return self * -1

    def __sub__(self, other: "PauliSum | float") -> "PauliSum":
        return self + -other

    __radd__ = __add__
    __rmul__ = __mul__
    __array_ufunc__ = None  # A NumPy number would otherwise take the sum for a sequence.

    def __str__(self) -> str:
        text = " + ".join(f"{term.coefficient:.6g}·{term.string}" for term in self)
        return text.replace("+ -", "− ") or "0"


def pauli_rotation(letters: str, qubits: int | Iterable[int], angle: Angle) -> Gate:
    """exp(−i·angle·P/2) for any Pauli string P.

    >>> pauli_rotation("XIYZ", range(4), 0.5)
    Gate(name='rxyz', qubits=(0, 2, 3), angle=0.5)
    """
    string = PauliString.on(letters, qubits)
    if not string.letters:
        raise InputError("A rotation about the identity is only a global phase. Leave it out.")
    return Gate(f"r{string.letters.lower()}", string.qubits, angle)


def to_z_basis(string: PauliString) -> list[Gate]:
    """Gates after which Z on the string's qubits stands for the string."""
    pairs = zip(*string, strict=True)
    return [Gate({"X": "h", "Y": "sx"}[letter], q) for letter, q in pairs if letter != "Z"]


def onto_last_qubit(string: PauliString) -> list[Gate]:
    """Gates after which Z on the string's last qubit alone stands for the string."""
    return to_z_basis(string) + [Gate("cx", pair) for pair in pairwise(string.qubits)]


def trotter_steps(phases: Mapping[PauliString, Angle], steps: int = 1, order: int = 2) -> Repeat:
    """exp(−i·Σ phase·string), as `PauliSum.evolution` gives it. Each phase may hold parameters."""
    check_count("steps", steps)
    check_count("order", order, most=2)
    outer, *inner = _commuting_blocks(phases)

    def turns(block: list[PauliString], share: float) -> list[Gate]:
        step = 2 * share / steps
        return [Gate(f"r{s.letters.lower()}", s.qubits, step * phases[s]) for s in block]

    if order == 1 or not inner:
        return Repeat((gate for block in (outer, *inner) for gate in turns(block, 1)), steps)
    halves = [gate for block in inner[:-1] for gate in turns(block, 0.5)]
    middle, edge = [*halves, *turns(inner[-1], 1), *reversed(halves)], turns(outer, 0.5)
    # Where two steps meet, their halves of the outer block are one.
    return Repeat([*edge, Repeat(middle + turns(outer, 1), steps - 1), *middle, *edge], 1)


def _commuting_blocks(strings: Iterable[PauliString]) -> list[list[PauliString]]:
    """At least one block, each of strings that agree on every qubit. The diagonal one is last."""
    blocks: list[tuple[dict[int, str], list[PauliString]]] = []
    diagonal = []
    for string in strings:
        if string.letters.strip("Z"):
            letters = dict(zip(string.qubits, string.letters, strict=True))
            fitting = (b for b in blocks if all(b[0].get(q, c) == c for q, c in letters.items()))
            if not (block := next(fitting, None)):
                blocks.append(block := ({}, []))
            block[0].update(letters)
            block[1].append(string)
        elif string.letters:
            diagonal.append(string)
    return [block for _, block in blocks] + [diagonal] * bool(diagonal or not blocks)


def _real(coefficient: object, string: PauliString) -> float:
    if isinstance(coefficient, Complex):
        real, imaginary = complex(coefficient).real, complex(coefficient).imag
        if math.isfinite(real) and abs(imaginary) <= 1e-12 * max(1, abs(real)):
            return real
    raise InputError(
        f"The coefficient of {string} must be a finite real number, not {coefficient!r}."
    )
