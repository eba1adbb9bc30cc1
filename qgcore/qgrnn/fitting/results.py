"""What learning a Hamiltonian returns."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, ClassVar, Literal, NamedTuple

import numpy as np

from qgcore.ir import PauliString, PauliSum
from qgcore.qgrnn.hamiltonians.ising import IsingGraph
from qgcore.qgrnn.hamiltonians.terms import Edge, Terms
from qgcore.storage import PathLike, staged, stamp
from qgcore.summaries import plain, table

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
    pauli: str
    qubits: tuple[int, ...]
    value: float
    error: float

    @property
    def string(self) -> PauliString:
        return PauliString(self.pauli, self.qubits)


class Curve(NamedTuple):
    """One qubit's mean outcome, measured and fitted."""

    label: str
    times: np.ndarray
    measured: np.ndarray
    errors: np.ndarray
    fitted_times: np.ndarray
    fitted: np.ndarray


@dataclass(frozen=True, eq=False)
class HamiltonianFit:
    """The best Hamiltonian that was found, and whether to believe it.

    Attributes:
        model, coefficients: What was fitted. `terms` and `hamiltonian` give it string by string.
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
        """Whether this explains the data, and no other was found or left open that does."""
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
        """That of each ZZ, symmetric (n, n)."""
        return self._ising[1]

    @property
    def transverse(self) -> np.ndarray:
        """That of each X, of shape (n,)."""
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

    def tables(self) -> list[Rows]:
        """The header and the rows of each table that describes it."""
        by_place: dict[tuple[int, ...], dict[str, str]] = {}
        names = {"Z": "Field", "X": "Transverse", "ZZ": "Coupling"} if self.is_ising else {}
        for pauli, qubits, value, error in self.terms:
            by_place.setdefault(qubits, {})[names.get(pauli, pauli)] = self._cell(value, error)
        kept = set(self.edges if self.settings.get("families", True) else self.model.edges)
        nodes = {qubits: own for qubits, own in sorted(by_place.items()) if len(qubits) == 1}
        edges = {q: own for q, own in by_place.items() if q in kept or len(q) > 2}
        return _tabled({"Node": nodes, "Edge": edges})

    def __str__(self) -> str:
        parts = [table(*own) for own in self.tables()]
        parts += ["No coupling is told from zero."] * (not self.edges)
        end = f"Converged. {self.message}" if self.converged else f"Not converged: {self.status}."
        return "\n\n".join([*parts, f"It is assumed that {self.bit_order}.\n{end}"])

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


@dataclass(frozen=True, eq=False)
class CountsFit(HamiltonianFit):
    """A `HamiltonianFit` to counts. Its `edges` are those that are statistically significant.

    Attributes:
        errors: One standard error of each coefficient, which is infinite along a flat direction.
        p_value: Of the test of fit. Below 1e-4, the fit has not converged.
        dispersion: How many times more the counts scatter than shot noise explains, at the worst.
        leftover: For each qubit, the share of its signal that neither the fit nor chance explains.
        misfit: If the test fails, the ``qubits`` and ``times`` at which the fit is worst.
        omitted: The terms that would explain the most of that, each with its ``share``.
        undetermined: The names of the terms that the counts leave open.
        cluster_width: For a fit from marginals, the spins in its widest cluster.
        nuisances: Which of ``offset``, ``clock`` and ``decay`` were fitted. The others are 0.
        depolarising: The fitted chance that a shot is pure noise, averaged over the settings.
        flip_rates: (n, 2): the fitted chance that a 0 reads as 1, and a 1 as 0.
        time_offset, clock_error: Each with its error: t really lasts t + offset + error × t.
        dephasing, relaxation: Each qubit's 1/Tφ and 1/T1.
        rydberg: For that family, lists of ``omega``, ``delta`` and ``v``, with their errors.
        curves: For each qubit, its measured and fitted means.
    """

    LOSS: ClassVar[str] = "Half the deviance"
    _SHOWN = *HamiltonianFit._SHOWN, "field_errors", "coupling_errors", "transverse_errors"

    errors: np.ndarray
    p_value: float
    dispersion: float
    leftover: np.ndarray
    misfit: dict[str, Any] | None
    omitted: list[dict[str, Any]]
    undetermined: list[str]
    cluster_width: int | None
    nuisances: list[str]
    depolarising: float
    flip_rates: np.ndarray
    time_offset: tuple[float, float]
    clock_error: tuple[float, float]
    dephasing: np.ndarray
    dephasing_errors: np.ndarray
    relaxation: np.ndarray
    relaxation_errors: np.ndarray
    rydberg: dict[str, list[dict[str, Any]]] | None
    curves: dict[int, list[Curve]] = field(repr=False)

    @property
    def field_errors(self) -> np.ndarray:
        return self._ising_errors[0]

    @property
    def coupling_errors(self) -> np.ndarray:
        """0 for a coupling that was not learned."""
        return self._ising_errors[1]

    @property
    def transverse_errors(self) -> np.ndarray:
        return self._ising_errors[2]

    @cached_property
    def _ising_errors(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        errors = np.r_[self.errors[self.model.owners], np.zeros(len(self.model.fixed))]
        return self.model.arrange(errors)

    @property
    def _errors(self) -> np.ndarray:
        return self.errors

    def _cell(self, value: float, error: float) -> str:
        return with_error(value, error)

    def tables(self) -> list[Rows]:
        more: dict[str, dict] = {"Atom": {}, "Atoms": {}, "Qubit": {}, "Timing": {}}
        for key, title, name in ("omega", "Atom", "Ω"), ("delta", "Atom", "Δ"), ("v", "Atoms", "V"):
            for own in self.rydberg[key] if self.rydberg else ():
                cell = with_error(own["value"], own["error"])
                more[title].setdefault(own["qubits"], {})[name] = cell
        for qubit in range(self.model.n_nodes) if "decay" in self.nuisances else ():
            more["Qubit"][qubit,] = {
                "Dephasing": with_error(self.dephasing[qubit], self.dephasing_errors[qubit]),
                "Relaxation": with_error(self.relaxation[qubit], self.relaxation_errors[qubit]),
            }
        for name, timing in ("offset", self.time_offset), ("clock", self.clock_error):
            if name in self.nuisances:
                more["Timing"][name,] = {"Value": with_error(*timing)}
        return super().tables() + _tabled(more)


def _tabled(cells: dict[str, dict[tuple, dict[str, str]]]) -> list[Rows]:
    """From cells by their table's title, their row and their column."""
    tables = []
    for title, rows in cells.items():
        kinds = list(dict.fromkeys(kind for own in rows.values() for kind in own))
        body = [
            ["–".join(map(str, key)), *(own.get(k, "") for k in kinds)] for key, own in rows.items()
        ]
        tables += [([title, *kinds], body)] * bool(body)
    return tables


def with_error(value: float, error: float) -> str:
    """To three decimals, or as many as the error needs in any unit.

    >>> with_error(1.23456, 0.02), with_error(-0.000123456, 4e-6)
    (' 1.235 ± 0.020', '-0.0001235 ± 0.0000040')
    """
    decimals = max(3, 1 - int(np.floor(np.log10(error)))) if 0 < error < np.inf else 3
    return f"{value: z.{decimals}f} ± {error:.{decimals}f}"
