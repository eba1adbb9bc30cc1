"""Whether counts look like a sample from the fitted model.

Three statistics are each compared with samples drawn from that model, which calibrates them however
sparse the counts are: the deviance over whole outcomes; the deviance over pairs of qubits, which
keeps its power when most outcomes are never seen; and each qubit's drift pooled over settings,
which keeps it when a setting has a single shot.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import stdtr, xlogy

from qgcore.qgrnn.counts.likelihood import Likelihood
from qgcore.qgrnn.hamiltonians.terms import Terms

FALSE_ALARM_RATE = 1e-4

MOST_SAMPLES, LEAST_SAMPLES = 200, 40
SAMPLE_CELLS = 2**24
BEYOND_DOUBT = 0.25
"""A p-value that the least samples already put above this is not worth refining."""

NOISE_DOUBT = 0.4
"""Errors that depend on the basis or strike an edge happen in mid-circuit, and the model puts
them at the end. This share of their effect on each statistic is excused: IBM's twins need 0.1 to
0.35."""

MOST_EXCUSED = 0.003
"""Of deviance, for each shot and qubit. A false minimum cannot pass itself off as heavy noise."""


class Goodness(NamedTuple):
    p_value: float
    dispersion: float
    """How much more the counts scatter than shot noise explains; 1 unless that is significant."""


def judge(model: Likelihood, point: np.ndarray, rng: np.random.Generator) -> Goodness:
    coefficients, rates = model.split(point[None])
    ideal = model.ideal(coefficients)[0]
    noisy = model.noise.apply(rates, ideal)[0][0]
    plain = model.noise.apply(model.noise.evened(rates), ideal)[0][0]
    statistics = _Statistics(model, noisy * model.shots)
    shots, shares = model.shots.astype(np.int64), (noisy / noisy.sum(axis=0)).T.copy()

    def draw(count: int) -> list[np.ndarray]:
        return [statistics(rng.multinomial(shots, shares).T) for _ in range(count)]

    samples = np.array(draw(LEAST_SAMPLES))
    # The fit has taken about one unit of deviance for each parameter, if there was as much. What it
    # took from the other statistics is not given back, which errs towards fewer false alarms.
    taken = min(model.terms.size, samples[:, 0].mean() / 2)
    observed = statistics(model.tallies) + np.array([taken, 0, 0])
    if _p_value(observed, samples) < BEYOND_DOUBT:
        affordable = min(MOST_SAMPLES, SAMPLE_CELLS // noisy.size)
        samples = np.vstack([samples, *draw(affordable - LEAST_SAMPLES)])
    excused = NOISE_DOUBT * statistics(plain * model.shots)
    excused /= max(1, excused[0] / (MOST_EXCUSED * model.shots.sum() * model.terms.n_nodes))
    is_scattered = _p_value(observed, samples) < 0.01
    dispersion = (observed / samples.mean(axis=0).clip(min=1))[:2].max() if is_scattered else 1
    return Goodness(_p_value(observed - excused, samples), max(1.0, float(dispersion)))


def _p_value(observed: np.ndarray, samples: np.ndarray) -> float:
    """The smallest tail, with Bonferroni's factor. Cube roots make χ²-like sums nearly normal."""
    roots, count = np.cbrt(samples), len(samples)
    # Where outcomes are all but certain, every sample is the same. One unit is still no surprise.
    least = np.cbrt(samples.mean(axis=0) + 1) - np.cbrt(samples.mean(axis=0))
    spread = roots.std(axis=0, ddof=1).clip(min=least / 2) * np.sqrt(1 + 1 / count)
    tails = stdtr(count - 1, (roots.mean(axis=0) - np.cbrt(observed)) / spread)
    return float(min(1, len(tails) * tails.min()))


class _Statistics:
    def __init__(self, model: Likelihood, expected: np.ndarray) -> None:
        self._terms = terms = Terms.of(model.terms.n_nodes)
        self._shots, self._log_expected = model.shots, np.log(expected)
        parities = np.bitwise_count(terms.masks[:, None] & np.arange(len(expected))) % 2
        self._signs = 1.0 - 2 * parities
        sums = self._signs @ expected
        self._log_pairs, self._spins = (
            np.log(self._pairs(sums).clip(min=1e-300)),
            sums[: terms.n_nodes],
        )

        # A stray term turns a prepared axis towards a measured one, in proportion to the time.
        settings = model.settings
        axes = 3 * settings.prepare_bases.T + settings.measure_bases.T
        weights = (1 - 2 * settings.prepare_bits.T) * settings.times
        pools = (axes[:, None] == np.arange(9)[:, None]) * weights[:, None]
        variances = np.vecdot(pools**2, (self._shots - self._spins**2 / self._shots)[:, None])
        # The floor keeps one stray count in a nearly certain pool from deciding the test.
        floor = 16 * (pools**2).max(axis=2) + 1e-300
        self._pools = pools / np.sqrt(variances + floor)[..., None]

    def __call__(self, tallies: np.ndarray) -> np.ndarray:
        sums = self._signs @ tallies
        drifts = np.vecdot(self._pools, (sums[: len(self._spins)] - self._spins)[:, None])
        whole = _deviance(tallies, self._log_expected)
        return np.array([whole, _deviance(self._pairs(sums), self._log_pairs), (drifts**2).sum()])

    def _pairs(self, sums: np.ndarray) -> np.ndarray:
        """The counts of 00, 01, 10 and 11 on each pair of qubits, from the sums of parities."""
        (first, second), both = sums[self._terms.ends], sums[self._terms.n_nodes :]
        tables = [
            self._shots + a * first + b * second + a * b * both for a in (1, -1) for b in (1, -1)
        ]
        return np.array(tables).clip(min=0) / 4


def _deviance(tallies: np.ndarray, log_expected: np.ndarray) -> float:
    return 2 * float((xlogy(tallies, tallies) - tallies * log_expected).sum())
