"""Where a fit misses the counts, and which omitted term would explain that."""

from dataclasses import replace
from itertools import combinations, product
from typing import NamedTuple

import numpy as np

from qgcore.ir import PauliString
from qgcore.qgrnn.counts.clusters import strengths_of
from qgcore.qgrnn.counts.estimate import FittedPoint, what_is_known
from qgcore.qgrnn.counts.experiment import Experiment
from qgcore.qgrnn.counts.goodness import judge
from qgcore.qgrnn.counts.likelihood import Likelihood
from qgcore.qgrnn.counts.settings import LOST
from qgcore.qgrnn.hamiltonians.terms import Terms, bit_mask, walsh

SUSPECTS, PARTNERS, CLUSTER_WIDTH, MOST_OMITTED = 2, 4, 9, 3


class Misfit(NamedTuple):
    leftover: np.ndarray
    """For each qubit, the share of its signal's amplitude that neither fit nor chance explains."""
    excess: np.ndarray
    """For each qubit, by how much χ² exceeds what chance gives."""
    qubits: tuple[int, ...]
    """The qubit or the pair whose parity is missed the most."""
    times: tuple[float, float]
    """The third of the settings in which it is."""


class Omitted(NamedTuple):
    string: PauliString
    value: float
    share: float
    """Of the misfit around it."""


def locate(model: Likelihood, point: np.ndarray) -> Misfit:
    found: dict[tuple[int, ...], np.ndarray] = {}
    for block in model.blocks:
        groups = [own for size in (1, 2) for own in combinations(range(block.width), size)]
        masks, noisy = [bit_mask(own, block.width) for own in groups], block.chances(point)
        shots = block.shots * (1 if block.noise.kept is None else block.noise.kept[masks])
        fitted, sums = walsh(noisy, 1)[:, masks], walsh(block.tallies, 1)[:, masks]
        variances = (1 - fitted**2) * (shots > 0)
        squares = (sums - shots * fitted) ** 2 / shots.clip(min=1) - variances
        signal = sums**2 / shots.clip(min=1)
        parts = block.by_setting(np.stack([squares / (variances + 0.01), squares, signal], axis=2))
        for view, own in zip(block.qubits, parts, strict=True):
            found |= {tuple(view[list(g)].tolist()): x for g, x in zip(groups, own, strict=True)}
    totals = np.zeros((model.terms.n_nodes, 3))
    for qubits, own in found.items():
        totals[list(qubits)] += own.sum(axis=1)
    worst, times = max(found, key=lambda qubits: found[qubits][0].sum()), model.settings.times
    thirds = np.array_split(np.arange(len(times)), min(3, len(times)))
    rows = max(thirds, key=lambda rows: found[worst][0, rows].sum())
    leftover = np.sqrt(totals[:, 1].clip(min=0) / totals[:, 2].clip(min=1))
    return Misfit(leftover, totals[:, 0], worst, (times[rows[0]], times[rows[-1]]))


def pair_statistics(experiment: Experiment) -> tuple[np.ndarray, np.ndarray]:
    """For each pair of qubits, χ² against independence in every setting, and its freedom."""
    n, order = experiment.n_nodes, np.argsort(experiment.sources, kind="stable")
    (means, shots), sums = experiment.spins, np.zeros((4, n, n), np.float32)
    for setting, rows in enumerate(
        np.split(order, np.cumsum(np.bincount(experiment.sources))[:-1])
    ):
        outcomes, mean, total = (
            experiment.outcomes[rows],
            means[:, setting],
            experiment.shots[setting],
        )
        # A qubit whose outcome is all but certain would make χ² erratic.
        variances = (1 - mean**2) * shots[:, setting]
        scale = np.where(variances > 30, total**0.25 / np.sqrt(variances.clip(min=1)), 0)
        swings = (1 - 2 * outcomes - mean) * (outcomes != LOST) * scale
        swings = (swings * np.sqrt(experiment.counts[rows])[:, None]).astype(np.float32)
        scores, common = (
            swings.T @ swings,
            np.outer(*[(mean * scale).astype(np.float32)] * 2) * total,
        )
        sums += [scores**2, scores * common, common**2, np.outer(scale > 0, scale > 0)]
    # Shots that are pure noise correlate any two qubits, in proportion to their means.
    statistics = sums[0] - sums[1] ** 2 / sums[2].clip(min=1e-30)
    np.fill_diagonal(statistics, 0)
    return statistics.astype(float), sums[3].astype(float)


def omitted_terms(
    estimate: FittedPoint, experiment: Experiment, misfit: Misfit, rng: np.random.Generator
) -> list[Omitted]:
    """The few strings on one or two qubits that would each explain the most of what is left.

    It is the score test, with everything that was fitted free to make room.
    """
    model, point = _with_candidates(estimate, experiment, misfit)
    first, size = estimate.model.terms.size, model.terms.size
    slopes, information = model(point[None])[1][0], model.information(point)
    is_inside = np.logical_and(*(np.abs(point - bound) > 1e-9 for bound in model.bounds()))
    used = np.flatnonzero(model.is_free & is_inside & (information.diagonal() > 0))
    matrix = information[used][:, used].toarray()
    floor = (what_is_known(model) + 1e-6 * information.diagonal())[used]
    matrix, slopes, is_new = matrix + np.diag(floor), slopes[used], (used >= first) & (used < size)
    eased = np.linalg.solve(matrix[np.ix_(~is_new, ~is_new)], matrix[np.ix_(~is_new, is_new)])
    matrix = matrix[np.ix_(is_new, is_new)] - matrix[np.ix_(is_new, ~is_new)] @ eased
    slopes, places = slopes[is_new] - slopes[~is_new] @ eased, used[is_new]
    # A term is not named for what only a huge value of it could explain.
    matrix += np.eye(len(matrix)) * model.rates.longest**2
    excess, found = max(1.0, judge(model, point, rng).excess), []
    for _ in range(min(MOST_OMITTED, len(places))):
        best = (gains := slopes**2 / matrix.diagonal().clip(min=1e-300)).argmax()
        if gains[best] < 20 * model.overlap or gains[best] < 0.1 * excess:
            break
        value = point[places[best]] - slopes[best] / matrix[best, best]
        found.append(
            Omitted(model.terms.unknowns[places[best]][0], value, min(1, gains[best] / excess))
        )
        along = matrix[best] / matrix[best, best]
        slopes, matrix = slopes - along * slopes[best], matrix - np.outer(along, matrix[best])
        matrix[best, best] = np.inf
    return found


def _with_candidates(
    estimate: FittedPoint, experiment: Experiment, misfit: Misfit
) -> tuple[Likelihood, np.ndarray]:
    """The likelihood around the misfit with every candidate as a term, and the fitted point."""
    model, terms = estimate.model, estimate.model.terms
    n, suspects = terms.n_nodes, {*misfit.qubits, *np.argsort(misfit.excess)[-SUSPECTS:].tolist()}
    if n <= 2 * SUSPECTS:
        pairs = set(combinations(range(n), 2))
    else:
        partners = np.argsort(np.subtract(*pair_statistics(experiment)), axis=1)[
            :, -PARTNERS:
        ].tolist()
        pairs = {(min(i, j), max(i, j)) for i in suspects for j in partners[i] if i != j}
        pairs |= {edge for edge in estimate.edges() if suspects.intersection(edge)}
        pairs |= set(combinations(misfit.qubits, 2))
    places = [*((node,) for node in sorted(suspects.union(*pairs))), *sorted(pairs)]
    strings = [
        PauliString("".join(w), own) for own in places for w in product("XYZ", repeat=len(own))
    ]
    known = {term.string: term.coefficient for term in terms.fixed}
    learned = set(terms.strings) - known.keys()
    new = dict.fromkeys(string for string in strings if string not in learned)
    fixed = tuple(term for term in terms.fixed if term.string not in new)
    wider = Terms(n, terms.unknowns + tuple((string,) for string in new), fixed)
    point = np.insert(estimate.point, terms.size, [known.get(string, 0) for string in new])

    views = None if model.is_whole else sorted(pairs)
    own = Likelihood.of(experiment, wider, model.blocks[0].backend, views, model.rates)
    if views:
        phases = model.rates.longest * wider.values(point[: wider.size])
        phases[len(terms.owners) : len(wider.owners)] = 0.05
        own = own.clustered(strengths_of(wider, phases), CLUSTER_WIDTH)
    own = replace(own.allowing(*model.nuisances), prior=model.prior, is_analogue=model.is_analogue)
    return own.accurate_to(0.01, point[None]), point
