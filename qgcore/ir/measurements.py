"""What a circuit returns for each row. Qubit 0 is always leftmost and most significant."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal, get_args

from qgcore.errors import InputError, check_choice
from qgcore.ir.gates import as_qubits

FidelityMethod = Literal["auto", "overlap", "uncompute", "swap"]


@dataclass(frozen=True, init=False)
class Expectation:
    """⟨P⟩ for Pauli strings as wide as the circuit, such as ``"ZIX"``. Shape (rows, strings)."""

    paulis: tuple[str, ...]

    def __init__(self, paulis: str | Iterable[str]) -> None:
        paulis = (paulis,) if isinstance(paulis, str) else tuple(paulis)
        if not paulis or any(not isinstance(p, str) or set(p) - set("IXYZ") for p in paulis):
            raise InputError(f"Pauli strings are written in I, X, Y and Z, unlike {paulis}.")
        object.__setattr__(self, "paulis", paulis)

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
