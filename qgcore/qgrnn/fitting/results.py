"""What learning a Hamiltonian returns."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, Literal, NamedTuple

import numpy as np

from qgcore.ir import PauliString, PauliSum
from qgcore.qgrnn.hamiltonians.ising import IsingGraph
from qgcore.qgrnn.hamiltonians.terms import Edge, Terms
from qgcore.storage import PathLike, staged, stamp
from qgcore.summaries import Displayed, plain, table

if TYPE_CHECKING:
    import pandas as pd

Status = Literal["converged", "approximate", "unexplained", "undetermined", "ambiguous"]
Rows = tuple[list[str], list[list[str]]]

BIT_ORDERS = {
    "qgcore": "qubit 0 is leftmost",
    "qiskit": "qubit 0 is rightmost",
    "qiskit-outcomes": "qubit 0 is rightmost in outcomes, and leftmost in settings",
}

MOST_NODES_AS_MATRIX = 200
"""Past this, `HamiltonianFit.summary` gives the couplings only among the terms."""


class Term(NamedTuple):
    """A learned term: its letters, the qubits that they act on, its value and its error."""

    pauli: str
    qubits: tuple[int, ...]
    value: float
    error: float

    @property
    def string(self) -> PauliString:
        return PauliString(self.pauli, self.qubits)


@dataclass(frozen=True, eq=False)
class HamiltonianFit(Displayed):
    """The best Hamiltonian that was found, and whether to believe it.

    Attributes:
        model: The terms that were fitted, with their ties.
        coefficients: The model's values. `terms` and `hamiltonian` give them string by string.
        edges: The pairs i < j whose coupling the data tells from zero.
        status: ``converged``; ``approximate`` if it describes counts, but not to shot noise;
            ``unexplained`` if none was found that explains the data; ``undetermined`` if the data
            leaves a direction open; ``ambiguous`` if a second, distant one explains it as well.
        message: The status in a sentence, with the cure.
        history: The loss after each evaluation.
    """

    LOSS: ClassVar[str] = "1 − fidelity"
    _SHOWN: ClassVar[tuple[str, ...]] = "fields", "couplings", "transverse"

    model: Terms = field(repr=False)
    coefficients: np.ndarray
    edges: list[Edge]
    status: Status
    message: str
    history: np.ndarray = field(repr=False)
    settings: Mapping[str, Any] = field(repr=False)

    @property
    def converged(self) -> bool:
        """Whether this Hamiltonian explains the data, and no rival was found or left open."""
        return self.status == "converged"

    @cached_property
    def terms(self) -> list[Term]:
        """Each string that was learned, with its value and error."""
        owners = self.model.owners
        numbers = self.coefficients[owners].tolist(), self._errors[owners].tolist()
        return [Term(*s, *own) for s, *own in zip(self.model.strings, *numbers, strict=False)]

    @property
    def hamiltonian(self) -> PauliSum:
        """Every term, learned or fixed. Each SDK's ``to_…`` function converts it."""
        return self.model.hamiltonian(self.coefficients)

    @property
    def fields(self) -> np.ndarray:
        """The value of each Z, of shape (n,)."""
        return self._ising[0]

    @property
    def couplings(self) -> np.ndarray:
        """The value of each ZZ, as a symmetric (n, n) matrix."""
        return self._ising[1]

    @property
    def transverse(self) -> np.ndarray:
        """The value of each X, of shape (n,)."""
        return self._ising[2]

    @property
    def is_ising(self) -> bool:
        """Whether the model has only Z, ZZ and X, and so a `graph`."""
        return all(string.letters in ("Z", "ZZ", "X") for string in self.model.strings)

    @property
    def graph(self) -> IsingGraph:
        """The learned Ising graph, with only its `edges`."""
        kept = set(self.edges)
        terms = [t for t in self.hamiltonian if t.letters != "ZZ" or t.qubits in kept]
        return IsingGraph.from_hamiltonian(PauliSum(terms, self.model.n_nodes))

    @property
    def bit_order(self) -> str:
        """Where qubit 0 was taken to be. No data can tell a mirrored order."""
        return BIT_ORDERS[self.settings.get("bit_order", "qgcore")]

    def summary(self) -> dict[str, Any]:
        """Every attribute, as JSON data. An infinite error is None."""
        is_large = self.model.n_nodes > MOST_NODES_AS_MATRIX
        names = [name for name in self._SHOWN if not (is_large and name.startswith("coupling"))]
        hidden = "terms", "model", "coefficients", "errors", "curves"
        names += [
            "bit_order",
            *(name for name in vars(self) if name[0] != "_" and name not in hidden),
        ]
        found = {"converged": self.converged, "terms": [term._asdict() for term in self.terms]}
        return plain(found | {name: getattr(self, name) for name in names})

    def save(self, path: PathLike, *, force: bool = False) -> None:
        """Write `summary` as JSON."""
        stored = stamp("qgcore hamiltonian fit", "scipy") | self.summary()
        with staged(path, force=force) as draft:
            draft.write_text(json.dumps(stored, indent=1) + "\n")

    def to_frame(self) -> "pd.DataFrame":
        """A row for each learned term, with its ``pauli``, ``qubits``, ``value`` and ``error``."""
        import pandas as pd

        return pd.DataFrame(self.terms, columns=list(Term._fields))

    def tables(self) -> list[Rows]:
        """The header and the rows of each table that describes it."""
        by_place: dict[tuple[int, ...], dict[str, str]] = {}
        names = {"Z": "Field", "X": "Transverse", "ZZ": "Coupling"} if self.is_ising else {}
        for pauli, qubits, value, error in self.terms:
            by_place.setdefault(qubits, {})[names.get(pauli, pauli)] = self._cell(value, error)
        kept = set(self.edges if self.settings.get("families", True) else self.model.edges)
        nodes = {qubits: own for qubits, own in sorted(by_place.items()) if len(qubits) == 1}
        edges = {q: own for q, own in by_place.items() if q in kept or len(q) > 2}
        return as_tables({"Node": nodes, "Edge": edges})

    def __str__(self) -> str:
        parts = [table(*own) for own in self.tables()]
        parts += ["No coupling is told from zero."] * (not self.edges)
        end = f"Converged. {self.message}" if self.converged else f"Status: {self.status}."
        return "\n\n".join([*parts, "\n".join([*self._conventions(), end])])

    def _notes(self) -> list[str]:
        return [f"{self.status.capitalize()}. {self.message}", " ".join(self._conventions())]

    def _conventions(self) -> list[str]:
        return [f"It is assumed that {self.bit_order}."]

    @cached_property
    def _ising(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        return self.model.split(self.coefficients)

    @property
    def _errors(self) -> np.ndarray:
        return np.full(self.model.size, np.inf)

    def _cell(self, value: float, error: float) -> str:
        return f"{value: z.6f}"


@dataclass(frozen=True, eq=False)
class SnapshotFit(HamiltonianFit):
    """A `HamiltonianFit` to snapshots.

    Attributes:
        infidelity: The mean of 1 − F over the snapshots, under exact evolution.
        error: A bound on the error of any coefficient, to first order.
    """

    infidelity: float
    error: float

    @property
    def _errors(self) -> np.ndarray:
        return np.full(self.model.size, self.error)


def as_tables(cells: dict[str, dict[tuple, dict[str, str]]]) -> list[Rows]:
    """From cells by their table's title, their row and their column."""
    tables = []
    for title, rows in cells.items():
        kinds = list(dict.fromkeys(kind for own in rows.values() for kind in own))
        body = [
            ["–".join(map(str, key)), *(own.get(k, "") for k in kinds)] for key, own in rows.items()
        ]
        tables += [([title, *kinds], body)] * bool(body)
    return tables
