"""What learning a Hamiltonian from counts returns."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, ClassVar, NamedTuple

import numpy as np

from qgcore.qgrnn.fitting.results import HamiltonianFit, Rows, as_tables


class Curve(NamedTuple):
    """One qubit's mean outcome, measured and fitted."""

    label: str
    times: np.ndarray
    measured: np.ndarray
    errors: np.ndarray
    fitted_times: np.ndarray
    fitted: np.ndarray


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
        time_offset: By how much every evolution outlasts its stated time, and the error of that.
        clock_error: The same, as a share of the stated time.
        dephasing: Each qubit's 1/Tφ. Its errors are ``dephasing_errors``.
        relaxation: Each qubit's 1/T1. Its errors are ``relaxation_errors``.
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
        """One standard error of each of `fields`."""
        return self._ising_errors[0]

    @property
    def coupling_errors(self) -> np.ndarray:
        """One standard error of each of `couplings`, or 0 where it was not learned."""
        return self._ising_errors[1]

    @property
    def transverse_errors(self) -> np.ndarray:
        """One standard error of each of `transverse`, or 0 where it was not learned."""
        return self._ising_errors[2]

    @cached_property
    def _ising_errors(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        errors = np.r_[self.errors[self.model.owners], np.zeros(len(self.model.fixed))]
        return self.model.arrange(errors)

    @property
    def _errors(self) -> np.ndarray:
        return self.errors

    def _conventions(self) -> list[str]:
        fixed = " The X fields are fixed at 1, which sets that unit." * bool(self.model.fixed)
        return [
            f"Terms are in radians per unit of time.{fixed}",
            f"It is assumed that {self.bit_order} (see --bit-order).",
        ]

    def _cell(self, value: float, error: float) -> str:
        return with_error(value, error)

    def tables(self) -> list[Rows]:
        if self.status == "unexplained":  # The nuisances of a wrong model only soak up its misfit.
            return super().tables()
        more: dict[str, dict] = {"Atom": {}, "Atoms": {}, "Qubit": {}, "Timing": {}}
        for key, title, name in ("omega", "Atom", "Ω"), ("delta", "Atom", "Δ"), ("v", "Atoms", "V"):
            for own in self.rydberg[key] if self.rydberg else ():
                cell = with_error(own["value"], own["error"])
                more[title].setdefault(own["qubits"], {})[name] = cell
        for qubit in range(self.model.n_nodes) if "decay" in self.nuisances else ():
            more["Qubit"][qubit,] = {
                "Dephasing rate": with_error(self.dephasing[qubit], self.dephasing_errors[qubit]),
                "Relaxation rate": with_error(
                    self.relaxation[qubit], self.relaxation_errors[qubit]
                ),
            }
        for name, timing in ("offset", self.time_offset), ("clock", self.clock_error):
            if name in self.nuisances:
                more["Timing"][name,] = {"Value": with_error(*timing)}
        says_all = self.rydberg and self.is_ising  # Ω, Δ and V then repeat every term.
        return ([] if says_all else super().tables()) + as_tables(more)


def with_error(value: float, error: float) -> str:
    """To the second digit of the error, in any unit.

    >>> with_error(1.23456, 0.02), with_error(-0.000123456, 4e-6), with_error(3.21, 17.9)
    (' 1.235 ± 0.020', '-0.0001235 ± 0.0000040', ' 3 ± 18')
    """
    if error == np.inf:
        return " open"
    decimals = max(0, 1 - int(np.floor(np.log10(error)))) if error > 0 else 3
    return f"{value: z.{decimals}f} ± {error:.{decimals}f}"
