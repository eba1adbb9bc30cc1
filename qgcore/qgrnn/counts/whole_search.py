"""The search on a system that is simulated whole, from many starts at once."""

import numpy as np

from qgcore.qgrnn.counts.estimate import FittedPoint, spread_of
from qgcore.qgrnn.counts.experiment import Experiment
from qgcore.qgrnn.counts.likelihood import Likelihood
from qgcore.qgrnn.counts.search import ROUGH_ACCURACY, CountsSearch
from qgcore.qgrnn.hamiltonians.lookalikes import aliases, spun
from qgcore.qgrnn.hamiltonians.terms import walsh
from qgcore.qgrnn.hamiltonians.trotter import affordable_starts

FIRST_STARTS, MOST_STARTS, FEW_HOPS = 4, 24, 3
DRAWS_PER_START = 16
GROSS_SCATTER = 10
"""Past this deviance for each cell, a minimum is polished only if it proves to be much better."""
FIRST_GROWTH = 2.2
"""The first try hurries through the times. A misfit or a scant design brings more careful ones."""


class WholeSearch(CountsSearch):
    def __init__(self, model: Likelihood, experiment: Experiment, rng: np.random.Generator) -> None:
        super().__init__(model, experiment, rng)
        self._lowest_rough, self._tried = np.inf, np.empty((0, model.terms.size))
        self._dispersion = 1.0
        affordable = affordable_starts(model.terms, len(model.shots), self.unit * self.longest)
        self.width = min(max(affordable, 1), MOST_STARTS)
        """How many starts a round can afford."""

    def start(self, guess: np.ndarray | None = None) -> None:
        terms = self.model.terms
        if guess is not None:
            self._settle(guess[None])
        elif self.spectrum:
            self._restart()
        else:
            only_x = [tied[0].letters == "X" for tied in terms.unknowns]
            others = terms.draw(self.rng, min(self.width, FIRST_STARTS) - 1)
            self._follow(self.unit * np.vstack([only_x, others]), FIRST_GROWTH)

    def estimate(self) -> FittedPoint:
        model, point = self.finely(self.points[:1]), self.points[0]
        spread = spread_of(model, self.experiment, point, self.rng)
        estimate = FittedPoint.at(model, point, spread, self.rng)
        self._dispersion = estimate.goodness.dispersion
        return estimate

    def allow(self, *nuisances: str) -> None:
        self.model, earlier = self.model.allowing(*nuisances), self.points
        self.points, self.losses = self.points[:0], self.losses[:0]
        for point in earlier[:FEW_HOPS]:
            self.polish(self.model.split(point)[0])

    def escape(self) -> None:
        self._hop(FEW_HOPS)  # Most false minima are a turn or two away from the true one.

    def look_around(self, estimate: FittedPoint, *, is_wide: bool) -> bool:
        terms, before = self.model.terms, self.losses[0]
        near = [self.images(estimate, own, exact=False) for own in (estimate.edges(), terms.edges)]
        if is_wide:
            # A graph's own symmetries, as when it has no fields, can hide any one sign.
            near.append(self.best * (1 - 2 * np.eye(terms.size)))
        margin = np.inf if is_wide else 10 * self.RIVAL_LOSS
        self._try_near(np.unique(np.vstack(near), axis=0), margin)
        if is_wide and self.model.settings.times.any():
            self._hop(max(self.width, FEW_HOPS))
            self._restart()
            self._shake()
        return bool(self.losses[0] < before - 0.1 * self._dispersion)

    def rivals(self) -> tuple[np.ndarray, np.ndarray]:
        excess = self.losses - self.losses[0]
        is_rival = excess < self.RIVAL_LOSS * self._dispersion
        return self.model.split(self.points[is_rival])[0], excess[is_rival]

    def polish(self, coefficients: np.ndarray) -> None:
        """Descend from these with the noise set free, and keep the minimum."""
        told = len(self.history)
        if self._is_hopeless(coefficients):
            return
        point = self._polished(self.finely(coefficients[None]), self._first_point(coefficients))
        losses = np.r_[self.losses, self.history[-1]]
        gain, order = (
            self.losses.min(initial=np.inf) - losses[-1],
            np.argsort(losses, kind="stable"),
        )
        self.points, self.losses = np.vstack([self.points, point])[order], losses[order]
        is_unfinished = len(self.history) - told > self.ITERATIONS
        if gain <= 1:
            del self.history[told:]
        # On a long way the noise soaks up the misfit, and the curvature goes stale: begin afresh.
        end = self.model.split(point)[0]
        is_far = np.abs(end - coefficients).max() > 0.25 / self.longest
        if (gain > 0.1 and is_far) or (gain > 1 and is_unfinished and self.model.nuisances):
            self.polish(end)

    def _is_hopeless(self, coefficients: np.ndarray) -> bool:
        """Whether the best misfits grossly, and a loose descent from here does little better."""
        if self.spectrum or not len(self.losses):
            return False
        if (scatter := 2 * self.losses[0] / self.model.blocks[0].tallies.size) < GROSS_SCATTER:
            return False
        told, model = len(self.history), self.finely(coefficients[None], scatter)
        self._polished(model, self._first_point(coefficients), scatter)
        loss, self.history = self.history[-1], self.history[:told]
        return bool(loss > 0.9 * self.losses[0])

    def _curvature(self, model: Likelihood, point: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        rough = model.accurate_to(ROUGH_ACCURACY, point[None]).information(point).toarray()
        curvature = (rough + np.diag(self._floor(model)))[np.ix_(model.is_free, model.is_free)]
        return curvature, curvature.diagonal()

    def _rough_curvature(self, model: Likelihood, typical: float) -> np.ndarray:
        return typical * np.diag(np.bincount(model.terms.owners))

    def _restart(self) -> None:
        """From random starts or, for a record, from those whose spectrum is most like its own."""
        terms = self.model.terms
        if not self.spectrum:
            self._follow(self.unit * terms.draw(self.rng, self.width))
            return
        draws = terms.draw(self.rng, DRAWS_PER_START * self.width)
        draws /= np.array([[terms.frequency(draw)] for draw in draws]) / self.spectrum.top
        draws *= self.rng.uniform(0.4, 1.2, (len(draws), 1))
        (block,) = self.model.closed().accurate_to(ROUGH_ACCURACY, draws).blocks
        singles, likeness = 2 ** np.arange(terms.n_nodes)[::-1], []
        for part in np.split(draws, DRAWS_PER_START):
            ideal = block.ideal(block.wiring.variables(self.model.noiseless(part)))[0]
            likeness += self.spectrum.likeness(walsh(ideal[:, 0], 1)[:, singles]).tolist()
        starts = draws[np.argsort(likeness)[-self.width :]]
        # Short times lead the way, unless the record begins late.
        both = self._carry(starts), self._descend_roughly(self.model, starts)
        self._polish_best(np.vstack([d.points for d in both]), np.hstack([d.losses for d in both]))

    def _follow(self, starts: np.ndarray, growth: float | None = None) -> None:
        self._polish_best(*self._carry(starts, growth)[:2])

    def _settle(self, starts: np.ndarray) -> None:
        self._polish_best(*self._descend_roughly(self.model, starts)[:2])

    def _try_near(self, candidates: np.ndarray, margin: float) -> None:
        """Descend from the likeliest candidates, if within ``margin`` of the best's own loss."""
        points = np.vstack([self.best, candidates])
        losses = self._rough_losses(points)
        order = 1 + np.argsort(losses[1:])[: max(self.width, 3)]
        if len(chosen := order[losses[order] < losses[0] + margin]):
            self._settle(points[chosen])

    def _shake(self) -> None:
        """Draw one node's coefficients afresh in each start. A false minimum is often local."""
        terms = self.model.terms
        nodes = self.rng.permutation(terms.n_nodes)[np.arange(self.width) % terms.n_nodes]
        is_drawn = [terms.touching(np.arange(terms.n_nodes) == node) for node in nodes]
        self._settle(np.where(is_drawn, self.unit * terms.draw(self.rng, self.width), self.best))

    def _hop(self, count: int) -> None:
        """Move from the best to the likeliest of ``count`` aliases, for as long as that helps."""
        terms, times, point = self.model.terms, self.model.settings.times, self.best
        typical, lowest = np.median(times[times > 0]), self._rough_losses(point[None])[0]
        for _ in range(terms.size):
            candidates = np.vstack([aliases(terms, point, typical), spun(terms, point, typical)[0]])
            if not len(candidates):
                return
            chosen = candidates[np.argsort(self._rough_losses(candidates))[:count]]
            descent = self._descend_roughly(self.model, chosen)
            if descent.losses.min() > lowest - 1:
                break
            point, lowest = descent.points[descent.losses.argmin()], descent.losses.min()
        self._polish_best(np.vstack([point, descent.points]), np.r_[lowest, descent.losses])

    def _rough_losses(self, points: np.ndarray) -> np.ndarray:
        losses = self.model.accurate_to(ROUGH_ACCURACY, points).blurred_losses(points)[:, 0]
        return losses + ((points / self.model.prior) ** 2).sum(axis=1) / 2

    def _polish_best(self, points: np.ndarray, losses: np.ndarray) -> None:
        """Polish a few that are new and have a chance."""
        polished, most = 0, max(3, self.width // 4)
        self._lowest_rough = min(self._lowest_rough, losses.min())
        for index in np.argsort(losses):
            point = points[index]
            if polished == most or losses[index] > 1.2 * self._lowest_rough + 30:
                break
            known = np.vstack([self._tried, self.model.split(self.points)[0]])
            if not (np.abs(known - point).max(axis=1) < 0.05 / self.longest).any():
                self._tried = np.vstack([self._tried, point])
                self.polish(point)
                polished += 1
