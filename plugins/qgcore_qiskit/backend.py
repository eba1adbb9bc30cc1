"""Chooses how the `qiskit` backend runs."""

from typing import Any

from qiskit.providers import BackendV2
from qiskit_aer import AerSimulator

from qgcore.backends import Backend
from qgcore.errors import InputError, check_choice
from qgcore.simulation import Noise, with_sdk_options
from qgcore_qiskit.aer import METHODS, AerBackend
from qgcore_qiskit.batch import AerStateBackend
from qgcore_qiskit.sampler import SamplerBackend

_UNSUITABLE = {
    **dict.fromkeys(("unitary", "superop"), "measures nothing"),
    "stabilizer": "takes only Clifford gates, and so no trainable angle",
    "extended_stabilizer": "takes only Clifford and T gates, and so no trainable angle",
    "tensor_network": "needs a GPU, and an AerSimulator of your own as device=",
}


@with_sdk_options
def create(device: str | BackendV2 | None, noise: Noise, free: bool, **settings: Any) -> Backend:
    """The device is one of Aer's `METHODS`, an `AerSimulator` or any other `BackendV2`."""
    if device is None and not noise:
        return AerStateBackend(**settings)
    if isinstance(device, str | None):
        method = "density_matrix" if device is None else device
        if method in _UNSUITABLE:
            others = ", ".join(f"qiskit:{name}" for name in METHODS)
            raise InputError(f"Aer's {method} method {_UNSUITABLE[method]}. Use one of: {others}.")
        check_choice("Aer method", method, METHODS)
        # Aer's default drops Schmidt coefficients of up to 1e-8, which would show in answers.
        simulator = AerSimulator(matrix_product_state_truncation_threshold=1e-28)
        return AerBackend(simulator, method, noise, **settings)
    if not isinstance(device, BackendV2):
        raise InputError(f"A Qiskit device is an Aer method or a BackendV2, not {device!r}.")

    if isinstance(device, AerSimulator):
        if (method := device.options.method) in (None, "automatic"):
            method = "density_matrix" if noise else "statevector"
        if method in METHODS and _is_ideal(device):
            return AerBackend(device, method, noise, **settings)
    if noise:
        raise InputError(
            f"Qiskit's {device.name!r} runs as it is configured. Drop depolarizing and readout."
        )
    return SamplerBackend(device, free=free, **settings)


def _is_ideal(device: AerSimulator) -> bool:
    noise = device.options.noise_model
    return not device.configuration().coupling_map and (noise is None or noise.is_ideal())
