"""The search on a large system, whose views are simulated in clusters.

A false minimum there is local. So every region tries another start at once, and keeps what helps.
"""

from collections.abc import Callable
from itertools import cycle, islice
from operator import itemgetter
from typing import Any

import numpy as np
from scipy.sparse import diags_array
from scipy.sparse.csgraph import connected_components

from qgcore.qgrnn.counts.clusters import Strengths, strengths_of
from qgcore.qgrnn.counts.estimate import FittedPoint, spread_of
from qgcore.qgrnn.counts.hopping import Hopper, loose_parts
from qgcore.qgrnn.counts.likelihood import Likelihood
from qgcore.qgrnn.counts.search import FEW_TIMES, ROUGH_ACCURACY, CountsSearch
from qgcore.qgrnn.counts.symmetries import mirrors

MOST_BASE_WIDTH, MOST_WIDTH = 8, 14
MOST_AMPLITUDES = 2**28
"""In one run of all clusters."""
SETTLED = 1.0
"""The most standard errors by which widening may move any coefficient."""

SCANS, SHAKES, SCANT_SHAKES, NEAR_MIRRORS = 48, 6, 24, 6
MOST_RIVALS = 6
DISTINCT_PHASE = 0.15


class LocalSearch(CountsSearch):
    """It descends in narrow clusters. Wide ones run forwards only, and correct their chances."""

    # With one start for so many spins, a first window that left any open would mislead some.
    FIRST_SETTINGS, GROWTH = 15, 1.6
    ITERATIONS, ROUGH_ITERATIONS, PRECISION = 15, 12, 0.15

    def start(self, guess: np.ndarray | None = None, strengths: Strengths | None = None) -> None:
        """``strengths`` guess at the couplings. By default they are all alike."""
        terms = self.model.terms
        self._cluster(strengths or strengths_of(terms, np.full(len(terms.strings), 0.3)))
        self._rivals: list[tuple[float, np.ndarray]] = []
        """Each one's excess of loss, and its coefficients, with NaN where it has no claim."""
        if guess is not None:
            self._anchor = self._descend(guess)
            return
        # Zero itself can be a saddle.
        self._anchor = self._carry(0.01 * self.unit * terms.draw(self.rng, 1)).points[0]
        self._compare(self._scan())

    def settle(self, *, widen: bool = True) -> None:
        """Polish, and widen the clusters until the answer stops moving."""
        model = self._cluster(self._strengths(self._anchor)).accurate_to(
            ROUGH_ACCURACY, self._anchor[None]
        )
        point = self._polished(model, self._first_point(self._anchor))
        self._spread = spread_of(model, self.experiment, point, self.rng)
        errors, size = np.linalg.norm(self._spread, axis=1), model.terms.size
        self._fine, self.moved = model, 0.0
        for width in self._widths() if widen else ():
            self.cluster_width = min(width, model.terms.n_nodes)
            self._fine, before = self._corrected(model, point), point
            point = self._polished(self._fine, point)
            self.moved = float((np.abs(point - before) / errors.clip(min=1e-300))[:size].max())
            if self.moved < SETTLED:
                break
        self.points, self.losses = point[None], np.array(self.history[-1:])

    def estimate(self) -> FittedPoint:
        return FittedPoint.at(self._fine, self.points[0], self._spread, self.rng)

    def allow(self, *nuisances: str) -> None:
        self.model = self.model.allowing(*nuisances)
        if len(self.points):
            self.settle()

    def escape(self) -> None:
        before = self._anchor
        self._mend()
        if self._anchor is not before:
            self.settle()

    def look_around(self, estimate: FittedPoint, *, is_wide: bool) -> bool:
        model, before = self.model, self._anchor
        near = mirrors(
            model.terms, model.settings, before, estimate.edges(), len(model.shots) // 10
        )
        is_distant = (np.abs(near.points - before) > DISTINCT_PHASE / self.longest).any(axis=1)
        for image in self.rng.permutation(near.points[is_distant])[:NEAR_MIRRORS]:
            self._compare(image)
        self._reverse()
        if is_wide and model.settings.times.any():
            is_suspect = self._worst(estimate) | estimate.explains
            if not estimate.explains:
                is_unsure = model.terms.touching(is_suspect)
                self._compare(self._carry(np.where(is_unsure, 0, self._anchor)[None]).points[0])
            elif len(np.unique(model.settings.times)) < FEW_TIMES:
                for alias in self._hopper().aliases(point := self._anchor):
                    self._compare(np.where(alias == point, self._anchor, alias))
            changes = cycle([self._redrawn, self._negated, self._one_negated])
            for change in islice(changes, SCANT_SHAKES if estimate.explains else SHAKES):
                self._compare(change(model.terms.touching(self._scattered(is_suspect))))
        if is_moved := self._anchor is not before:
            self._mend()
            self.settle()
        return is_moved

    def rivals(self) -> tuple[np.ndarray, np.ndarray]:
        """Narrow clusters and a blurred loss can only suspect a rival. The full model tries it."""
        suspects = [own for _, own in sorted(self._rivals, key=itemgetter(0))]
        tried = [self._tried(own) for own in suspects[:MOST_RIVALS] if not np.isnan(own).all()]
        return np.reshape(tried, (-1, self.model.terms.size)), np.full(len(tried), np.inf)

    def _tried(self, suspect: np.ndarray) -> np.ndarray:
        """The best, with the suspect's values in each region where those are nearly as likely."""
        point = self._first_point(np.where(np.isnan(suspect), self.best, suspect))
        told, fine = len(self.history), self._corrected(self._fine, point)
        rival = fine.split(point := self._polished(fine, point))[0]
        del self.history[told:]
        is_other, reach, among = self._regions(rival, self.best)
        ours, theirs = (
            self._fine.view_losses(self.points[0]) @ reach,
            fine.view_losses(point) @ reach,
        )
        by_chance = 1.5 * len(fine.shots) * reach.sum(axis=0)  # Half the degrees of freedom.
        scatter = (ours / by_chance).clip(min=1)
        is_close = among(theirs - ours < 2 * self.RIVAL_LOSS * fine.overlap * scatter)
        return np.where(is_close & is_other, rival, self.best)

    def _corrected(self, model: Likelihood, point: np.ndarray) -> Likelihood:
        wide = self.finely(point[None]).clustered(self._strengths(point), self.cluster_width)
        return model.corrected(wide, point)

    def _curvature(self, model: Likelihood, point: np.ndarray) -> tuple[Callable, np.ndarray]:
        free = np.flatnonzero(model.is_free)

        def measure(own: np.ndarray) -> Any:
            whole = point.copy()
            whole[free] = own
            return (model.information(whole) + diags_array(self._floor(model)))[free][:, free]

        first = measure(start := point[free])
        return lambda own: first if (own == start).all() else measure(own), first.diagonal()

    def _rough_curvature(self, model: Likelihood, _: float) -> Callable:
        def measure(coefficients: np.ndarray) -> Any:
            point, size = np.r_[coefficients, model.rates.uniform(0.15)], len(coefficients)
            information = model.information(point, with_rates=False)
            return (information + diags_array(self._floor(model)))[:size, :size]

        return measure

    def _descend(self, coefficients: np.ndarray) -> np.ndarray:
        return self._descend_roughly(self.model, coefficients[None]).points[0]

    def _strengths(self, point: np.ndarray) -> Strengths:
        terms = self.model.terms
        return strengths_of(terms, self.longest * terms.values(point[: terms.size]))

    def _cluster(self, strengths: Strengths) -> Likelihood:
        """Give each view room for all its neighbours."""
        views = self.model.views
        rings = [len(set(view).union(*(strengths[node] for node in view))) for view in views]
        self._base_width = self.cluster_width = min(max(rings), MOST_BASE_WIDTH)
        self.model = self.model.clustered(strengths, self._base_width)
        return self.model

    def _widths(self) -> list[int]:
        rows = self.model.membership.shape[0] * len(self.model.shots)
        step = 2 if self._base_width <= 4 else 3
        most = np.clip(np.log2(MOST_AMPLITUDES / rows), self._base_width + 2 * step, MOST_WIDTH)
        return list(range(self._base_width + step, int(most) + 1, step))

    def _scan(self) -> np.ndarray:
        """Each spin's likeliest field as if it were alone, with no couplings."""
        terms = self.model.terms
        singles = [(node,) for node in range(terms.n_nodes)]
        alone = Likelihood.of(self.experiment, terms, self.model.blocks[0].backend, singles)
        is_field = np.array([len(tied[0].qubits) == 1 for tied in terms.unknowns])
        trials = self.unit * terms.draw(self.rng, SCANS) * is_field
        best = alone.accurate_to(ROUGH_ACCURACY, trials / 2).blurred_losses(trials).argmin(axis=0)
        return trials[best[[tied[0].qubits[0] for tied in terms.unknowns]], range(terms.size)]

    def _hopper(self) -> Hopper:
        return Hopper(self.model, self.experiment, self._base_width, self.unit, self.rng)

    def _mend(self) -> None:
        self._reverse()
        if (mended := self._hopper().mend(self._anchor)) is not self._anchor:
            self._anchor, self._rivals = self._descend(mended), []

    def _reverse(self) -> None:
        """Reverse time wherever that fits better, and in each part where it fits nearly as well."""
        terms, both = self.model.terms, np.array([self._anchor, -self._anchor])
        losses = self.model.accurate_to(ROUGH_ACCURACY, both).blurred_losses(both)
        ours, theirs = losses @ self.model.membership
        parts = loose_parts(self._strengths(self._anchor), theirs < 2 * ours)
        for is_reversed in [theirs < ours, *parts]:
            is_chosen = terms.touching(is_reversed)
            if (np.abs(self._anchor[is_chosen]) > DISTINCT_PHASE / self.longest).any():
                self._compare(self._negated(is_chosen))

    def _regions(
        self, first: np.ndarray, second: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, Callable[[np.ndarray], np.ndarray]]:
        """Which coefficients differ; which views each connected region of those reaches, as (views,
        regions); and a function from chosen regions to their coefficients."""
        terms, is_other = self.model.terms, np.abs(first - second) > DISTINCT_PHASE / self.longest
        strings = (s for place in np.flatnonzero(is_other) for s in terms.unknowns[place])
        nodes = np.array(sorted({node for string in strings for node in string.qubits}), int)
        own = self.model.membership[:, nodes]
        count, regions = connected_components(own.T @ own, directed=False)

        def among(is_region: np.ndarray) -> np.ndarray:
            return terms.touching(np.isin(range(terms.n_nodes), nodes[is_region[regions]]))

        return is_other, own @ np.eye(count)[regions] > 0, among

    def _compare(self, start: np.ndarray) -> None:
        """Descend from another start. Where it ends elsewhere, keep the better of the two."""
        model, other = self.model, self._descend(start)
        is_other, reach, among = self._regions(other, self._anchor)
        if not is_other.any():
            return
        rough = model.accurate_to(ROUGH_ACCURACY, both := np.array([self._anchor, other]))
        ours, theirs = (losses := rough.blurred_losses(both)) @ reach
        margins = self.RIVAL_LOSS * model.overlap + 0.25 * np.minimum(ours, theirs)
        before = self._anchor
        if (is_better := among(theirs < ours - 1)).any():
            mixed = self._descend(np.where(is_better, other, before))
            if rough.blurred_losses(mixed[None]).sum() < losses[0].sum() - 1:
                self._anchor = mixed
                for _, rival in self._rivals:
                    rival[among(theirs < ours - margins)] = np.nan
        if (is_close := among(np.abs(theirs - ours) < margins) & is_other).any():
            losers = np.where(abs(other - self._anchor) > abs(before - self._anchor), other, before)
            rival, same = np.where(is_close, losers, np.nan), DISTINCT_PHASE / self.longest
            if not any(np.allclose(rival, own, 0, same, equal_nan=True) for _, own in self._rivals):
                self._rivals.append((np.abs(theirs - ours).min(), rival))

    def _worst(self, estimate: FittedPoint) -> np.ndarray:
        """For each node, whether it is in a view whose misfit stands out."""
        scatter = estimate.goodness.by_view
        return self.model.membership.T @ (scatter >= np.sqrt(scatter.max())) > 0

    def _scattered(self, is_suspect: np.ndarray) -> np.ndarray:
        """Some suspects at random, of which no two have a neighbour in common."""
        adjacent = self.model.membership.T @ self.model.membership
        near, is_left = (adjacent @ adjacent).tolil().rows, is_suspect.copy()
        is_chosen = np.zeros_like(is_left)
        for node in self.rng.permutation(np.flatnonzero(is_suspect)):
            if is_left[node]:
                is_chosen[node], is_left[near[node]] = True, False
        return is_chosen

    def _redrawn(self, is_chosen: np.ndarray) -> np.ndarray:
        return np.where(is_chosen, self.unit * self.model.terms.draw(self.rng, 1)[0], self._anchor)

    def _negated(self, is_chosen: np.ndarray) -> np.ndarray:
        return np.where(is_chosen, -self._anchor, self._anchor)

    def _one_negated(self, is_chosen: np.ndarray) -> np.ndarray:
        """About one coefficient at each chosen node."""
        share = self.model.terms.n_nodes / len(self.model.terms.incidence[0])
        return self._negated(is_chosen & (self.rng.random(len(is_chosen)) < 1.5 * share))
