"""Chooses how the `cirq` backend runs."""

from typing import Any

import cirq
import numpy as np

from qgcore.backends import Backend
from qgcore.errors import InputError, check_choice
from qgcore.simulation import Noise, with_sdk_options
from qgcore_cirq.batch import CirqDensityBackend, CirqStateBackend
from qgcore_cirq.sweep import SweepBackend

DEVICES = ("state_vector", "density_matrix", "sweep")


@with_sdk_options
def create(device: str | cirq.Sampler | None, noise: Noise, free: bool, **settings: Any) -> Backend:
    """The device is one of `DEVICES`, or any of Cirq's simulators and samplers."""
    if device is None:
        return CirqDensityBackend(noise, **settings) if noise else CirqStateBackend(**settings)
    if isinstance(device, cirq.Sampler):
        return SweepBackend(device, noise, free=free, **settings)
    if not isinstance(device, str):
        raise InputError(f"A Cirq device is a name or a cirq.Sampler, not {device!r}.")
    check_choice("Cirq device", device, DEVICES)
    if noise and device == "state_vector":
        raise InputError("A state vector cannot hold noise. Use 'cirq:density_matrix'.")
    kind = cirq.DensityMatrixSimulator if noise or device == "density_matrix" else cirq.Simulator
    return SweepBackend(kind(dtype=np.complex128, seed=np.random.RandomState()), noise, **settings)
