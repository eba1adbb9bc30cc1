"""From the searches on a system's independent parts to one result."""

from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np

from qgcore.ir import PauliString
from qgcore.qgrnn.counts.curves import curves_of
from qgcore.qgrnn.counts.estimate import FittedPoint
from qgcore.qgrnn.counts.local_search import SETTLED
from qgcore.qgrnn.counts.misfit import Misfit, Omitted, locate, omitted_terms
from qgcore.qgrnn.counts.results import CountsFit, Curve
from qgcore.qgrnn.counts.search import CountsSearch
from qgcore.qgrnn.counts.symmetries import mirrors
from qgcore.qgrnn.counts.verdict import Evidence, verdict
from qgcore.qgrnn.hamiltonians.terms import Edge, Terms

# An error bar means little once it spans this many radians in the longest time, or exceeds a
# typical coefficient. A record of many turns bears a share of its largest coefficient.
MOST_ERROR_PHASE, MOST_ERROR_SHARE = 0.15, 0.1


@dataclass(frozen=True, eq=False)
class Finding:
    """What one search found, for some ``nodes`` of the system."""

    search: CountsSearch
    estimate: FittedPoint
    nodes: np.ndarray
    edges: list[Edge]
    misfit: Misfit
    omitted: list[Omitted]

    @classmethod
    def of(
        cls,
        search: CountsSearch,
        estimate: FittedPoint,
        nodes: np.ndarray,
        n_tried: int,
    ) -> "Finding":
        misfit, omitted = locate(estimate.model, estimate.point), []
        if not estimate.explains and search.moved < SETTLED and search.model.settings.times.any():
            omitted = omitted_terms(estimate, search.experiment, misfit, search.rng)
        return cls(search, estimate, nodes, estimate.edges(n_tried), misfit, omitted)

    @property
    def is_unsettled(self) -> bool:
        return self.search.moved >= SETTLED

    @property
    def lacks_edge(self) -> bool:
        strings, edges = [own.string for own in self.omitted], self.estimate.model.terms.edges
        return any(len(s.qubits) == 2 and s.qubits not in edges for s in strings)

    @property
    def is_open(self) -> np.ndarray:
        search, estimate = self.search, self.estimate
        most = min(search.unit, MOST_ERROR_PHASE / search.longest)
        if search.spectrum:
            most = max(most, MOST_ERROR_SHARE * search.spectrum.top / 2)
        return estimate.errors > most

    @property
    def has_rough_decay(self) -> bool:
        """Whether decay that the counts show was put at the end of an evolution that it changes."""
        model = self.estimate.model
        if model.blocks[0].is_open or "decay" not in model.nuisances:
            return False
        rates, errors = self.nuisance("decay")
        # Rates cannot be negative, so chance alone lifts each by up to half its error.
        is_shown = rates.sum(axis=0) > errors.sum(axis=0) / 2 + 3 * np.linalg.norm(errors, axis=0)
        if model.terms.is_diagonal.all():  # Dephasing commutes with it.
            return bool(is_shown[1] and model.terms.edges)
        return bool(is_shown.any() or not self.search.spectrum)

    def nuisance(self, name: str) -> np.ndarray:
        """Its values and their errors, each as (qubits or 1, rates), in the data's unit of time."""
        model, estimate = self.estimate.model, self.estimate
        places = model.terms.size + np.arange(model.rates.size)[model.rates.parts[name]]
        both = np.array([estimate.point[places], np.linalg.norm(estimate.spread[places], axis=1)])
        unit = model.rates.longest ** {"decay": -1, "offset": 1, "clock": 0}[name]
        return unit * both.reshape(2, -1, min(2, len(places)))

    def placed(self, qubits: tuple[int, ...]) -> tuple[int, ...]:
        return tuple(self.nodes[list(qubits)].tolist())


def assemble(terms: Terms, findings: list[Finding], settings: dict[str, Any]) -> CountsFit:
    n, (values, errors) = terms.n_nodes, np.zeros((2, terms.size))
    is_open, is_disputed = np.zeros((2, terms.size), bool)
    decay, flips, leftover = np.zeros((2, n, 2)), np.zeros((n, 2)), np.zeros(n)
    curves: dict[int, list[Curve]] = {}
    atoms: dict[str, list[dict[str, Any]]] = {"omega": [], "delta": [], "v": []}
    owners = dict(zip(terms.strings, terms.owners, strict=False))
    is_rydberg = "rydberg" in settings["families"]
    for own in findings:
        estimate, model, search = own.estimate, own.estimate.model, own.search
        signs = _repulsive_signs(estimate) if is_rydberg else np.ones(model.terms.size)
        sources = model.terms.owners
        placed = (PauliString(s.letters, own.placed(s.qubits)) for s in model.terms.strings)
        places = [owners[string] for string in islice(placed, len(sources))]
        values[places] = (signs * estimate.coefficients)[sources]
        errors[places], is_open[places] = estimate.errors[sources], own.is_open[sources]
        is_disputed[places] = search.is_disputed(estimate)[sources]
        decay[:, own.nodes], leftover[own.nodes] = own.nuisance("decay"), own.misfit.leftover
        flips[own.nodes] = model.rates.misreadings(model.split(estimate.point)[1])
        series = search.spectrum.series if search.spectrum else []
        curves |= zip(
            own.nodes.tolist(), curves_of(estimate, search.experiment, series), strict=True
        )
        for name, rows in _as_atoms(own, signs).items() if is_rydberg else ():
            atoms[name] += rows

    estimates = [own.estimate for own in findings]
    missed = [own for own in findings if not own.estimate.explains] or findings
    worst = max(
        missed, key=lambda own: (sum(o.share for o in own.omitted), own.misfit.leftover.max())
    )
    omitted = [
        o._replace(string=PauliString(o.string[0], worst.placed(o.string[1])))
        for o in worst.omitted
    ]
    p_value = min(1.0, len(findings) * min(e.goodness.p_value for e in estimates))
    evidence = Evidence(
        terms,
        p_value=p_value,
        explains=p_value >= max(e.least_p_value for e in estimates),
        dispersion=max(e.goodness.by_view.max(initial=e.goodness.dispersion) for e in estimates),
        leftover=float(leftover.max()),
        misfit=worst.misfit._replace(qubits=worst.placed(worst.misfit.qubits)),
        omitted=omitted,
        is_open=is_open,
        is_disputed=is_disputed,
        unsettled_width=max(own.search.cluster_width * own.is_unsettled for own in findings),
        is_record=worst.search.spectrum is not None,
        is_rydberg=is_rydberg,
        has_rough_decay=any(own.has_rough_decay for own in findings),
    )
    offset, clock = (
        np.array([own.nuisance(name)[:, 0, 0] for own in findings]) for name in ("offset", "clock")
    )
    first = estimates[0].model
    return CountsFit(
        terms,
        values,
        sorted(own.placed(edge) for own in findings for edge in own.edges),  # type: ignore[misc]
        *verdict(evidence),
        history=np.array(worst.search.history),
        settings=settings,
        errors=errors,
        p_value=evidence.p_value,
        dispersion=float(evidence.dispersion),
        leftover=leftover,
        misfit=None
        if evidence.explains
        else {"qubits": evidence.misfit.qubits, "times": evidence.misfit.times},
        omitted=[
            {"pauli": s.letters, "qubits": s.qubits, "value": value, "share": share}
            for s, value, share in omitted
        ],
        undetermined=np.compress(is_open, terms.names).tolist(),
        cluster_width=None if first.is_whole else findings[0].search.cluster_width,
        nuisances=sorted(frozenset().union(*(e.model.nuisances for e in estimates))),
        depolarising=float(
            np.mean(
                [
                    e.model.rates.depolarising(e.model.split(e.point)[1], e.model.settings)
                    for e in estimates
                ]
            )
        ),
        flip_rates=flips,
        time_offset=_pooled(offset),
        clock_error=_pooled(clock),
        dephasing=decay[0, :, 0],
        dephasing_errors=decay[1, :, 0],
        relaxation=decay[0, :, 1],
        relaxation_errors=decay[1, :, 1],
        rydberg=atoms if is_rydberg else None,
        curves=curves,
    )


def _pooled(parts: np.ndarray) -> tuple[float, float]:
    """The mean of the parts' values, and its error."""
    return float(parts[:, 0].mean()), float(np.linalg.norm(parts[:, 1]) / len(parts))


def _repulsive_signs(estimate: FittedPoint) -> np.ndarray:
    """Of the signs that the counts cannot see, those that make V and Ω positive."""
    model, ones = estimate.model, np.ones(estimate.model.terms.size)
    images, is_exact = mirrors(model.terms, model.settings, ones, model.terms.edges, 0)
    wishes = [{"ZZ": 1e3, "X": 1}.get(tied[0].letters, 0) for tied in model.terms.unknowns]
    signs, pulls = ones, wishes * estimate.coefficients
    for image in [*images[is_exact]] * 2:
        if pulls @ (signs * image) > pulls @ signs:
            signs = signs * image
    return signs


def _as_atoms(finding: Finding, signs: np.ndarray) -> dict[str, list[dict[str, Any]]]:
    """Ω, Δ and V of (Ω/2)·X − Δ·n + V·n·n, where n = (1 − Z)/2."""
    estimate, terms = finding.estimate, finding.estimate.model.terms
    # A value and its spread change alike, so they share a row.
    rows = signs[:, None] * np.c_[estimate.coefficients, estimate.spread[: terms.size]]
    found: dict[str, dict[tuple[int, ...], Any]] = {"omega": {}, "delta": {}, "v": {}}
    for (letters, qubits), row in zip(terms.strings, rows[terms.owners], strict=False):
        if letters == "X":
            found["omega"][qubits] = 2 * row
        elif letters == "ZZ":
            found["v"][qubits] = 4 * row
        for qubit in qubits if letters in ("Z", "ZZ") else ():
            found["delta"][qubit,] = found["delta"].get((qubit,), 0) + 2 * row
    return {
        name: [
            {
                "qubits": finding.placed(qubits),
                "value": float(row[0]),
                "error": float(np.linalg.norm(row[1:])),
            }
            for qubits, row in own.items()
        ]
        for name, own in found.items()
    }
