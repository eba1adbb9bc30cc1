"""What a device says about its own qubits."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True, eq=False)
class ChipMap:
    """A chip as last calibrated. In a circuit with a delay, qubit k runs on ``qubits[k]``.

    Everything here is indexed by k, and is NaN where the calibration gives no value.
    """

    qubits: tuple[int, ...]
    is_offered: np.ndarray
    """Whether each qubit may be used at all. A dead one may still be on offer."""
    couplers: tuple[tuple[int, int], ...]
    zz: np.ndarray
    """Each coupler's static ζ = E₁₁ − E₁₀ − E₀₁ + E₀₀, in hertz."""
    t1: np.ndarray
    t2: np.ndarray
    """In seconds, as ``t1`` is."""
    positions: np.ndarray
    """(qubits, 2), for drawing."""
    tick: float
    """Delays are whole multiples of so many seconds."""
