"""Learning a Hamiltonian from counts by maximum likelihood, with its errors and a verdict."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from qgcore.backends import Backend, get_backend
from qgcore.errors import InputError, check_choice
from qgcore.ir import PauliSum
from qgcore.progress import report
from qgcore.qgrnn.counts import lindblad, screening
from qgcore.qgrnn.counts.experiment import Experiment
from qgcore.qgrnn.counts.findings import Finding, assemble
from qgcore.qgrnn.counts.likelihood import Likelihood
from qgcore.qgrnn.counts.local_search import MOST_BASE_WIDTH, LocalSearch
from qgcore.qgrnn.counts.measuring import MAX_CELLS, MAX_WHOLE_NODES, check_size, fits_whole
from qgcore.qgrnn.counts.rates import NUISANCES
from qgcore.qgrnn.counts.results import CountsFit
from qgcore.qgrnn.counts.search import CountsSearch
from qgcore.qgrnn.counts.settings import BitOrder
from qgcore.qgrnn.counts.spectrum import Spectrum
from qgcore.qgrnn.counts.symmetries import parts_of
from qgcore.qgrnn.counts.tallies import columns_of
from qgcore.qgrnn.counts.whole_search import WholeSearch
from qgcore.qgrnn.fitting.simulators import check_exact
from qgcore.qgrnn.hamiltonians.models import EdgesLike, ModelChoice, TermsLike
from qgcore.qgrnn.hamiltonians.terms import Terms
from qgcore.seeds import random_stream
from qgcore.storage import PathLike

if TYPE_CHECKING:
    import pandas as pd

WHOLE_NODES = 10
"""Up to here the full likelihood is quick."""
MAX_TIME = 100
MAX_DEGREE = 16
UNLIKE_ATOMS = 18.4
"""The χ² of two parameters that chance passes once in 10,000 times."""


def learn_from_counts(
    data: "Experiment | PathLike | pd.DataFrame",
    backend: str | Backend = "native",
    *,
    terms: TermsLike = "ising",
    edges: EdgesLike = None,
    tie: str | Iterable[str] = (),
    transverse: bool = False,
    bit_order: BitOrder = "qgcore",
    nuisances: str | Iterable[str] = (),
    marginals: bool | None = None,
    start: PauliSum | None = None,
    seed: int | None = 0,
) -> CountsFit:
    """The likeliest Hamiltonian, allowing for noise, decay and errors of timing.

    Args:
        data: What `run_experiment` returned, or a file or table that `Experiment.load` reads.
        backend: The exact simulator that computes the model's probabilities.
        terms: Families (``ising``, ``diagonal``, ``xy``, ``xyz``, ``rydberg``, ``all``) and strings
            such as ``"IX,ZX"`` or ``"Z0Z1=Z1Z2"``; a file of terms; or a `PauliSum`'s strings.
        edges: The only pairs of nodes that a family couples, or ``line``, ``ring`` or ``pairs``.
            By default they are found.
        tie: Letters whose terms all share one value: ``"X,XX=YY"`` makes two coefficients.
        transverse: Whether ``ising`` learns the transverse fields too, which are otherwise 1.
        bit_order: As for `Experiment.load`.
        nuisances: Which of ``offset``, ``clock`` and ``decay`` to fit even if the counts do not
            call for them; or ``none``, to fit none even if they do.
        marginals: Whether to fit the counts of each edge's two qubits, not whole outcomes. By
            default, that is done for large systems.
        start: Where the search begins. None is needed.

    >>> from qgcore.qgrnn import IsingGraph, run_experiment
    >>> counts = run_experiment(IsingGraph([1, -2]), get_backend(shots=1000, seed=0))
    >>> fit = learn_from_counts(counts)
    >>> fit.converged, fit.fields.round(1).tolist(), fit.edges
    (True, [1.0, -2.0], [])
    """
    backend = get_backend(backend)
    check_exact(backend, "The counts are measured already, and fitting them needs")
    named = nuisances.split(",") if isinstance(nuisances, str) else nuisances
    for name in (named := [name.strip().lower() for name in named]):
        check_choice("nuisance", name, [*NUISANCES, "none"])
    experiment = Experiment.load(data, bit_order).by_time
    check_size(experiment.n_nodes, len(experiment.shots))
    choice = ModelChoice.of(experiment.n_nodes, terms, tie, transverse)
    _check_units(experiment, choice.on([]) if choice.families else choice.on(None), named)
    learner = _Learner(backend, random_stream(seed), named, start, "rydberg" in choice.families)
    model, findings = learner.learn(experiment, choice, edges, marginals)
    settings = {"bit_order": "qgcore", **experiment.origin, "backend": backend.name}
    settings |= {"families": choice.families, "transverse": transverse, "seed": seed}
    return assemble(model, findings, settings)


def _check_units(experiment: Experiment, terms: Terms, nuisances: list[str]) -> None:
    if (longest := experiment.settings.times.max()) > MAX_TIME and terms.fixed:
        raise InputError(
            f"The time {longest:g} is past the limit of {MAX_TIME}, in units where the "
            "transverse field is 1. Rescale the times, or learn that field with --transverse."
        )
    if "clock" in nuisances and not terms.fixed:
        raise InputError("Only a known term, such as the X of 'ising', shows the clock's error.")


@dataclass
class _Learner:
    """Chooses between the full likelihood, that of each part, and marginals."""

    backend: Backend
    rng: np.random.Generator
    nuisances: list[str]
    start: PauliSum | None
    is_rydberg: bool

    def learn(
        self, experiment: Experiment, choice: ModelChoice, edges: EdgesLike, marginals: bool | None
    ) -> tuple[Terms, list[Finding]]:
        n, nodes = experiment.n_nodes, np.arange(experiment.n_nodes)
        is_open, can_be_whole = edges is None and bool(choice.families), _can_be_whole(experiment)
        if marginals is False and not can_be_whole:
            raise InputError(
                f"The full likelihood takes up to {MAX_WHOLE_NODES} qubits, and settings × "
                f"2**qubits up to {MAX_CELLS:,}. Drop --no-marginals."
            )
        is_record = Spectrum.of(experiment) is not None
        if marginals is None and is_record and not is_open and n > 3:
            parts = _parts(terms := choice.on(edges))
            if len(parts) > 1 and max(map(len, parts)) <= WHOLE_NODES:
                return terms, self._by_parts(experiment, terms, parts)

        is_optional = marginals is None and can_be_whole
        is_local = n > 2 and marginals is not False
        if is_local and not (is_optional and (n <= WHOLE_NODES or is_record)):
            search = self._locally(
                experiment, choice, None if is_open else choice.on(edges), is_optional
            )
            if search:
                n_tried = screening.n_tried(choice) if is_open else 0
                finding = self._finding(search, nodes, n_tried)
                if not (is_optional and (finding.is_unsettled or (is_open and finding.lacks_edge))):
                    return search.model.terms, [finding]
        terms = choice.on(edges)
        return terms, self._by_parts(experiment, terms, [nodes])

    def _by_parts(
        self, experiment: Experiment, terms: Terms, parts: list[np.ndarray]
    ) -> list[Finding]:
        guess, findings = self._guess(terms), []
        for done, nodes in enumerate(parts):
            report("Parts", done, len(parts))
            own, places = terms.within(nodes.tolist())
            if not own.size:
                continue
            counts = experiment.on(nodes) if len(parts) > 1 else experiment
            finding = self._whole(counts, own, nodes, None if guess is None else guess[places])
            if self.is_rydberg and (alike := _as_twin_atoms(own, counts)):
                tied = self._whole(counts, alike, nodes, None)
                gain = 2 * (tied.search.losses[0] - finding.search.losses[0])
                finding = (
                    finding if gain > UNLIKE_ATOMS * finding.estimate.goodness.dispersion else tied
                )
            findings.append(finding)
        report("Parts", len(parts), len(parts))
        return findings

    def _whole(
        self, experiment: Experiment, terms: Terms, nodes: np.ndarray, guess: np.ndarray | None
    ) -> Finding:
        search = WholeSearch(Likelihood.of(experiment, terms, self.backend), experiment, self.rng)
        self._allow_nuisances(search)
        search.start(guess)
        return self._finding(search, nodes)

    def _locally(
        self, experiment: Experiment, choice: ModelChoice, terms: Terms | None, is_optional: bool
    ) -> LocalSearch | None:
        """A settled search, or None for a dense graph that may be fitted whole."""

        def search_for(terms: Terms) -> LocalSearch:
            coupled = {node for edge in terms.edges for node in edge}
            views = [
                *terms.edges,
                *((node,) for node in range(terms.n_nodes) if node not in coupled),
            ]
            search = LocalSearch(
                Likelihood.of(experiment, terms, self.backend, views), experiment, self.rng
            )
            self._allow_nuisances(search)
            return search

        if terms is None:
            if self.start is not None:
                raise InputError("A start for a large system needs its edges. Pass those too.")
            strengths = screening.candidates(experiment)
            if is_optional and np.mean(list(map(len, strengths))) > MOST_BASE_WIDTH + 0.5:
                return None
            if is_optional and np.median(experiment.shots) < 100:
                return None
            return screening.screen(experiment, choice, strengths, search_for)
        degree = np.bincount(np.ravel(terms.edges).astype(int), minlength=1)
        if is_optional and degree.mean() > MOST_BASE_WIDTH / 2:
            return None
        if degree.max() > MAX_DEGREE:
            raise InputError(
                f"Qubit {degree.argmax()} has {degree.max()} neighbours, past the limit of "
                f"{MAX_DEGREE} for a fit from marginals. Name fewer edges, or none."
            )
        search = search_for(terms)
        search.start(self._guess(terms))
        search.settle()
        return search

    def _allow_nuisances(self, search: CountsSearch) -> None:
        """Those that were asked for and, for a record, those that it nearly always has."""
        search.allow(*set(self.nuisances) - {"none"})
        terms = search.model.terms
        if search.spectrum and "none" not in self.nuisances:
            is_cheap = terms.n_nodes < lindblad.MAX_QUBITS or terms.is_diagonal.all()
            search.allow("offset", *["decay"] * bool(is_cheap))

    def _finding(self, search: CountsSearch, nodes: np.ndarray, n_tried: int = 0) -> Finding:
        estimate = search.conclude(finds_nuisances="none" not in self.nuisances)
        return Finding.of(search, estimate, nodes, n_tried)

    def _guess(self, terms: Terms) -> np.ndarray | None:
        if self.start is None:
            return None
        values = {term.string: term.coefficient for term in self.start if term.letters}
        if strangers := values.keys() - set(terms.strings):
            raise InputError(f"The start has {min(strangers)}, which the model lacks. Drop it.")
        return np.array([values.get(tied[0], 0.0) for tied in terms.unknowns])


def _can_be_whole(experiment: Experiment) -> bool:
    n = experiment.n_nodes
    return (
        fits_whole(n, len(experiment.shots))
        and len(columns_of(experiment, np.arange(n)[None])) << n <= MAX_CELLS
    )


def _as_twin_atoms(terms: Terms, experiment: Experiment) -> Terms | None:
    """A pair's terms with one Ω and one Δ, as one laser gives it, if the settings treat both alike.

    Such counts fix little more than each atom's Ω² + Δ², and errors along that arc would mislead.
    """
    is_alike = all((own == own[:, :1]).all() for own in experiment.settings[1:4])
    if terms != Terms.of(2, transverse=True) or not is_alike:
        return None
    return ModelChoice.of(2, "rydberg", tie="X,Z").on(None)


def _parts(terms: Terms) -> list[np.ndarray]:
    """The nodes in sets that no term or tie joins."""
    ties = [(tied[0].qubits[0], other.qubits[0]) for tied in terms.unknowns for other in tied[1:]]
    parts = parts_of(terms.n_nodes, [*terms.edges, *ties])
    return [np.flatnonzero(parts == part) for part in range(parts.max() + 1)]
