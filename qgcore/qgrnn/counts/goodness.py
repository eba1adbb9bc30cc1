"""Whether counts look like a sample from the fitted model.

Three statistics of each view are compared with samples drawn from that model, which calibrates them
however sparse the counts are: the deviance over its outcomes; the deviance over pairs of qubits,
which keeps its power when most outcomes are never seen; and each qubit's drift pooled over
settings, which keeps it when a setting has a single shot.
"""

from itertools import combinations
from typing import NamedTuple

import numpy as np
from scipy.special import stdtr

from qgcore.qgrnn.counts.likelihood import Likelihood, misfits
from qgcore.qgrnn.counts.views import LEAST_CHANCE, Views
from qgcore.simulation import z_signs

FALSE_ALARM_RATE = 1e-4
SCATTER_RATE = 0.01
"""Below this p-value, errors are widened."""

MOST_SAMPLES, LEAST_SAMPLES = 200, 40
SAMPLE_CELLS, CHUNK_CELLS = 2**24, 2**14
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
    by_view: np.ndarray
    """The same for each view."""
    excess: float
    """The deviance that shot noise does not explain."""


def judge(model: Likelihood, point: np.ndarray, rng: np.random.Generator) -> Goodness:
    blocks = [_Statistics(block, point) for block in model.blocks]

    cells = sum(block.tallies.size for block in model.blocks)

    def draw(count: int) -> list[np.ndarray]:
        size = max(1, CHUNK_CELLS // cells)
        sizes = [min(size, count - start) for start in range(0, count, size)]
        return [np.hstack([own.draw(rng, size) for own in blocks]) for size in sizes]

    samples = np.vstack(draw(LEAST_SAMPLES))
    # The fit has taken about one unit of deviance for each parameter, if there was as much. What it
    # took from the other statistics is not given back, which errs towards fewer false alarms.
    observed = np.vstack([own.observed for own in blocks])
    share = min(model.terms.size / len(observed), len(model.blocks[0].wiring.is_learned))
    observed[:, 0] += np.minimum(share, samples[..., 0].mean(axis=0) / 2)
    if min(_tails(observed, samples, model.overlap)) < BEYOND_DOUBT:
        more = min(MOST_SAMPLES, SAMPLE_CELLS // cells) - LEAST_SAMPLES
        samples = np.vstack([samples, *draw(more)])
    excused = np.vstack([own.excused for own in blocks])
    means, tails = samples.mean(axis=0), _tails(observed, samples, model.overlap)
    ratios = np.vstack([observed, observed.sum(axis=0)]) / np.vstack(
        [means, means.sum(axis=0)]
    ).clip(min=1)
    *by_view, dispersion = np.where(tails < SCATTER_RATE, ratios[:, :2].max(axis=1), 1).clip(min=1)
    p_value = float(_tails(observed - excused, samples, model.overlap).min())
    return Goodness(p_value, float(dispersion), np.array(by_view), (observed - means)[:, 0].sum())


def _tails(observed: np.ndarray, samples: np.ndarray, overlap: float) -> np.ndarray:
    """The smallest tail of each view and then of their sum, with Bonferroni's factor.

    Cube roots make χ²-like sums nearly normal.
    """
    n_views, count = len(observed), len(samples)
    observed = np.vstack([observed, observed.sum(axis=0)])
    samples = np.concatenate([samples, samples.sum(axis=1, keepdims=True)], axis=1)
    roots, means = np.cbrt(samples), samples.mean(axis=0)
    # Where outcomes are all but certain, every sample is the same. One unit is still no surprise.
    least = np.cbrt(means + 1) - np.cbrt(means)
    spread = roots.std(axis=0, ddof=1).clip(min=least / 2) * np.sqrt(1 + 1 / count)
    spread[-1] *= np.sqrt(overlap)  # Views are drawn apart, and were measured together.
    tails = stdtr(count - 1, (roots.mean(axis=0) - np.cbrt(observed)) / spread).min(axis=1)
    return (tails * np.r_[np.full(n_views, n_views), 1] * (3 if n_views == 1 else 6)).clip(max=1)


class _Statistics:
    """From counts of shape (…, views, 2**k, columns) to (…, views, 3)."""

    def __init__(self, block: Views, point: np.ndarray) -> None:
        self._block, noise, k = block, block.noise, block.width
        variables = block.wiring.variables(point[None])
        ideal, rates = block.by_column(block.ideal(variables)[0]), block.split(variables)[1]
        self._chances, plain = (
            noise.apply(own, ideal)[0][0].clip(min=LEAST_CHANCE)
            for own in (rates, noise.rates.evened(rates))
        )
        self._shares = (self._chances / self._chances.sum(axis=1, keepdims=True)).mT.copy()
        self._ends = np.array(list(combinations(range(k), 2)), np.intp).reshape(-1, 2).T
        singles = np.eye(k)
        self._signs = z_signs(np.vstack([singles, singles[self._ends].sum(axis=0)])).T.copy()
        means = self._signs @ self._chances
        self._pair_chances, self._spins = self._pairs(means, 1).clip(min=1e-300), means[:, :k]

        # A stray term turns a prepared axis towards a measured one, in proportion to the time.
        settings = noise.settings
        axes = (3 * settings.prepare_bases + settings.measure_bases).transpose(1, 2, 0)
        weights = (1 - 2 * settings.prepare_bits.transpose(1, 2, 0)) * settings.times
        weights *= 1 if noise.kept is None else noise.kept[2 ** np.arange(k)[::-1]]
        pools = (axes[:, :, None] == np.arange(9)[:, None]) * weights[:, :, None]
        variances = np.vecdot(pools**2, (block.shots * (1 - self._spins**2))[:, :, None])
        # The floor keeps one stray count in a nearly certain pool from deciding the test.
        floor = 16 * (pools**2).max(axis=3) + 1e-300
        self._pools = pools / np.sqrt(variances + floor)[..., None]

        self.observed, self.excused = self(block.tallies), NOISE_DOUBT * self(plain * block.shots)
        most = MOST_EXCUSED * k * block.shots.sum(axis=2)
        self.excused /= (self.excused[:, :1] / most).clip(min=1)

    def draw(self, rng: np.random.Generator, count: int) -> np.ndarray:
        shots = self._block.shots[:, 0].round().astype(np.int64)
        tallies = rng.multinomial(shots, self._shares, (count, *shots.shape))
        return self(self._block.noise.blinded(tallies.mT.astype(float)))

    def __call__(self, tallies: np.ndarray) -> np.ndarray:
        k, shots, sums = self._block.width, self._block.shots, self._signs @ tallies
        drifts = np.vecdot(self._pools, (sums[..., :k, :] - shots * self._spins)[..., None, :])
        whole = pairs = 2 * misfits(tallies, self._chances)
        if k > 2:
            pairs = 2 * misfits(self._pairs(sums, shots), self._pair_chances).sum(axis=-1)
        return np.stack([whole, pairs, (drifts**2).sum(axis=(-2, -1))], axis=-1)

    def _pairs(self, sums: np.ndarray, shots: np.ndarray | float) -> np.ndarray:
        """The counts of 00, 01, 10 and 11 on each pair of qubits, from the sums of parities."""
        first, second = (sums[..., end, :] for end in self._ends)
        both = sums[..., self._block.width :, :]
        tables = [shots + a * first + b * second + a * b * both for a in (1, -1) for b in (1, -1)]
        return np.stack(tables, axis=-2).clip(min=0) / 4
