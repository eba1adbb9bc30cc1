"""Drawing counts, and estimating from them with any calibrated readout errors undone."""

from collections.abc import Mapping, Sequence

import numpy as np

from qgcore.backends import LEAST_CONTRAST, CalibratedCounts, CorrectedCounts
from qgcore.errors import RunError
from qgcore.simulation import default_threads, parallel_map, z_signs

CountsAnswer = Sequence[Mapping[str, int]] | CalibratedCounts | CorrectedCounts

DRAWS_PER_PART = 2**17
MOST_COMPILED_OUTCOMES = 2**10
"""The compiled sampler gains by taking rows side by side, so a part must hold many."""


def raw(answer: CountsAnswer) -> Sequence[Mapping[str, int]]:
    return answer.counts if isinstance(answer, CalibratedCounts | CorrectedCounts) else answer


def draw(probabilities: np.ndarray, shots: int, rng: np.random.Generator) -> np.ndarray:
    """Tallies of ``shots`` samples from each row. Threads share a large table, in fixed parts."""
    parts = min(len(probabilities), probabilities.size // DRAWS_PER_PART)
    if not parts:
        return _draw_by_numpy(probabilities, shots, rng)
    # The compiled sampler tabulates a factorial for each shot.
    is_compiled = probabilities.shape[1] <= MOST_COMPILED_OUTCOMES and shots <= DRAWS_PER_PART
    sampler = _draw_compiled if is_compiled else _draw_by_numpy
    shares = list(zip(np.array_split(probabilities, parts), rng.spawn(parts), strict=True))
    return np.vstack(
        parallel_map(lambda share: sampler(share[0], shots, share[1]), shares, default_threads())
    )


def _draw_by_numpy(probabilities: np.ndarray, shots: int, rng: np.random.Generator) -> np.ndarray:
    rows = probabilities.astype(float).clip(min=0)
    return rng.multinomial(shots, rows / rows.sum(axis=1, keepdims=True))


def _draw_compiled(probabilities: np.ndarray, shots: int, rng: np.random.Generator) -> np.ndarray:
    from qgcore.execution.multinomial import fill_tallies  # A small run need not load Numba.

    tallies = np.empty(probabilities.shape, np.int32)
    fill_tallies(np.require(probabilities, float, ["C", "W"]), int(shots), rng, tallies)
    return tallies


def as_counts(tallies: np.ndarray) -> list[dict[str, int]]:
    """Counts from an array of shape (rows, 2**k)."""
    width = tallies.shape[1].bit_length() - 1
    return [
        {f"{outcome:0{width}b}": int(row[outcome]) for outcome in np.flatnonzero(row).tolist()}
        for row in tallies
    ]


def frequencies(answer: CountsAnswer, width: int) -> np.ndarray:
    """The share of each outcome in counts of ``width`` bits, as an array (rows, 2**width).

    Known readout errors are undone without bias, so a small share may come out negative.
    """
    if isinstance(answer, CorrectedCounts):
        return answer.frequencies
    rows, bits, shares = _flatten(answer, width)
    table = np.zeros((len(raw(answer)), 2**width))
    table[rows, bits @ (1 << np.arange(width)[::-1])] = shares
    if isinstance(answer, CalibratedCounts):
        for bit, correction in enumerate(_corrections(answer, width)):
            table = correction @ table.reshape(len(table), 2**bit, 2, -1)
    return table.reshape(len(table), -1)


def parities(answer: CountsAnswer, masks: np.ndarray) -> np.ndarray:
    """The mean of (−1)^(sum of the bits) under each mask, from the outcomes seen alone."""
    width = masks.shape[1]
    if isinstance(answer, CorrectedCounts):
        return answer.frequencies @ z_signs(masks)
    rows, bits, shares = _flatten(answer, width)
    value_of_reading = np.array([1, -1]) @ _corrections(answer, width)
    values = value_of_reading[np.arange(width), bits]
    return np.stack([np.bincount(rows, shares * values[:, m].prod(axis=1)) for m in masks], axis=1)


def _corrections(answer: CountsAnswer, width: int) -> np.ndarray:
    """For each bit, the matrix that takes the read distribution to the true one."""
    calibrated = isinstance(answer, CalibratedCounts)
    up, down = (answer.flip_rates if calibrated else np.zeros((width, 2))).T  # type: ignore[union-attr]
    if (contrasts := 1 - up - down).min() < LEAST_CONTRAST:
        raise RunError(
            f"The qubit behind measured bit {contrasts.argmin()} cannot tell 0 from 1, so its "
            "readout is past correcting. Leave it out of the measurement, or ask for Counts."
        )
    return np.linalg.inv(np.moveaxis(np.array([[1 - up, down], [up, 1 - down]]), 2, 0))


def _flatten(answer: CountsAnswer, width: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each outcome seen: its row, its bits, and its share of the row's shots."""
    counts = raw(answer)
    rows = np.repeat(np.arange(len(counts)), [len(row) for row in counts])
    text = "".join(outcome for row in counts for outcome in row)
    bits = np.frombuffer(text.encode(), np.uint8).reshape(-1, width) - ord("0")
    tallies = np.array([tally for row in counts for tally in row.values()], dtype=float)
    return rows, bits, tallies / np.bincount(rows, tallies)[rows]
