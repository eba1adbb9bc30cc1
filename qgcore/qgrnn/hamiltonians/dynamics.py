"""Correlations in Z after any Hamiltonian has evolved |0…0⟩.

The error of second-order Trotter steps is a series in the square of the step. So runs with a few
step sizes extrapolate to a step of zero, and their agreement checks the result.
"""

from collections.abc import Iterator, Sequence
from functools import lru_cache, partial
from itertools import count
from math import prod
from numbers import Real

import numpy as np
from numpy.typing import ArrayLike

from qgcore.backends import Backend, get_backend
from qgcore.errors import InputError, RunError, check_count
from qgcore.execution import make_request, run, run_all
from qgcore.ir import (
    Circuit,
    Expectation,
    Parameter,
    PauliString,
    PauliSum,
    Prepare,
    State,
    parameters,
    trotter_steps,
)
from qgcore.progress import report
from qgcore.simulation import z_signs

MAX_QUBITS = 300
MAX_TIMES = 10_000
MAX_PHASE = 1e5
"""The most radians, as time × the strength of the terms on one qubit."""
LEAST_TOLERANCE = 1e-10

MAX_CARRIED_QUBITS = 28
PATCH_QUBITS = 12
CHUNK_AMPLITUDES = 2**16
SINGLE_PRECISION_STEPS = 1.0e6
"""Single precision serves up to this many steps for each unit of tolerance."""

# Each run cuts the same coarse steps into this many parts.
REFINEMENTS = (3, 4, 5, 7, 10, 14, 20, 28, 40)
_TIME = Parameter("time")


def correlations(
    hamiltonian: PauliSum,
    times: ArrayLike,
    *,
    tolerance: float = 1e-3,
    backend: str | Backend = "native",
) -> np.ndarray:
    """⟨Z_i Z_j⟩ in exp(−iHt)|0…0⟩, with ⟨Z_i⟩ on the diagonal. Shape (times, n, n).

    Args:
        times: From 0, in any order.
        tolerance: The largest error in any value. On an exact backend the result is checked
            against it. With shots or noise, the steps are checked by simulation beforehand, on at
            most the 12 most strongly driven qubits, and need be no finer than the shot noise.

    >>> rabi = PauliSum([("X", 0, 1.0)])
    >>> correlations(rabi, [0, np.pi / 2]).round(3).tolist()
    [[[1.0]], [[-1.0]]]
    """
    distinct, places = np.unique(_checked(hamiltonian, times, tolerance), return_inverse=True)
    backend = get_backend(backend)
    if backend.shots or not backend.capabilities.is_ideal:
        noise = 0.5 / backend.shots**0.5 if backend.shots else 0
        steps = _fewest_steps(_busiest_patch(hamiltonian), distinct, max(tolerance, noise))
        return _measured(hamiltonian, distinct, backend, steps)[places]
    return _extrapolated(hamiltonian, distinct, tolerance, backend)[places]


def _extrapolated(h: PauliSum, times: np.ndarray, tolerance: float, backend: Backend) -> np.ndarray:
    able, strength = backend.capabilities, _strengths(h).max()
    can_carry = State in able.measurements and able.preparations and able.dense
    can_carry &= h.n_qubits <= MAX_CARRIED_QUBITS
    spans = np.diff(times, prepend=0) if can_carry else times
    # Measured on many Hamiltonians, this coarse step makes the first three runs enough.
    coarse = min(5, 120 * (tolerance / max(1, strength * times[-1])) ** 0.25)
    counts = np.ceil(strength * spans / coarse - 1e-9).astype(int).clip(min=1)
    is_single = REFINEMENTS[2] * counts.sum() < SINGLE_PRECISION_STEPS * tolerance
    evolve = (
        partial(_carried, h, spans, backend) if can_carry else partial(_measured, h, times, backend)
    )

    runs: dict[int, np.ndarray] = {}
    for parts in REFINEMENTS:
        runs[parts] = evolve(counts * parts, np.float32 if is_single and can_carry else np.float64)
        if len(runs) >= 3:
            runs = dict(list(runs.items())[-3:])
            best = _at_zero_step(runs)
            if np.abs(best - _at_zero_step(dict(list(runs.items())[1:]))).max() <= tolerance:
                return best.clip(-1, 1)
    raise RunError(
        f"The correlations did not settle to within {tolerance:g} on {backend.name!r}. "
        "Use shorter times, or a larger tolerance."
    )


def _at_zero_step(runs: dict[int, np.ndarray]) -> np.ndarray:
    """Richardson's extrapolation, in the square of the step."""
    weights = [prod(k**2 / (k**2 - other**2) for other in runs if other != k) for k in runs]
    return np.tensordot(weights, list(runs.values()), axes=1)


def _carried(
    h: PauliSum, spans: np.ndarray, backend: Backend, steps: np.ndarray, dtype: type
) -> np.ndarray:
    """Each span starts from the state that the last one left."""
    values, state = [], np.zeros(2**h.n_qubits, np.promote_types(dtype, np.complex64))
    state[0] = 1
    strings, task = tuple(term.string for term in h), f"Evolving in {steps.sum():,} steps"
    phases: np.ndarray = np.outer(spans, [term.coefficient for term in h]).astype(dtype)
    circuits = {own: _span(strings, h.n_qubits, own) for own in set(steps.tolist())}
    try:
        for done, (weights, own) in enumerate(zip(phases, steps.tolist(), strict=True)):
            report(task, done, len(spans))
            (state,) = run(circuits[own], None, weights, states={"initial": state}, backend=backend)
            moments, norm = _moments(state)
            state *= norm**-0.5  # Rounding would otherwise add up.
            values.append(moments / norm)
    finally:
        report(task, len(spans), len(spans))
    return np.array(values)


@lru_cache(maxsize=64)
def _span(strings: tuple[PauliString, ...], n_qubits: int, steps: int) -> Circuit:
    """The phases are weights, so that Hamiltonians of one form share a compiled circuit."""
    phases = parameters("phase", len(strings))
    evolution = trotter_steps(dict(zip(strings, phases, strict=True)), steps)
    return Circuit(n_qubits, [Prepare(range(n_qubits)), evolution], State(), weights=phases)


def _moments(state: np.ndarray) -> tuple[np.ndarray, float]:
    """The correlations and the squared norm. The probabilities are a matrix of two half-indices."""
    n_qubits = len(state).bit_length() - 1
    high, low = _signs(half := n_qubits // 2), _signs(n_qubits - half)
    mixed, of_low = np.empty((len(high), low.shape[1])), np.zeros(len(low))
    halves, size = state.reshape(len(high), len(low)), max(1, CHUNK_AMPLITUDES // len(low))
    for rows in (slice(start, start + size) for start in range(0, len(high), size)):
        probabilities = (np.square(halves[rows].real) + np.square(halves[rows].imag)).astype(float)
        mixed[rows] = probabilities @ low
        of_low += probabilities.sum(axis=0)
    # Both halves have a last column of ones, which gives the single qubits and the norm.
    across = high.T @ mixed
    moments = np.empty((n_qubits, n_qubits))
    moments[:half, :half] = (high.T * mixed[:, -1] @ high)[:-1, :-1]
    moments[half:, half:] = (low.T * of_low @ low)[:-1, :-1]
    moments[:half, half:], moments[half:, :half] = across[:-1, :-1], across[:-1, :-1].T
    moments.flat[:: n_qubits + 1] = [*across[:-1, -1], *across[-1, :-1]]
    return moments, float(across[-1, -1])


@lru_cache(maxsize=8)
def _signs(n_qubits: int) -> np.ndarray:
    """Each qubit's Z at each index, and then a column of ones."""
    return z_signs(np.eye(n_qubits + 1, n_qubits))


def _measured(
    h: PauliSum, times: np.ndarray, backend: Backend, steps: Sequence[int], dtype: type = np.float64
) -> np.ndarray:
    """Each time is a circuit of its own, and a device takes them as one job."""
    n_qubits = h.n_qubits
    first, second = np.triu_indices(n_qubits)
    pairs = [{i, j} for i, j in zip(first.tolist(), second.tolist(), strict=True)]
    measurement = Expectation(PauliSum([("Z" * len(pair), pair, 1)], n_qubits) for pair in pairs)
    requests = [
        make_request(
            Circuit(n_qubits, [h.evolution(_TIME, own)], measurement, inputs=[_TIME]),
            np.array([[time]], dtype),
        )
        for time, own in zip(times, steps, strict=True)
    ]
    values = np.empty((len(times), n_qubits, n_qubits))
    values[:, first, second] = values[:, second, first] = np.vstack(run_all(requests, backend))
    return values


def _fewest_steps(h: PauliSum, times: np.ndarray, tolerance: float) -> list[int]:
    """For each time, about the fewest plain steps that keep the tolerance, found by simulation."""
    simulator, found = get_backend(), []
    exact = _extrapolated(h, times, tolerance / 10, simulator)
    candidates = _rising_counts()
    steps = next(candidates)
    for time, expected in zip(times[:, None], exact, strict=True):
        while np.abs(_measured(h, time, simulator, [steps]) - expected).max() > 0.9 * tolerance:
            steps = next(candidates)
        found.append(steps)
    return found


def _rising_counts() -> Iterator[int]:
    return (int(1.25**power) + power for power in count())


def _busiest_patch(h: PauliSum) -> PauliSum:
    """The terms within a few qubits, which grow from the most strongly driven by its couplings."""
    patch: list[int] = []
    strengths, pull = _strengths(h), np.zeros(h.n_qubits)
    while len(patch) < min(h.n_qubits, PATCH_QUBITS):
        pull[patch] = -np.inf
        patch.append(int(np.lexsort([strengths, pull])[-1]))
        for _, qubits, coefficient in h:
            pull[list(qubits)] += abs(coefficient) * (patch[-1] in qubits)
    number = {qubit: place for place, qubit in enumerate(sorted(patch))}
    inside = [term for term in h if number.keys() >= set(term.qubits)]
    return PauliSum([(p, [number[q] for q in on], c) for p, on, c in inside], len(patch))


def _strengths(h: PauliSum) -> np.ndarray:
    """For each qubit, the sum of the sizes of the terms that act on it."""
    qubits = np.array([qubit for term in h for qubit in term.qubits], int)
    return np.bincount(qubits, [abs(t.coefficient) for t in h for _ in t.qubits], h.n_qubits)


def _checked(hamiltonian: PauliSum, times: ArrayLike, tolerance: float) -> np.ndarray:
    if not isinstance(hamiltonian, PauliSum):
        raise InputError(f"The Hamiltonian must be a PauliSum, not {type(hamiltonian).__name__}.")
    check_count("The number of qubits", hamiltonian.n_qubits, most=MAX_QUBITS)
    if not (isinstance(tolerance, Real) and LEAST_TOLERANCE <= tolerance < 1):
        raise InputError(f"tolerance must be from {LEAST_TOLERANCE:g} to 1, not {tolerance!r}.")
    values = np.atleast_1d(times)
    is_list = values.ndim == 1 and 1 <= len(values) <= MAX_TIMES and values.dtype.kind in "iuf"
    if not is_list or not (np.isfinite(values) & (values >= 0)).all():
        raise InputError(f"The times must be a list of 1 to {MAX_TIMES:,} finite numbers from 0.")
    if (phase := values.max() * _strengths(hamiltonian).max()) > MAX_PHASE:
        raise InputError(
            f"The evolution spans {phase:,.7g} radians (time × strength), past the limit of "
            f"{MAX_PHASE:,.0f}. Use shorter times, and the same unit for times and coefficients."
        )
    return values.astype(float)
