"""`characterize`: a chip's couplers and qubits, from one job."""

import numpy as np

from qgcore.backends import Backend, ChipMap, get_backend
from qgcore.errors import InputError
from qgcore.qgrnn.chips.design import measure_idling, offered_graph
from qgcore.qgrnn.chips.fitting import fit_idling
from qgcore.qgrnn.chips.results import Characterization

SHOTS = 256
FEWEST_SHOTS = 16
"""With fewer, a fit can lose count of the turns, and its errors would then mislead."""

MOST_ERROR_MHZ = 0.01
"""A frequency with a larger error counts as unmeasured."""


def characterize(backend: str | Backend) -> Characterization:
    """Measure every coupler's static ZZ, and each qubit's detuning, T2 and T1, with their errors.

    It sends one job of about 110 circuits, within the backend's budget. If it is interrupted, the
    same call reattaches to that job.

    Args:
        backend: An IBM device or its twin. Given by name, it takes 256 shots a circuit. One from
            `get_backend` keeps its own shots, which must be at least 16. With a ``layout``, only
            those qubits are measured.
    """
    backend = get_backend(backend, shots=SHOTS if isinstance(backend, str) else None)
    before = backend.usage.qpu_seconds
    with backend:  # If the fit is interrupted, the job is not paid for again.
        experiment = measure_idling(chip_of(backend), backend)
        chip = chip_of(backend)  # A resumed job may have run on another of the account's devices.
        offered, _ = offered_graph(chip)
        is_offered = chip.is_offered[np.reshape(chip.couplers, (-1, 2)).astype(int)].all(axis=1)
        edges = np.searchsorted(offered, chip.couplers).reshape(-1, 2)[is_offered]
        found = fit_idling(experiment, [(first, second) for first, second in edges.tolist()])

    def spread(estimates: np.ndarray, is_there: np.ndarray, most_error: float) -> np.ndarray:
        full = np.full((2, len(is_there)), np.nan)
        full[:, is_there] = np.where(estimates[1] < most_error, estimates, np.nan)
        return full

    def lifetime(rates: np.ndarray) -> np.ndarray:
        """NaN where the rate is not told from zero."""
        rate, error = spread(
            np.where(rates[0] > 2 * rates[1], rates, np.nan), chip.is_offered, np.inf
        )
        return np.array([1 / rate, error / rate**2])

    zz, zz_errors = 1e3 * spread(found.zz, is_offered, MOST_ERROR_MHZ)
    detunings, detuning_errors = 1e3 * spread(found.detuning, chip.is_offered, MOST_ERROR_MHZ)
    (t2, t2_errors), (t1, t1_errors) = lifetime(found.decoherence), lifetime(found.relaxation)
    return Characterization(
        backend.name,
        chip,
        *(zz, zz_errors, detunings, detuning_errors, t2, t2_errors, t1, t1_errors),
        qpu_seconds=backend.usage.qpu_seconds - before,
        is_twin=not backend.capabilities.costs_money,
        experiment=experiment,
    )


def chip_of(backend: Backend) -> ChipMap:
    """The backend's chip, if it can be characterised as it is configured."""
    if (chip := backend.chip_map()) is None:
        raise InputError(
            f"{backend.name!r} has no chip to characterise. Use an IBM device, or a twin such as "
            "--backend fake_kingston."
        )
    if (backend.shots or 0) < FEWEST_SHOTS:
        raise InputError(
            f"Characterising a chip needs at least {FEWEST_SHOTS} shots, not {backend.shots}. "
            "Raise --shots (shots=)."
        )
    if not chip.is_offered.any():
        raise InputError(f"{backend.name} offers none of these qubits. Choose another layout.")
    return chip
