"""The search for the likeliest graph behind counts, and for any rival to it."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from qgcore.qgrnn.counts.likelihood import Likelihood
from qgcore.qgrnn.fitting.descent import Descent, minimize
from qgcore.qgrnn.hamiltonians.lookalikes import aliases
from qgcore.qgrnn.hamiltonians.trotter import affordable_starts

FIRST_SETTINGS = 5
WINDOW_GROWTH = 1.4
ROUGH_ACCURACY = 0.1
ROUGH_ITERATIONS, ITERATIONS = 25, 60

# Priors, as radians turned in the longest time. The last merely keeps flat directions finite.
ROUGH_PRIOR, PRIOR = 3.0, 100.0

MOST_STARTS = 24


class CountsSearch:
    """Keeps every minimum that it has polished in ``points``, the likeliest first."""

    def __init__(self, model: Likelihood) -> None:
        self.longest = float(model.settings.times[-1]) or 1.0
        self.model = replace(model, prior=PRIOR / self.longest)
        self.points = np.empty((0, model.terms.size + model.noise.size))
        self.losses = np.empty(0)
        self.history: list[float] = []
        self._lowest_rough = np.inf
        self._tried = np.empty((0, model.terms.size))
        self.unit = 0.5 / self.longest if model.terms.transverse else 1.0
        """A typical coefficient. If the transverse field does not set it, only the times can."""
        affordable = affordable_starts(model.terms, len(model.shots), self.unit * self.longest)
        self.width = min(max(affordable, 1), MOST_STARTS)
        """How many starts a round can afford."""

    @property
    def best(self) -> np.ndarray:
        """The coefficients of the likeliest point."""
        return self.points[0, : self.model.terms.size]

    def finely(self, points: np.ndarray) -> Likelihood:
        """The model with steps so short that their bias is lost in the shot noise."""
        return self.model.accurate_to(min(1e-3, 0.1 / np.sqrt(self.model.shots.sum())), points)

    def follow(self, starts: np.ndarray) -> None:
        """Carry coefficients from the shortest times to the longest, and polish the best."""
        points = starts
        for count in self._windows():
            descent = self._descend_roughly(self.model.take(slice(count)), points)
            points = descent.points
        self._polish_best(descent.points, descent.losses)

    def try_near(self, candidates: np.ndarray, *, margin: float) -> None:
        """Descend from the likeliest candidates, if within ``margin`` of the best's own loss."""
        points = np.vstack([self.best, candidates])
        losses = self._rough_losses(points)
        order = 1 + np.argsort(losses[1:])[: max(self.width, 3)]
        if len(chosen := order[losses[order] < losses[0] + margin]):
            self._settle(points[chosen])

    def admit(self, twins: np.ndarray) -> None:
        """Keep coefficients that are known to explain the counts exactly as the best do."""
        rates = np.tile(self.model.split(self.points[0])[1], (len(twins), 1))
        self._keep(np.hstack([twins, rates]), np.full(len(twins), self.losses[0]))

    def shake(self, rng: np.random.Generator) -> None:
        """Draw one node's coefficients afresh in each start. A false minimum is often local."""
        terms = self.model.terms
        owners = np.r_[terms.masks, terms.masks[: terms.n_nodes]][: terms.size]
        nodes = rng.permutation(terms.n_nodes)[np.arange(self.width) % terms.n_nodes]
        is_drawn = owners & terms.masks[nodes, None] > 0
        starts = np.where(is_drawn, self.unit * terms.draw(rng, self.width), self.best)
        self._settle(starts)

    def hop(self, count: int) -> None:
        """Move from the best to the likeliest of ``count`` aliases, for as long as that helps."""
        times, point = self.model.settings.times, self.best
        typical, lowest = np.median(times[times > 0]), self._rough_losses(point[None])[0]
        for _ in range(self.model.terms.size):
            candidates = aliases(self.model.terms, point, typical)
            chosen = candidates[np.argsort(self._rough_losses(candidates))[:count]]
            descent = self._descend_roughly(self.model, chosen)
            if descent.losses.min() > lowest - 1:
                break
            point, lowest = descent.points[descent.losses.argmin()], descent.losses.min()
        self._polish_best(np.vstack([point, descent.points]), np.r_[lowest, descent.losses])

    def _rough_losses(self, points: np.ndarray) -> np.ndarray:
        return self.model.accurate_to(ROUGH_ACCURACY, points).blurred_losses(points)

    def _windows(self) -> Iterator[int]:
        times = self.model.settings.times
        count = min(len(times), int(np.sum(times == 0)) + FIRST_SETTINGS)
        count = int(np.searchsorted(times, times[count - 1], side="right"))
        yield count
        while count < len(times):
            reach = max(WINDOW_GROWTH * times[count - 1], times[count])
            yield (count := int(np.searchsorted(times, reach, side="right")))

    def _descend_roughly(self, model: Likelihood, points: np.ndarray) -> Descent:
        longest, size = float(model.settings.times[-1]) or 1.0, model.terms.size
        prior = max(ROUGH_PRIOR / self.longest, 5 * self.unit)
        model = replace(model, prior=prior).accurate_to(ROUGH_ACCURACY, points)
        # A shot in a random basis tells about t² of information on each coefficient.
        curvature = model.shots @ model.settings.times**2 + prior**-2
        return minimize(
            model.blurred,
            points,
            curvature * np.eye(size),
            tolerance=max(0.3 / np.sqrt(curvature), 0.002 / longest),
            stride=0.4 / longest,
            iterations=ROUGH_ITERATIONS,
        )

    def _settle(self, starts: np.ndarray) -> None:
        descent = self._descend_roughly(self.model, starts)
        self._polish_best(descent.points, descent.losses)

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

    def _keep(self, points: np.ndarray, losses: np.ndarray) -> None:
        losses = np.r_[self.losses, losses]
        order = np.argsort(losses, kind="stable")
        self.points, self.losses = np.vstack([self.points, points])[order], losses[order]

    def polish(self, point: np.ndarray) -> None:
        """Descend from these coefficients with the noise set free, and keep the minimum."""
        model, size = self.finely(point[None]), self.model.terms.size
        lower, upper = model.noise.bounds()
        bounds = np.r_[np.full(size, -np.inf), lower], np.r_[np.full(size, np.inf), upper]
        stride = np.r_[np.full(size, 0.3 / self.longest), np.full(len(lower), 0.1)]
        point = np.r_[point, model.noise.uniform(0.03)]
        curvature = self.model.accurate_to(ROUGH_ACCURACY, point[None]).information(point)
        curvature += np.diag(np.r_[np.full(size, model.prior**-2), np.ones(len(lower))])
        descent = minimize(
            model,
            point[None],
            curvature,
            tolerance=np.minimum(0.02 / np.sqrt(curvature.diagonal()), stride / 4),
            stride=stride,
            iterations=ITERATIONS,
            bounds=bounds,
        )
        gain = self.losses.min(initial=np.inf) - descent.losses[0]
        if gain > 1:
            self.history += descent.history[:, 0].tolist()
        self._keep(descent.points, descent.losses)
        # On a long way the noise soaks up the misfit, and the curvature goes stale: begin afresh.
        end = descent.points[0, :size]
        if gain > 0.1 and np.abs(end - point[:size]).max() > 0.25 / self.longest:
            self.polish(end)
