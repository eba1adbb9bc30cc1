"""Ways out of a large system's false minima, each of which is sought where the misfit lies.

At long times, a spin that has turned once too often looks almost right, and no descent leads back.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from qgcore.qgrnn.counts.clusters import Strengths, strengths_of
from qgcore.qgrnn.counts.experiment import Experiment
from qgcore.qgrnn.counts.likelihood import Likelihood
from qgcore.qgrnn.counts.search import PLAUSIBLE, ROUGH_ACCURACY
from qgcore.qgrnn.counts.symmetries import parts_of
from qgcore.qgrnn.fitting.descent import minimize
from qgcore.qgrnn.hamiltonians.lookalikes import rewound

DRAWS, STARTS, ITERATIONS = 64, 12, 10
MOST_VAIN_HOPS = 4
LEAST_SUSPECT_LOSS = 3.0
"""For each setting. Shot noise gives an edge about half of it."""
LEAST_GAIN = 0.1
"""The share of its surroundings' loss that a hop must remove."""
LEAST_DOUBT = 0.3
"""The share of that loss by which wider clusters must change it, to be worth their cost."""

MOST_ALIAS_LOSS = 6
"""As a multiple of the best's own, before the alias has descended."""
LOOSE_PHASES = 0, 0.05, 0.1, 0.2, np.inf
"""An edge that turns less than one of these may be where the direction of time changes."""


@dataclass(frozen=True)
class Hopper:
    """Searches anew around one view at a time, on the counts of the views that overlap it."""

    model: Likelihood
    experiment: Experiment
    width: int
    """Of the clusters."""
    unit: float
    rng: np.random.Generator

    def mend(self, point: np.ndarray) -> np.ndarray:
        """The coefficients after hops at the worst views, until a few in a row have not helped."""
        model, vain = self.model, 0
        is_tried, losses = np.zeros(len(model.views), bool), self._losses(model, point)
        overlaps = (model.membership @ model.membership.T).tolil().rows
        for _ in range(3 * len(model.views)):
            worst = int((losses * ~is_tried).argmax())
            is_suspect = losses[worst] > LEAST_SUSPECT_LOSS * len(model.shots)
            if is_tried[worst] or not is_suspect or vain == MOST_VAIN_HOPS:
                break
            near = sorted(overlaps[worst])
            around = self._around(near, point)
            if (better := self._hop(around, model.views[worst], point)) is None:
                vain, is_tried[worst] = vain + 1, True
            else:
                point, vain, is_tried[near] = better, 0, False
                losses[near] = self._losses(around, point)
        return point

    def aliases(self, point: np.ndarray) -> Iterator[np.ndarray]:
        """For each view, its likeliest turn more or less, if the counts do not rule that out."""
        model, longest = self.model, self.model.rates.longest
        overlaps = (model.membership @ model.membership.T).tolil().rows
        for view, near in zip(model.views, overlaps, strict=True):
            trials = np.vstack([point, rewound(model.terms, point, view, longest)])
            trials = trials[np.abs(trials).max(axis=1) <= self._most(point)]
            around = self._around(sorted(near), point).accurate_to(ROUGH_ACCURACY, trials)
            own, *others = around.blurred_losses(trials).sum(axis=1)
            if others and min(others) < MOST_ALIAS_LOSS * own:
                yield trials[1 + np.argmin(others)]

    def _most(self, point: np.ndarray) -> float:
        """A spin that turns very fast leaves its neighbours alone, which can pass for a gain."""
        return max(PLAUSIBLE * self.unit, np.abs(point).max())

    def _around(self, views: list[int], point: np.ndarray) -> Likelihood:
        """These views alone, in wider clusters if narrow ones could mislead a hop."""
        model, terms = self.model, self.model.terms
        qubits = [tuple(model.views[view]) for view in views]
        own = Likelihood.of(self.experiment, terms, model.blocks[0].backend, qubits, model.rates)
        # A coupling that a false minimum holds near zero must stay in the cluster.
        strengths = strengths_of(terms, np.abs(model.rates.longest * terms.values(point)) + 0.1)
        narrow, wide = (
            replace(own.clustered(strengths, self.width + more), prior=model.prior)
            for more in (0, 2)
        )
        cheap, true = (self._losses(each, point).sum() for each in (narrow, wide))
        return wide if abs(cheap - true) > LEAST_DOUBT * true else narrow

    def _hop(self, model: Likelihood, view: list[int], point: np.ndarray) -> np.ndarray | None:
        terms, times, longest = model.terms, model.settings.times, model.rates.longest
        is_own = np.isin(range(terms.n_nodes), view)
        # A late setting tells the most, and so sets the length of a turn.
        turned = rewound(terms, point, view, np.average(times, weights=times**2))
        drawn = np.where(terms.touching(~is_own), point, self.unit * terms.draw(self.rng, DRAWS))
        # These views cannot speak for a coefficient that is tied to terms far away.
        is_beyond = terms.touching(model.membership.sum(axis=0) == 0)
        free, trials = (
            np.flatnonzero(terms.touching(is_own) & ~is_beyond),
            np.vstack([turned, drawn]),
        )
        if not len(free):
            return None
        most = self._most(point)
        trials = trials[np.abs(trials).max(axis=1) <= most]
        model = model.accurate_to(ROUGH_ACCURACY, point[None])
        order = np.argsort(model.blurred_losses(trials).sum(axis=1))
        starts = np.vstack([point, trials[order[:STARTS]]])

        def whole(own: np.ndarray) -> np.ndarray:
            points = np.tile(point, (len(own), 1))
            points[:, free] = own
            return points

        def objective(own: np.ndarray, _: object) -> tuple[np.ndarray, np.ndarray]:
            losses, gradients = model.blurred(whole(own))
            return losses, gradients[:, free]

        ends, losses, _ = minimize(
            objective,
            starts[:, free],
            model.shots @ times**2 * np.eye(len(free)),
            tolerance=0.03 / longest,
            stride=0.5 / longest,
            iterations=ITERATIONS,
        )
        losses[np.abs(ends).max(axis=1) > most] = np.inf
        is_better = losses.min() < (1 - LEAST_GAIN) * losses[0]
        return whole(ends)[losses.argmin()] if is_better else None

    @staticmethod
    def _losses(model: Likelihood, point: np.ndarray) -> np.ndarray:
        return model.accurate_to(ROUGH_ACCURACY, point[None]).blurred_losses(point[None])[0]


def loose_parts(strengths: Strengths, is_blind: np.ndarray) -> Iterator[np.ndarray]:
    """Masks of the parts into which blind nodes fall, as ever stronger edges are cut.

    If few settings show the direction of time, each such part can run backwards on its own. The
    parts in one mask are far enough apart to be judged separately.
    """
    seen = set[frozenset[int]]()
    for least in LOOSE_PHASES if is_blind.any() else ():
        links = [(i, j) for i, own in enumerate(strengths) for j in own if own[j] > least]
        labels = parts_of(len(strengths), [link for link in links if is_blind[[*link]].all()])
        parts = [frozenset(np.flatnonzero(labels == k).tolist()) for k in set(labels[is_blind])]
        waiting = [part for part in parts if part not in seen]
        seen.update(parts)
        while waiting:
            mask, barred = np.zeros(len(strengths), bool), set[int]()
            for part in waiting.copy():
                if barred.isdisjoint(part):
                    mask[[*part]], near = True, set(part)
                    for _ in range(3):
                        near = near.union(*(strengths[node] for node in near))
                    barred |= near
                    waiting.remove(part)
            yield mask
