"""What learning a Hamiltonian returns."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar, Literal

import numpy as np

from qgcore.qgrnn.hamiltonians.ising import IsingGraph
from qgcore.qgrnn.hamiltonians.terms import Edge
from qgcore.storage import PathLike, staged, stamp
from qgcore.summaries import plain, table

Status = Literal["converged", "unexplained", "undetermined", "ambiguous"]


@dataclass(frozen=True, eq=False)
class HamiltonianFit:
    """The best graph that was found, and whether to believe it.

    Attributes:
        fields: h, of shape (n,).
        couplings: J, symmetric (n, n).
        transverse: g, of shape (n,): all 1 unless they were learned.
        edges: The pairs i < j whose coupling the data tells from zero.
        status: ``converged``; ``unexplained`` if no graph was found that explains the data;
            ``undetermined`` if the data leaves a direction open; ``ambiguous`` if a second, distant
            graph explains it as well.
        message: The status in a sentence, with the cure.
        history: The loss after each evaluation.
    """

    LOSS: ClassVar[str] = "1 − fidelity"

    fields: np.ndarray
    couplings: np.ndarray
    transverse: np.ndarray
    edges: list[Edge]
    status: Status
    message: str
    history: np.ndarray = field(repr=False)
    settings: Mapping[str, Any] = field(repr=False)

    @property
    def converged(self) -> bool:
        """Whether this graph explains the data, and no other was found or left open that does."""
        return self.status == "converged"

    @property
    def graph(self) -> IsingGraph:
        """The learned graph, with only its `edges`."""
        kept = np.zeros_like(self.couplings)
        for i, j in self.edges:
            kept[i, j] = kept[j, i] = self.couplings[i, j]
        return IsingGraph(self.fields, kept, self.transverse)

    def summary(self) -> dict[str, Any]:
        """Every attribute, as JSON data. An infinite error is None."""
        return plain({"converged": self.converged} | vars(self))

    def save(self, path: PathLike, *, force: bool = False) -> None:
        """Write `summary` as JSON."""
        stored = stamp("qgcore hamiltonian fit", "scipy") | self.summary()
        with staged(path, force=force) as draft:
            draft.write_text(json.dumps(stored, indent=1) + "\n")

    def __str__(self) -> str:
        kinds = ["fields", "transverse"] if self.settings.get("transverse") else ["fields"]
        nodes = [(i, *(self._cell(kind, i) for kind in kinds)) for i in range(len(self.fields))]
        edges = [(f"{i}–{j}", self._cell("couplings", (i, j))) for i, j in self.edges]
        parts = [
            table(["Node", "Field", "Transverse"][: 1 + len(kinds)], nodes),
            table(["Edge", "Coupling"], edges) if edges else "No coupling is told from zero.",
            f"Converged. {self.message}" if self.converged else f"Not converged: {self.status}.",
        ]
        return "\n\n".join(parts)

    def _cell(self, kind: str, index: int | Edge) -> str:
        return f"{getattr(self, kind)[index]: z.6f}"


@dataclass(frozen=True, eq=False)
class SnapshotFit(HamiltonianFit):
    """A `HamiltonianFit` to snapshots.

    Attributes:
        infidelity: The mean of 1 − F over the snapshots, under exact evolution.
        error: A bound on the error of any coefficient, to first order.
    """

    infidelity: float
    error: float


@dataclass(frozen=True, eq=False)
class CountsFit(HamiltonianFit):
    """A `HamiltonianFit` to counts. Its `edges` are those that are statistically significant.

    Attributes:
        field_errors, coupling_errors, transverse_errors: One standard error of each coefficient:
            0 if it was not learned, and infinite along a flat direction.
        p_value: Of the test of fit. Below 1e-4, the counts are ``unexplained``.
        depolarising: The fitted chance that a shot is pure noise, averaged over the settings.
        flip_rates: (n, 2): the fitted chance that a 0 reads as 1, and a 1 as 0.
    """

    LOSS: ClassVar[str] = "Half the deviance"

    field_errors: np.ndarray
    coupling_errors: np.ndarray
    transverse_errors: np.ndarray
    p_value: float
    depolarising: float
    flip_rates: np.ndarray

    def _cell(self, kind: str, index: int | Edge) -> str:
        errors = getattr(self, f"{kind.removesuffix('s')}_errors")
        return f"{getattr(self, kind)[index]: z.3f} ± {errors[index]:.3f}"
