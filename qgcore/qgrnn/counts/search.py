"""What every search for the likeliest Hamiltonian behind counts does: descend, polish and judge."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from qgcore.qgrnn.counts.estimate import FittedPoint, needed_nuisances
from qgcore.qgrnn.counts.experiment import Experiment
from qgcore.qgrnn.counts.likelihood import Likelihood
from qgcore.qgrnn.counts.rates import NUISANCES
from qgcore.qgrnn.counts.settings import UNMEASURED
from qgcore.qgrnn.counts.spectrum import Spectrum
from qgcore.qgrnn.counts.symmetries import mirrors, windings
from qgcore.qgrnn.fitting.descent import Descent, minimize
from qgcore.qgrnn.hamiltonians.terms import Edge

ROUGH_ACCURACY = 0.1
ROUNDS = 5
FEW_SETTINGS, FEW_TIMES, HEAVY_NOISE = 40, 5, 0.25

# Priors, as radians turned in the longest time. The last merely keeps flat directions finite.
ROUGH_PRIOR, PRIOR = 3.0, 100.0

# A rival is this many standard errors away, or this many further than its loss would put it in the
# best's own valley.
RIVAL_DISTANCE, RIVAL_EXCESS = 5.0, 2.0

PLAUSIBLE = 10.0
"""Aliases count up to this many transverse fields or, if those are learned, radians."""


class CountsSearch(ABC):
    """Keeps every minimum that it has polished in ``points``, the likeliest first."""

    FIRST_SETTINGS, GROWTH = 5, 1.4
    """Of the windows of time."""
    ITERATIONS, ROUGH_ITERATIONS = 60, 25
    PRECISION = 0.02
    """A polish ends within this share of a standard error."""
    RIVAL_LOSS = 9.0
    """A rival is within this log-likelihood of the best."""

    def __init__(self, model: Likelihood, experiment: Experiment, rng: np.random.Generator) -> None:
        self.experiment, self.rng, self.longest = experiment, rng, model.rates.longest
        self.spectrum = Spectrum.of(experiment)
        self.unit = 1.0 if model.terms.fixed else 0.5 / self.longest
        """A typical coefficient. If no known term sets it, only the times or the spectrum can."""
        if self.spectrum:
            self.unit = max(self.unit, self.spectrum.top / 8)
        prior = PRIOR * max(1 / self.longest, self.unit / 10)
        is_analogue = bool(self.spectrum) and not model.settings.steps.any()
        self.model = replace(model, prior=prior, is_analogue=is_analogue)
        self.points, self.losses = np.empty((0, len(model.is_free))), np.empty(0)
        self.history: list[float] = []
        self.cluster_width, self.moved = model.terms.n_nodes, 0.0
        """The widest cluster, and by how many standard errors it moved the answer."""

    @abstractmethod
    def estimate(self) -> FittedPoint:
        """The likeliest point, judged."""

    @abstractmethod
    def allow(self, *nuisances: str) -> None:
        """Fit these too from here on."""

    @abstractmethod
    def escape(self) -> None:
        """Try the quickest ways out of a false minimum."""

    @abstractmethod
    def look_around(self, estimate: FittedPoint, *, is_wide: bool) -> bool:
        """Try images that few settings tell apart and, if wide, other starts. Say if one won."""

    @abstractmethod
    def rivals(self) -> tuple[np.ndarray, np.ndarray]:
        """Other coefficients that are nearly as likely, and how much loss each has in excess."""

    @abstractmethod
    def _curvature(
        self, model: Likelihood, point: np.ndarray
    ) -> tuple[np.ndarray | Callable, np.ndarray]:
        """For `minimize`, on the free coordinates; and its diagonal."""

    @abstractmethod
    def _rough_curvature(self, model: Likelihood, typical: float) -> np.ndarray | Callable:
        """The same for the blurred loss."""

    @property
    def best(self) -> np.ndarray:
        """The coefficients of the likeliest point."""
        return self.points[0, : self.model.terms.size]

    def finely(self, points: np.ndarray, slack: float = 1) -> Likelihood:
        """The model with steps so short that their bias is lost in ``slack`` × the shot noise."""
        accuracy = slack * min(1e-3, 0.1 / np.sqrt(self.model.shots.sum()))
        return self.model.accurate_to(accuracy, points)

    def conclude(self, *, finds_nuisances: bool) -> FittedPoint:
        """Search on from the first minimum, until one explains the counts or no start helps."""
        estimate = self.estimate()
        if not estimate.explains and self.model.settings.times.any() and not self.spectrum:
            self.escape()
            estimate = self.estimate()
        estimate = self._look_further(estimate)
        for _ in range(2 * finds_nuisances):
            if not (needed := needed_nuisances(estimate)):
                break
            self.allow(*needed)
            # Starts descend without nuisances, so more of them would find nothing new.
            if (estimate := self.estimate()).explains:
                estimate = self._look_further(estimate)
        return estimate

    def images(
        self, estimate: FittedPoint, edges: list[Edge] | tuple[Edge, ...], *, exact: bool
    ) -> np.ndarray:
        """The best's distant images: those that the design cannot tell from it, or the others."""
        terms, settings, best = self.model.terms, self.model.settings, estimate.coefficients
        both = (
            mirrors(terms, settings, best, edges, 0 if exact else np.inf),
            windings(terms, settings, best, exact_only=exact),
        )
        points = np.vstack([images.points[images.is_exact == exact] for images in both])
        most = max(PLAUSIBLE / (1 if terms.fixed else self.longest), 2 * np.abs(best).max())
        is_distant = (np.abs(points - best) > RIVAL_EXCESS * estimate.errors).any(axis=1)
        return points[is_distant & (np.abs(points).max(axis=1) < most)]

    def twins(self, estimate: FittedPoint) -> np.ndarray:
        return self.images(estimate, self.model.terms.edges, exact=True)

    def is_disputed(self, estimate: FittedPoint) -> np.ndarray:
        """For each coefficient, whether a twin or a rival gives it another value."""
        (rivals, excess), twins = self.rivals(), self.twins(estimate)
        excess = np.r_[excess, np.zeros(len(twins))][:, None] / estimate.goodness.dispersion
        allowed = (RIVAL_EXCESS + np.sqrt(2 * excess)).clip(max=RIVAL_DISTANCE)
        gaps = np.abs(np.vstack([rivals, twins]) - estimate.coefficients)
        return (gaps > allowed * estimate.errors).any(axis=0)

    def _look_further(self, estimate: FittedPoint) -> FittedPoint:
        for attempt in range(ROUNDS):
            if estimate.explains and len(self.twins(estimate)):
                break  # No search could settle this.
            is_wide = not estimate.explains or self._is_scant(estimate)
            is_patient = self.model.is_whole and not self.spectrum
            if self.look_around(estimate, is_wide=is_wide):
                estimate = self.estimate()
            elif (
                estimate.explains
                or not is_patient
                or (attempt and len(self.model.shots) >= FEW_SETTINGS)
            ):
                break
        return estimate

    def _is_scant(self, estimate: FittedPoint) -> bool:
        """Whether a false minimum might pass the test of fit, so that passing is not enough."""
        model, settings = self.model, self.model.settings
        bases = np.hstack([settings.prepare_bases, settings.measure_bases])
        return bool(
            len(model.shots) < FEW_SETTINGS
            or model.split(estimate.point)[1][~model.rates.among(NUISANCES)].max() > HEAVY_NOISE
            or np.median(model.shots) < 100
            or len(np.unique(settings.times)) < FEW_TIMES
            or estimate.errors.max() * self.longest > 0.02
            or not all((bases == axis).any(axis=0).all() for axis in range(UNMEASURED))
        )

    def _carry(self, starts: np.ndarray, growth: float | None = None) -> Descent:
        """Descend at the shortest times, and then at ever longer ones."""
        for count in self._windows(growth or self.GROWTH):
            descent = self._descend_roughly(self.model.take(0, count), starts)
            starts = descent.points
        return descent

    def _windows(self, growth: float) -> Iterator[int]:
        times = self.model.settings.times
        count = min(len(times), int(np.sum(times == 0)) + self.FIRST_SETTINGS)
        count = int(np.searchsorted(times, times[count - 1], side="right"))
        yield count
        while count < len(times):
            reach = max(growth * times[count - 1], times[count])
            yield (count := int(np.searchsorted(times, reach, side="right")))

    def _descend_roughly(self, model: Likelihood, points: np.ndarray) -> Descent:
        longest = float(model.settings.times[-1]) or 1.0
        prior = max(ROUGH_PRIOR / self.longest, 5 * self.unit)
        model = replace(model.closed(), prior=prior).accurate_to(ROUGH_ACCURACY, points)
        # A shot in a random basis tells about t² of information on each coefficient.
        typical = model.shots @ model.settings.times**2 + prior**-2
        return minimize(
            model.blurred,
            points,
            self._rough_curvature(model, typical),
            tolerance=max(0.3 / np.sqrt(typical), 0.1 * self.PRECISION / longest),
            stride=0.4 / longest,
            iterations=self.ROUGH_ITERATIONS,
        )

    def _first_point(self, coefficients: np.ndarray) -> np.ndarray:
        """With a little noise, and with the clock and the decay that have been found."""
        rates = self.model.rates
        known = self.model.split(self.points[0])[1] if len(self.points) else 0
        return np.r_[coefficients, rates.uniform(0.03) + known * rates.among(NUISANCES)]

    def _floor(self, model: Likelihood) -> np.ndarray:
        """The curvature that keeps steps along flat directions short."""
        return np.r_[np.full(model.terms.size, model.prior**-2), np.ones(model.rates.size)]

    def _polished(self, model: Likelihood, point: np.ndarray, slack: float = 1) -> np.ndarray:
        """Descend with the noise set free. The losses join `history`."""
        free, rates = model.is_free, model.rates
        strides = [0.1 * min(1, 1 / self.unit / self.longest), 0.5]
        by_rate = np.select(
            [rates.among(["offset", "clock"]), rates.among(["decay"])], strides, 0.1
        )
        stride = np.r_[np.full(model.terms.size, 0.3 / self.longest), by_rate][free]
        curvature, diagonal = self._curvature(model, point)

        def whole(own: np.ndarray) -> np.ndarray:
            points = np.zeros((len(own), len(free)))
            points[:, free] = own
            return points

        def objective(own: np.ndarray, _: object) -> tuple[np.ndarray, np.ndarray]:
            losses, gradients = model(whole(own))
            return losses, gradients[:, free]

        lower, upper = model.bounds()
        descent = minimize(
            objective,
            point[None, free],
            curvature,
            tolerance=np.minimum(slack * self.PRECISION / np.sqrt(diagonal), stride / 4),
            stride=stride,
            iterations=self.ITERATIONS if slack == 1 else self.ITERATIONS // 4,
            bounds=(lower[free], upper[free]),
        )
        self.history += descent.history[:, 0].tolist()
        return whole(descent.points)[0]
