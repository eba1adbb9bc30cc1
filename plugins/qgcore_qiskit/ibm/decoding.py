"""From a job's bits to each tile's counts, and from those to a request's answer."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from qgcore.backends import LEAST_CONTRAST, Answer, CalibratedCounts, CorrectedCounts
from qgcore.errors import RunError
from qgcore.execution import frequencies
from qgcore_qiskit.ibm.packing import Part, calibrated_qubits, shares
from qgcore_qiskit.ibm.references import unshrunk

Rows = list[dict[str, int]]

POOR_CONTRAST = 0.5
"""Estimates leave out a tile with such a qubit, unless every tile has one."""


class Measured(NamedTuple):
    part: Part
    answer: Rows | CalibratedCounts | CorrectedCounts


def tally(bits: Sequence[np.ndarray], job: Sequence[Part], shots: int) -> list[Rows]:
    """What is kept of each circuit's (rows, executions, bits): for each row, each tile's counts.

    The executions that rounding added are dropped. Any calibration comes last, and stays whole.
    """
    kept = []
    for part, own in zip(job, bits, strict=False):
        by_tile = list(zip(np.split(own, part.tiles, 2), shares(shots, part.tiles), strict=True))
        counts = [_counts(tile[:, :size]) for tile, size in by_tile]
        kept.append([tile for row in zip(*counts, strict=True) for tile in row])
    executions = shares(shots, job[0].tiles)[0]
    return kept + [_counts(own[:, :executions]) for own in bits[len(job) :]]


def decode(job: Sequence[Part], counts: Sequence[Rows]) -> list[Measured]:
    """Each part's answer, from what `tally` kept."""
    rates = _flip_rates(counts[-1], calibrated_qubits(job)) if len(counts) > len(job) else None
    return [Measured(p, _answer(p, rows, rates)) for p, rows in zip(job, counts, strict=False)]


def join(pieces: Sequence[Measured]) -> Answer:
    """One request's answer, from those of its parts in order."""
    answers = [piece.answer for piece in pieces]
    rows = [row for own in answers for row in (own if isinstance(own, list) else own.counts)]
    if any(isinstance(answer, CorrectedCounts) for answer in answers):
        width = len(next(iter(rows[0])))
        return CorrectedCounts(rows, np.vstack([frequencies(own, width) for own in answers]))
    calibrated = [answer for answer in answers if isinstance(answer, CalibratedCounts)]
    if not calibrated:
        return rows
    sizes = [len(answer.counts) for answer in calibrated]
    return CalibratedCounts(rows, np.average([own.flip_rates for own in calibrated], 0, sizes))


def _answer(
    part: Part, counts: Rows, rates: dict[int, np.ndarray] | None
) -> Rows | CalibratedCounts | CorrectedCounts:
    n_rows = part.stop - part.start
    tiles = [counts[tile :: part.tiles] for tile in range(part.tiles)]
    pooled = [_pooled(row) for row in zip(*(tile[:n_rows] for tile in tiles), strict=True)]
    if rates is None:
        return pooled
    flips = np.array([rates[qubit] for qubit in part.read]).reshape(part.tiles, -1, 2)
    if part.waits:  # Its qubits are named, so a dead one is a finding, and not a fault.
        return CalibratedCounts(pooled, flips[0])
    usable = _usable_tiles(flips, part.read)
    if part.tiles == 1:
        return CalibratedCounts(pooled, flips[0])
    shots = np.array([sum(tiles[tile][0].values()) for tile in usable])
    estimates = sum(
        share * frequencies(CalibratedCounts(tiles[tile], flips[tile]), flips.shape[1])
        for tile, share in zip(usable, shots / shots.sum(), strict=True)
    )
    asked, references = np.split(estimates, [n_rows])
    return CorrectedCounts(pooled, unshrunk(asked, references, part.known) if part.known else asked)


def _usable_tiles(flips: np.ndarray, read: Sequence[int]) -> np.ndarray:
    contrasts = 1 - flips.sum(axis=2)
    worst = contrasts.min(axis=1)
    if worst.max() < LEAST_CONTRAST:
        raise RunError(
            f"Physical qubit {read[contrasts.argmin()]} cannot tell 0 from 1, so its readout is "
            "past correcting. Choose other qubits with --option layout=… (layout= in get_backend)."
        )
    return np.flatnonzero(
        worst >= (POOR_CONTRAST if worst.max() >= POOR_CONTRAST else LEAST_CONTRAST)
    )


def _flip_rates(calibration: Rows, qubits: Sequence[int]) -> dict[int, np.ndarray]:
    """For each physical qubit, how often a 0 read as 1, and a 1 as 0."""
    half = len(calibration) // 2
    rates = np.stack([_ones(calibration[:half]), 1 - _ones(calibration[half:])], axis=1)
    return dict(zip(qubits, rates, strict=True))


def _ones(rows: Rows) -> np.ndarray:
    """The share of ones at each place."""
    outcomes, tallies = zip(*(pair for row in rows for pair in row.items()), strict=True)
    bits = np.frombuffer("".join(outcomes).encode(), np.uint8).reshape(len(outcomes), -1)
    return np.average(bits == ord("1"), axis=0, weights=tallies)


def _counts(bits: np.ndarray) -> Rows:
    text = np.ascontiguousarray(bits + np.uint8(ord("0"))).view(f"S{bits.shape[2]}")[:, :, 0]
    return [{key.decode(): n for key, n in Counter(row.tolist()).items()} for row in text]


def _pooled(tiles: Sequence[dict[str, int]]) -> dict[str, int]:
    total: Counter[str] = Counter()
    for counts in tiles:
        total.update(counts)
    return dict(total)
