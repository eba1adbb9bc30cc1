"""Whether an answer is close enough. Each judge returns what is wrong, or None."""

from collections.abc import Mapping, Sequence
from math import log
from typing import Any

import numpy as np
from scipy.special import chdtri

from qgcore.backends import Gradient
from qgcore.execution.counts import frequencies
from qgcore.ir import Counts, Expectation, Fidelity, Measurement
from qgcore.testing.cases import Case

FALSE_ALARM = 1e-8
"""The chance that shot noise alone fails any one sampled value."""

EXACT_TOLERANCE = 1e-9
SINGLE_TOLERANCE = 1e-5
GRADIENT_TOLERANCE = 1e-6
NOISE_TOLERANCE = 0.12
"""How far a device's noise may move a probability, in circuits as shallow as the kit's."""


def span(measurement: Measurement | None) -> int:
    """The width of the range of one shot's contribution: 2 for ±1, and 1 for 0 or 1."""
    is_swap_test = isinstance(measurement, Fidelity) and measurement.method == "swap"
    return 2 if is_swap_test or isinstance(measurement, Expectation) else 1


def shot_variance(measurement: Measurement | None, exact: np.ndarray) -> np.ndarray:
    """The variance of one shot's contribution to each value."""
    return (1 - exact**2 if span(measurement) == 2 else exact * (1 - exact)).clip(min=0)


def shot_margin(variance: Any, width: Any, shots: int, false_alarm: float = FALSE_ALARM) -> Any:
    """How far a mean of ``shots`` samples may stray, by Bernstein's inequality.

    Unlike a number of standard errors, this holds for rare outcomes too.
    """
    exponent = log(2 / false_alarm) / shots
    return np.sqrt(2 * exponent * variance) + 2 / 3 * exponent * width


def judge_values(case: Case, answer: Any, shots: int | None, tolerance: float) -> str | None:
    measurement = case.request.circuit.measurement
    if isinstance(measurement, Counts):
        answer = frequencies(answer, len(measurement.qubits))
    if case.request.inputs.dtype == np.float32:
        tolerance = max(tolerance, SINGLE_TOLERANCE)
    allowed = span(measurement) * tolerance
    if shots:
        allowed += shot_margin(shot_variance(measurement, case.expected), span(measurement), shots)
    return _worst(f"{case.label}: value", answer, case.expected, allowed)


def judge_gradient(
    case: Case, found: Gradient, expected: Gradient, shots: int | None, tolerance: float
) -> str | None:
    width = span(case.request.circuit.measurement)
    allowed = max(width * tolerance, GRADIENT_TOLERANCE)
    if shots:
        # A shift is half the difference of two runs, which is a mean of twice the shots.
        allowed += shot_margin(1, width, 2 * shots)
    faults = (
        _worst(f"{case.label}: gradient of the {kind}", ours, theirs, allowed)
        for kind, ours, theirs in zip(Gradient._fields, found, expected, strict=True)
    )
    return next(filter(None, faults), None)


def judge_spread(counts: Sequence[Mapping[str, int]], shots: int) -> str | None:
    """Equal rows of independent coins must scatter as binomial draws do: a χ² test."""
    width = len(next(iter(counts[0])))
    bits = np.arange(2**width)[:, None] >> np.arange(width) & 1
    heads = frequencies(counts, width) @ bits
    bias = heads.mean(axis=0)
    variance = np.maximum(bias * (1 - bias), 1 / shots) / shots
    freedom = (len(counts) - 1) * width
    ratio = ((heads - bias) ** 2 / variance).sum() / freedom
    low, high = chdtri(freedom, [1 - FALSE_ALARM, FALSE_ALARM]) / freedom
    if low < ratio < high:
        return None
    return f"equal rows vary {ratio:.2f} times as much as {shots:,} independent shots would"


def _worst(what: str, found: np.ndarray, expected: np.ndarray, allowed: Any) -> str | None:
    excess = np.abs(found - expected) - allowed
    if (excess <= 0).all():
        return None
    where = np.unravel_index(excess.argmax(), excess.shape)
    return (
        f"{what} at {list(map(int, where))} is {found[where]:.4g}, not {expected[where]:.4g} "
        f"(off by {abs(found[where] - expected[where]):.2g}, "
        f"allowed {np.broadcast_to(allowed, excess.shape)[where]:.2g})"
    )
