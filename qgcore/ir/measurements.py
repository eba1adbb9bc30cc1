"""What a circuit returns for each row. Qubit 0 is always leftmost and most significant."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, cast, get_args

from qgcore.errors import InputError, check_choice
from qgcore.ir.gates import as_qubits
from qgcore.ir.paulis import PauliSum

FidelityMethod = Literal["auto", "overlap", "uncompute", "swap"]


@dataclass(frozen=True, init=False)
class Expectation:
    """⟨O⟩ for each observable. Shape (rows, observables).

    An observable is a `PauliSum`, or a string with a letter for every qubit, such as ``"ZIX"``.
    """

    observables: tuple[str | PauliSum, ...]
    __match_args__ = ("paulis",)

    def __init__(self, paulis: str | PauliSum | Iterable[str | PauliSum]) -> None:
        observables = (paulis,) if isinstance(paulis, str | PauliSum) else tuple(paulis)
        strings = [each for each in observables if not isinstance(each, PauliSum)]
        if not observables or any(not isinstance(p, str) or p.strip("IXYZ") for p in strings):
            raise InputError(
                f"Observables are PauliSums, or strings in I, X, Y and Z, unlike {observables}."
            )
        object.__setattr__(self, "observables", observables)

    @cached_property
    def has_sums(self) -> bool:
        return any(isinstance(each, PauliSum) for each in self.observables)

    @property
    def paulis(self) -> tuple[str, ...]:
        """The observables, where all are strings, as they are in whatever a backend receives."""
        if self.has_sums:
            raise InputError("This takes single Pauli strings as observables, not a PauliSum.")
        return cast("tuple[str, ...]", self.observables)

    @property
    def sums(self) -> list[PauliSum]:
        """The observables, each as a `PauliSum`."""
        return [
            PauliSum.from_strings({each: 1}) if isinstance(each, str) else each
            for each in self.observables
        ]

    @classmethod
    def each_qubit(cls, letter: str, n_qubits: int) -> "Expectation":
        """One Pauli on each qubit in turn: ``each_qubit("Z", 2)`` measures ZI and IZ."""
        return cls(("I" * qubit + letter).ljust(n_qubits, "I") for qubit in range(n_qubits))


@dataclass(frozen=True, init=False)
class _Readout:
    qubits: tuple[int, ...]

    def __init__(self, qubits: int | Iterable[int]) -> None:
        object.__setattr__(self, "qubits", as_qubits(qubits))


class Probabilities(_Readout):
    """The probability of each outcome of ``qubits``, in the order given. Shape (rows, 2**k)."""


class Counts(_Readout):
    """Raw samples of ``qubits``, in the order given: for each row, ``{"011": count, ...}``."""


@dataclass(frozen=True)
class State:
    """The amplitudes, of shape (rows, 2**n).

    The global phase is exact, unless the backend needs gates or preparations decomposed.
    """


@dataclass(frozen=True)
class Fidelity:
    """|⟨target|ψ⟩|², of shape (rows,), where ``target`` names a state that is given at run time.

    ``overlap`` takes the inner product of state vectors. ``uncompute`` undoes the target's
    preparation and looks for all zeros. ``swap`` is the SWAP test on 2n + 1 qubits. ``auto`` is
    ``overlap`` where the backend gives exact states, else ``uncompute``.
    """

    target: str = "target"
    method: FidelityMethod = "auto"

    def __post_init__(self) -> None:
        check_choice("fidelity method", self.method, get_args(FidelityMethod))


Measurement = Expectation | Probabilities | Counts | State | Fidelity
"""What a circuit can return."""
