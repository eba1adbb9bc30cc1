"""The likelihood of counts. A point is a graph's coefficients, and then its `CountsNoise` rates."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from qgcore.backends import Backend
from qgcore.errors import InputError
from qgcore.execution import differentiate
from qgcore.ir import Probabilities
from qgcore.qgrnn.counts.experiment import Experiment
from qgcore.qgrnn.counts.measuring import check_size, setting_circuit, setting_inputs
from qgcore.qgrnn.counts.noise import CountsNoise
from qgcore.qgrnn.counts.settings import Settings
from qgcore.qgrnn.hamiltonians.terms import Terms
from qgcore.qgrnn.hamiltonians.trotter import Schedule

MAX_TIME = 100
CHUNK_CELLS = 2**21
NUDGE = 1e-6
BLUR, MOST_BLUR = 0.1, 0.4


@dataclass(frozen=True, eq=False)
class Likelihood:
    """An `Objective`: half the deviance, which is −log-likelihood less a constant.

    ``tallies`` has shape (2**n, settings), with the settings in order of time. ``exact`` stands in
    for the settings whose evolution was exact. Coefficients have a normal prior of width ``prior``.
    """

    terms: Terms
    settings: Settings
    tallies: np.ndarray
    noise: CountsNoise
    backend: Backend
    exact: Schedule = Schedule(2, 1)  # noqa: RUF009
    prior: float = np.inf

    @classmethod
    def of(cls, experiment: Experiment, terms: Terms, backend: Backend) -> "Likelihood":
        rising = np.argsort(experiment.settings.times, kind="stable")
        check_size(terms.n_nodes, len(rising))
        if (longest := experiment.settings.times.max()) > MAX_TIME and not terms.transverse:
            raise InputError(
                f"The time {longest:g} is past the limit of {MAX_TIME}, in units where the "
                "transverse field is 1. Rescale the times, or learn that field with --transverse."
            )
        tallies = np.zeros((2**terms.n_nodes, len(rising)))
        np.add.at(tallies, (experiment.outcomes, experiment.sources), experiment.counts)
        settings = experiment.settings.take(rising)
        return cls(
            terms, settings, tallies.take(rising, axis=1), CountsNoise.of(terms, settings), backend
        )

    def take(self, rows: slice) -> "Likelihood":
        parts = {"settings": self.settings.take(rows), "noise": self.noise.take(rows)}
        return replace(self, tallies=np.ascontiguousarray(self.tallies[:, rows]), **parts)  # type: ignore[arg-type]

    def accurate_to(self, accuracy: float, points: np.ndarray) -> "Likelihood":
        phase = self.settings.times[-1] * self.terms.frequency(points[:, : self.terms.size])
        return replace(self, exact=Schedule.for_accuracy(accuracy, phase))

    @cached_property
    def shots(self) -> np.ndarray:
        return self.tallies.sum(axis=0)

    def __call__(self, points: np.ndarray, _: object = None) -> tuple[np.ndarray, np.ndarray]:
        losses, gradients = [], []
        for coefficients, rates in map(self.split, self._chunks(points)):
            ideal, through_circuit = self.ideal(coefficients)
            noisy, through_noise = self.noise.apply(rates, ideal)
            by_rates, by_ideal = through_noise(-self.tallies / noisy)
            losses.append(self._loss(coefficients, noisy, self.tallies))
            by_coefficients = through_circuit(by_ideal) + coefficients / self.prior**2
            gradients.append(np.hstack([by_coefficients, by_rates]))
        return np.concatenate(losses), np.vstack(gradients)

    def blurred(self, coefficients: np.ndarray, _: object = None) -> tuple[np.ndarray, np.ndarray]:
        """A smoother `Objective`, of the coefficients alone.

        The counts are blurred as the model is. A blur of the model alone would pass for motion,
        and where little moves, the fit would stop all real motion to make up for it.
        """
        losses, gradients = [], []
        for part in self._chunks(coefficients):
            ideal, pullback = self.ideal(part)
            noisy, blur = self._blur(ideal)
            losses.append(self._loss(part, noisy, self._blurred_tallies))
            slopes = (blur - 1) * self._blurred_tallies / noisy
            gradients.append(pullback(slopes) + part / self.prior**2)
        return np.concatenate(losses), np.vstack(gradients)

    def blurred_losses(self, coefficients: np.ndarray) -> np.ndarray:
        """The same losses without their gradients, at a third of the cost."""
        losses = [
            self._loss(part, self._blur(self.ideal(part)[0])[0], self._blurred_tallies)
            for part in self._chunks(coefficients)
        ]
        return np.concatenate(losses)

    def split(self, points: np.ndarray) -> list[np.ndarray]:
        return np.split(points, [self.terms.size], axis=-1)

    def ideal(self, coefficients: np.ndarray) -> tuple[np.ndarray, Callable]:
        """The noiseless distributions, and their pullback to the coefficients."""
        terms, pullbacks = self.terms, []
        ideal = np.empty((len(coefficients), *self.tallies.shape))
        for schedule, rows in self._groups:
            values, back = differentiate(
                setting_circuit(terms, schedule, Probabilities),
                setting_inputs(terms, schedule, coefficients, self.settings.take(rows)),
                backend=self.backend,
                reuse=False,
                wrt="inputs",
            )
            ideal[:, :, rows] = values.reshape(len(coefficients), len(rows), -1).mT
            pullbacks.append(back)

        def pullback(slopes: np.ndarray) -> np.ndarray:
            gradients = np.zeros_like(coefficients)
            for (schedule, rows), back in zip(self._groups, pullbacks, strict=True):
                by_inputs = back(slopes.mT[:, rows].reshape(-1, len(self.tallies))).inputs
                gradients += schedule.pull_back(terms, by_inputs, self.settings.times[rows])
            return gradients

        return ideal, pullback

    def information(self, point: np.ndarray) -> np.ndarray:
        """The Fisher information at one point, without the prior."""
        count = self.terms.size
        nudges = NUDGE / np.where(np.arange(len(point)) < count, self.settings.times[-1] or 1, 1)
        coefficients, rates = self.split(point + nudges * np.eye(len(point) + 1, len(point), k=-1))
        size = max(1, CHUNK_CELLS // (len(point) * len(self.tallies)))
        information = np.zeros((len(point), len(point)))
        for start in range(0, len(self.shots), size):
            part = self.take(slice(start, start + size))
            ideal = part.ideal(coefficients[: count + 1])[0]
            by_rates = part.noise.apply(rates[count + 1 :], ideal[:1])[0]
            noisy = np.concatenate([part.noise.apply(rates[:1], ideal)[0], by_rates])
            scores = (noisy[1:] - noisy[0]) / nudges[:, None, None]
            scores *= np.sqrt(part.shots / noisy[0])
            information += scores.reshape(len(point), -1) @ scores.reshape(len(point), -1).T
        return information

    @cached_property
    def _groups(self) -> list[tuple[Schedule, np.ndarray]]:
        """Each circuit, with the settings that it serves."""
        ran = np.column_stack([self.settings.orders, self.settings.steps])
        ran[self.settings.steps == 0] = self.exact
        kinds, codes = np.unique(ran, axis=0, return_inverse=True)
        return [
            (Schedule(*kind), np.flatnonzero(codes == k)) for k, kind in enumerate(kinds.tolist())
        ]

    @cached_property
    def _blurred_tallies(self) -> np.ndarray:
        return (1 - BLUR) * self.tallies + BLUR * self.shots / len(self.tallies)

    def _blur(self, ideal: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each model under its likeliest blur, which takes in real noise too, and that blur."""
        towards, blur = 1 / len(self.tallies) - ideal, np.full((len(ideal), 1, 1), BLUR)
        for _ in range(3):  # Newton's steps.
            scores = towards / (ideal + blur * towards)
            slope, bend = (np.tensordot(x, self._blurred_tallies) for x in (scores, scores**2))
            blur = (blur + (slope / (bend + 1))[:, None, None]).clip(BLUR, MOST_BLUR)
        return ideal + blur * towards, blur

    def _loss(self, coefficients: np.ndarray, noisy: np.ndarray, tallies: np.ndarray) -> np.ndarray:
        misfit = np.tensordot(np.log((tallies / self.shots).clip(min=1e-300) / noisy), tallies)
        return misfit + ((coefficients / self.prior) ** 2).sum(axis=1) / 2

    def _chunks(self, points: np.ndarray) -> list[np.ndarray]:
        size = max(1, CHUNK_CELLS // self.tallies.size)
        return [points[start : start + size] for start in range(0, len(points), size)]
