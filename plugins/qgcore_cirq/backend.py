"""Chooses how the `cirq` backend runs."""

import cirq

from qgcore.backends import Backend
from qgcore.errors import InputError, check_choice
from qgcore.simulation import Noise
from qgcore_cirq.batch import DensityMatrixBackend, StateVectorBackend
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
            default is ``state_vector`` or, with noise, ``density_matrix``.
        free: True says that a device charges nothing. Any but a known local simulator is
            otherwise held to the budget.
    """
    noise = Noise(depolarizing, readout)
    settings = {"shots": shots, "seed": seed, "reuse": reuse}
    if isinstance(device, cirq.Sampler):
        return SweepBackend(device, noise, free=free is True, **settings)
    if not isinstance(device, str | None):
        raise InputError(f"A Cirq device is a name or a cirq.Sampler, not {device!r}.")
    device = device or ("density_matrix" if noise else "state_vector")
    check_choice("Cirq device", device, DEVICES)
    if device == "sweep":
        return SweepBackend(None, noise, **settings)
    if device == "density_matrix":
        return DensityMatrixBackend(noise, **settings)
    if noise:
        raise InputError("A state vector cannot hold noise. Use 'cirq:density_matrix'.")
    return StateVectorBackend(shots=shots, seed=seed, reuse=reuse)
