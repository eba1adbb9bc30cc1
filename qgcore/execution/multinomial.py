"""Multinomial draws for a large table, as a chain of binomial ones. Neither is an approximation.

NumPy draws one binomial after another, and waits on each one's branches. Here a block of rows goes
through each stage together. A loop picks rows for the next stage without a branch: it writes every
row at the end of a queue, and lengthens the queue only for those that it keeps.
"""

from math import exp, lgamma, log, log1p, sqrt

import numpy as np
from numpy.random import Generator

from qgcore.compiling import compiled

kernel = compiled(error_model="numpy")

BLOCK_ROWS = 256
LEAST_MEAN_TO_REJECT = 10


@kernel
def fill_tallies(chances: np.ndarray, shots: int, rng: Generator, tallies: np.ndarray) -> None:
    """Share ``shots`` among the outcomes of each row, in proportion to its ``chances``."""
    log_factorials = np.empty(shots + 1)
    for n in range(shots + 1):
        log_factorials[n] = lgamma(n + 1.0)
    outcomes = chances.shape[1]
    tails, shares = np.zeros((outcomes + 1, BLOCK_ROWS)), np.empty(BLOCK_ROWS)
    left, drawn = np.empty(BLOCK_ROWS, np.int64), np.empty(BLOCK_ROWS, np.int64)
    for start in range(0, len(chances), BLOCK_ROWS):
        block, out = chances[start : start + BLOCK_ROWS], tallies[start : start + BLOCK_ROWS]
        rows = len(block)
        for outcome in range(outcomes - 1, -1, -1):
            for row in range(rows):
                tails[outcome, row] = tails[outcome + 1, row] + max(block[row, outcome], 0.0)
        left[:] = shots
        for outcome in range(outcomes):
            # The rarer of two is drawn: this outcome, or all that follow it.
            for row in range(rows):
                rarer = min(max(block[row, outcome], 0.0), tails[outcome + 1, row])
                shares[row] = rarer / max(tails[outcome, row], 1e-300)
            _by_inversion(left[:rows], shares, rng, drawn)
            _by_rejection(left[:rows], shares, rng, log_factorials, drawn)
            for row in range(rows):
                is_rarer = block[row, outcome] <= tails[outcome + 1, row]
                out[row, outcome] = count = drawn[row] if is_rarer else left[row] - drawn[row]
                left[row] -= count


@kernel
def _by_inversion(
    trials: np.ndarray, shares: np.ndarray, rng: Generator, drawn: np.ndarray
) -> None:
    """The binomials of small mean. Each counts up until its probabilities pass a uniform number."""
    queue, size = np.empty(len(trials), np.uintp), 0
    for row in range(len(trials)):
        mean = trials[row] * shares[row]
        drawn[row], queue[size] = 0, row
        size += (mean > 0) & (mean < LEAST_MEAN_TO_REJECT)
    table = np.zeros((5, size))
    unspent, masses, odds, limits, counts = table[0], table[1], table[2], table[3], table[4]
    for j in range(size):
        n, p = trials[queue[j]], shares[queue[j]]
        unspent[j], masses[j], odds[j], limits[j] = rng.random(), exp(n * log1p(-p)), p / (1 - p), n
    k, rising = 0, size
    while rising:
        rising, inverse = 0, 1 / (k + 1)
        for j in range(size):
            unspent[j] -= masses[j]
            masses[j] *= odds[j] * (limits[j] - k) * inverse
            rises = (unspent[j] >= 0) & (masses[j] > 0)
            counts[j] += rises
            rising += rises
        k += 1
    for j in range(size):
        drawn[queue[j]] = counts[j]


@kernel
def _by_rejection(
    trials: np.ndarray,
    shares: np.ndarray,
    rng: Generator,
    log_factorials: np.ndarray,
    drawn: np.ndarray,
) -> None:
    """The others, by the algorithm BTRS of Hörmann, J. Stat. Comput. Simul. 46, 101 (1993)."""
    queue, size = np.empty(len(trials), np.uintp), 0
    for row in range(len(trials)):
        queue[size] = row
        size += trials[row] * shares[row] >= LEAST_MEAN_TO_REJECT
    heights = np.empty(size)
    while size:
        doubtful = 0
        for j in range(size):
            row, u, v = queue[j], rng.random() - 0.5, rng.random()
            n, p, margin = trials[row], shares[row], 0.5 - abs(u)
            spread = sqrt(n * p * (1 - p))
            b = 1.15 + 2.53 * spread
            a = -0.0873 + 0.0248 * b + 0.01 * p
            place = (2 * a / margin + b) * u + n * p + 0.5
            height = v * (2.83 * b + 5.1) * spread * margin**2 / (b * (a + b * margin**2))
            drawn[row] = min(max(place, 0.0), n)
            queue[doubtful] = row
            heights[doubtful] = height if (place >= 0) & (place < n + 1) else np.inf
            doubtful += (margin < 0.07) | (v * b > 0.92 * b - 4.2)
        size = 0
        for j in range(doubtful):
            row = queue[j]
            n, p, k = trials[row], shares[row], drawn[row]
            mode = int((n + 1) * p)
            log_ratio = log_factorials[mode] + log_factorials[n - mode] - log_factorials[k]
            log_ratio += (k - mode) * log(p / (1 - p)) - log_factorials[n - k]
            queue[size] = row
            size += log(heights[j]) > log_ratio
