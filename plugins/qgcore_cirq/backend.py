"""Chooses how the `cirq` backend runs."""

from typing import Any

import cirq
import numpy as np

from qgcore.backends import Backend
from qgcore.errors import InputError, check_choice
from qgcore.simulation import Noise
from qgcore_cirq.batch import CirqDensityBackend, CirqStateBackend
from qgcore_cirq.sweep import SweepBackend

DEVICES = ("state_vector", "density_matrix", "sweep")


def create(
    *,
    device: str | cirq.Sampler | None = None,
    depolarizing: float = 0.0,
    readout: float = 0.0,
    free: bool = False,
    shots: int | None = None,
    seed: int | None = None,
    reuse: bool | None = None,
) -> Backend:
    """The `cirq` backend. `Noise` explains the rates, and `Backend` the last three arguments.

    Args:
        device: One of `DEVICES`, or a Cirq simulator or sampler that you have configured. The
            default is `CirqStateBackend` or, with noise, `CirqDensityBackend`.
        free: True says that a device charges nothing. Any but a known local simulator is
            otherwise held to the budget.
    """
    noise = Noise(depolarizing, readout)
    settings: dict[str, Any] = {"shots": shots, "seed": seed, "reuse": reuse}
    if device is None:
        return CirqDensityBackend(noise, **settings) if noise else CirqStateBackend(**settings)
    if isinstance(device, cirq.Sampler):
        return SweepBackend(device, noise, free=free is True, **settings)
    if not isinstance(device, str):
        raise InputError(f"A Cirq device is a name or a cirq.Sampler, not {device!r}.")
    check_choice("Cirq device", device, DEVICES)
    if noise and device == "state_vector":
        raise InputError("A state vector cannot hold noise. Use 'cirq:density_matrix'.")
    kind = cirq.DensityMatrixSimulator if noise or device == "density_matrix" else cirq.Simulator
    return SweepBackend(kind(dtype=np.complex128, seed=np.random.RandomState()), noise, **settings)
